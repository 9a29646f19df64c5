"""How likely a run of words that spells a name is to mean that item.

The log odds start from how well known the item is against how ordinary the words are. Capitals, the words and
marks around the run, and a year then add or take away. The weights were set by reading Reddit comments.
"""

import numpy as np
from numpy.typing import NDArray

from crag_assets.linking import english
from crag_assets.linking.index import Ints, NameIndex
from crag_assets.linking.names import NameKind
from crag_assets.linking.spans import Spans
from crag_assets.linking.tokens import JOINED, LINE, PAUSE, QUOTE, SPACE, STOP, Tokens

_BASE = -1.9
_TOP_FAME = -6.1
"""The most that the best-known item gets. Shares are large in a small catalogue, but it lacks most titles."""
_MOST_RARITY = 24.0
_NAME_RARITY = 10.5
"""A sentence that opens with a rarer word opens with a name."""
_GRAMMAR_RARITY = 7.0
"""A commoner word, like "it" or "us", has no reason but a title for a capital in mid-sentence."""
_PHRASE_DISCOUNT = 2.8
"""Words that make a title also tend to go together in ordinary speech."""

Flags = NDArray[np.bool_]
Odds = NDArray[np.float64]


class Evidence:
    def __init__(self, tokens: Tokens, index: NameIndex) -> None:
        self._tokens, self._index = tokens, index
        self._joiner = tokens.among(english.JOINERS)
        self._chosen_with = tokens.among(english.WITH) & np.roll(tokens.among(english.BEFORE_WITH), 1)
        """The "with" of "start with" brings in a title, where any other brings in an actor."""
        self._cues = tokens.among(english.CUES) | self._chosen_with
        opens_sentence = (tokens.gaps[:-1] == STOP) | (tokens.gaps[:-1] == LINE)
        self._telling = tokens.capital & ~opens_sentence & ~tokens.among(english.SELF)
        """Capitals that grammar does not explain."""

    def odds(self, spans: Spans, entries: Ints, dated: Flags, signed: Flags) -> Odds:
        """`entries` are the spans' items; the flags say where a span's year, or the "#" before it, is its item's."""
        evidence = self._of_name(spans, entries) + self._of_case(spans) + self._of_context(spans, dated)
        return _BASE + evidence + 6.0 * signed

    def plausible(self, spans: Spans) -> Flags:
        """False for ordinary lower-case words in running text, which most spans are."""
        tokens, index, first = self._tokens, self._index, spans.first
        plain = tokens.lower[first] & (tokens.gaps[first] < QUOTE) & (tokens.years[spans.stop] == 0)
        fame = self._fame(index.first_entry[spans.key])
        return ~plain | tokens.hashed[first] | self._cues[first - 1] | (fame + self._rarity(spans) > -2.5)

    def of_list(self, spans: Spans, sure: Spans) -> Odds:
        """What a span gains when a sure mention is the entry just before or after it."""
        tokens, first, stop = self._tokens, spans.first, spans.stop
        begins, ends = np.zeros((2, len(tokens) + 1), bool)
        begins[sure.first] = ends[sure.stop] = ends[sure.stop + (years_after(tokens, sure) > 0)] = True
        parted = tokens.comma | (tokens.gaps == LINE)
        parted[:-1] &= tokens.rows == np.roll(tokens.rows, 1)
        joiner = self._joiner & (tokens.gaps[:-1] < LINE) & (tokens.gaps[1:] < LINE)
        before = (ends[first] & parted[first]) | (ends[first - 1] & joiner[first - 1])
        after = (begins[stop] & parted[stop]) | (begins[stop + 1] & joiner[stop])
        starts = self._opens(spans) | self._after(spans, english.CUES)
        return 2.5 * ((before & self._ends(spans)) | (after & starts))

    def _of_name(self, spans: Spans, entries: Ints) -> Odds:
        tokens, index, words = self._tokens, self._index, spans.stop - spans.first
        marks = _within(tokens.gaps[:-1] >= PAUSE, spans.first + 1, spans.stop)
        length = index.lengths[spans.key]
        odd_initials = 1 * (words > 1) + (length < 4) + ((length < 5) & ~tokens.upper[spans.first])
        return (
            self._fame(entries)
            + 0.8 * np.minimum(self._rarity(spans), _MOST_RARITY)
            - 3.0 * spans.edits * (1 + (length < 7))
            - 1.5 * (words > index.word_counts[spans.key])
            - 5.0 * (marks > index.marks[index.entry_items[entries]])
            - 4.0 * odd_initials * (index.entry_kinds[entries] == NameKind.INITIALS)
        )

    def _of_case(self, spans: Spans) -> Odds:
        tokens, telling, first, stop = self._tokens, self._telling, spans.first, spans.stop
        capitals = _within(telling, first, stop)
        opens_sentence = tokens.capital[first] & ~telling[first]
        lower = tokens.lower[first] & (capitals == 0)
        writer_uses_capitals = np.bincount(tokens.rows + 1, telling)[tokens.rows[first] + 1] > 0
        odd_capital = (
            telling & ~tokens.upper & (tokens.rarity < _GRAMMAR_RARITY) & (tokens.gaps[:-1] == SPACE)
        )

        joined = tokens.gaps <= SPACE
        is_name = (telling & ~tokens.small) | (tokens.capital & (tokens.rarity > _NAME_RARITY) & ~self._cues)
        name_before = joined[first] & is_name[first - 1] & ~tokens.lower[first]
        name_after = joined[stop] & telling[stop] & ~tokens.lower[stop - 1]
        link = tokens.among(english.LINKS) & joined[:-1] & joined[1:]
        name_linked = (link[first - 1] & telling[first - 2]) | (link[stop] & telling[stop + 1])
        return (
            2.6 * (capitals > 0)
            + 2.0 * (odd_capital[first] & (stop == first + 1))
            + 1.5 * (capitals + opens_sentence > 1)
            + 0.7 * opens_sentence
            - 1.0 * lower * (1 + writer_uses_capitals)
            - 4.5 * (name_before | name_after)
            - 2.0 * (name_linked & ~lower)
        )

    def _of_context(self, spans: Spans, dated: Flags) -> Odds:
        tokens, first, stop = self._tokens, spans.first, spans.stop
        left, right = tokens.gaps[first], tokens.gaps[stop]
        year, ends = years_after(tokens, spans) > 0, self._ends(spans)
        new_line = tokens.gaps[first - 1] == LINE
        likened = (self._after(spans, english.LIKE) & (new_line | tokens.among(english.WORKS)[first - 2])) | (
            self._after(spans, english.TO_AS) & ~new_line & tokens.among(english.SIMILAR)[first - 2]
        )
        numbered = tokens.number[stop] & (right == SPACE) & (tokens.ends[stop] - tokens.starts[stop] == 1)
        # "Toy Story 5" is another film, but "Heat 9/10" and "Heat 5 times" are not.
        is_sequel = (tokens.gaps[stop + 1] == LINE) | (
            (tokens.gaps[stop + 1] >= PAUSE) & (~tokens.number | (tokens.years > 0))[stop + 1]
        )
        is_year = (tokens.years[first] > 0) & (stop == first + 1) & (left != LINE) & ~dated
        chosen_with = self._chosen_with[first - 1] & (left == SPACE)
        # In "The commitments is good", a plural with a singular verb can only be a name.
        is_one_thing = tokens.plural[stop - 1] & self._before(spans, english.SINGULAR) & (left >= PAUSE)
        return (
            3.0 * ((left == LINE) & (right == LINE))
            + 3.5 * ((left >= QUOTE) & (right >= QUOTE) & ((left == QUOTE) | (right == QUOTE)))
            + 2.2 * (self._opens(spans) & self._closes(spans))
            + ends * (1.2 * self._after(spans, english.CUES) + 1.2 * self._after(spans, english.VERDICTS))
            + 4.5 * (likened & ends & ~tokens.among(english.PRONOUNS)[first])
            + 0.8 * self._before(spans, english.AFTERWORDS)
            + 1.2 * (chosen_with & ends)
            + 2.0 * is_one_thing
            + 6.0 * dated
            - 1.0 * (year & ~dated & tokens.bracket[stop])
            - 7.0 * is_year
            - numbered * (3.0 + 8.0 * is_sequel)
            - 4.0 * ((left == JOINED) | ((right == JOINED) & ~year))
            - 1.5 * (self._after(spans, english.DETERMINERS) & tokens.lower[first])
            - 2.0 * (self._after(spans, english.CREDITS) & ~chosen_with)
        )

    def _opens(self, spans: Spans) -> Flags:
        return (self._tokens.gaps[spans.first] >= PAUSE) | self._joiner[spans.first - 1]

    def _closes(self, spans: Spans) -> Flags:
        tokens, stop = self._tokens, spans.stop
        return (tokens.gaps[stop] >= PAUSE) | self._joiner[stop] | (tokens.years[stop] > 0)

    def _ends(self, spans: Spans) -> Flags:
        return self._closes(spans) | self._before(spans, english.AFTERWORDS)

    def _after(self, spans: Spans, words: frozenset[str]) -> Flags:
        return self._tokens.among(words)[spans.first - 1] & (self._tokens.gaps[spans.first] == SPACE)

    def _before(self, spans: Spans, words: frozenset[str]) -> Flags:
        return self._tokens.among(words)[spans.stop] & (self._tokens.gaps[spans.stop] == SPACE)

    def _fame(self, entries: np.ndarray) -> Odds:
        return self._index.entry_priors[entries] - max(0.0, self._index.fame[0] - _TOP_FAME)

    def _rarity(self, spans: Spans) -> Odds:
        return _within(self._tokens.rarity - _PHRASE_DISCOUNT, spans.first, spans.stop) + _PHRASE_DISCOUNT


def years_after(tokens: Tokens, spans: Spans) -> Ints:
    """The year that directly follows each span on its line, or 0."""
    gaps = tokens.gaps[spans.stop]
    return tokens.years[spans.stop] * ((gaps < LINE) & ((gaps != STOP) | tokens.bracket[spans.stop]))


def _within(values: np.ndarray, first: Ints, stop: Ints) -> np.ndarray:
    totals = np.concatenate([[0], np.cumsum(values)])
    return totals[stop] - totals[first]
