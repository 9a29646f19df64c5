"""Finds the words of a message that name a genre, a person, a period or an audience."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from crag_assets.serving.reading.classifier import STOPS, known_words
from crag_assets.serving.reading.lexicon import LONGEST_PHRASE, Lexicon, Meaning
from crag_assets.serving.reading.numbers import DIGITS, LENGTH, ages, periods
from crag_assets.sources.spelling import fold, word_set

_TOKEN = re.compile(r"[^\W_]+(?:['’][^\W_]+)*|[.,;:!?\n+/&]|(?<= )[-–—]+(?= +\D)")
_SHORT_YEAR = re.compile(r"(?<=['’‘])[0-9]{2}(?![\w'’])")
_SIGNS = {"&": "and", "-": ",", "–": ",", "—": ","}
_CREDITS = word_set("by starring director author")


def audience_of(age: int) -> str:
    return "child" if age < 13 else "teen" if age < 18 else "adult"


class Cue(NamedTuple):
    """A run of words that names something, from the place `first` up to but not including `stop`."""

    first: int
    stop: int
    meaning: Meaning


class Words:
    """A message as words and punctuation marks. `typed` has them in lower case, and `plain` also corrects them."""

    def __init__(self, text: str, lexicon: Lexicon) -> None:
        self.text, self._lexicon = text, lexicon
        # The stop after an initial or in a number ends no sentence.
        self._found = [
            each
            for each in _TOKEN.finditer(text)
            if each[0] != "."
            or not re.fullmatch(
                r"(?:^|\W)[A-Z]\.(?s:.)|.\d\.\d", text[max(each.start() - 2, 0) : each.end() + 1]
            )
        ]
        self.typed = [
            fold(each[0]) if each[0][0].isalnum() else _SIGNS.get(each[0][0], each[0]) for each in self._found
        ]
        self.plain = [DIGITS.get(word, word) for word in map(lexicon.corrected, self.typed)]
        for at, each in enumerate(self._found):
            if _SHORT_YEAR.match(text, each.start()):
                self.plain[at] = f"{19 + (each[0] < '30')}{each[0]}"

    def span(self, first: int, stop: int) -> tuple[int, int]:
        return self._found[first].start(), self._found[stop - 1].end()

    def quoted(self, first: int, stop: int) -> str:
        """These words as they were typed, on one line, for a note to the user."""
        start, end = self.span(first, stop)
        return " ".join(self.text[start:end].split())[:80]

    def places(self, start: int, end: int) -> range:
        """The places of the words that lie in this span of the text."""
        first = bisect_right(self._found, start, key=re.Match.end)
        return range(first, bisect_right(self._found, end - 1, key=re.Match.start))

    def is_capitalised(self, at: int) -> bool:
        return (
            self._found[at][0][0].isupper()
            and not self.text.isupper()
            and not re.match(r"I\b", self._found[at][0])
        )

    def is_name(self, at: int) -> bool:
        """Whether the word has a capital although it does not open a sentence."""
        return (
            at > 0
            and self.is_capitalised(at)
            and (self.plain[at - 1] not in STOPS or self.plain[at - 1] == ",")
        )

    def cues(self, anchor: int | None) -> list[Cue]:
        """The cues in order. Of two that overlap, the longer is kept. "Newer" counts from the year `anchor`."""
        taken: set[int] = set()
        kept = []
        for cue in sorted(self._candidates(anchor), key=lambda cue: cue.first - cue.stop):
            if taken.isdisjoint(places := range(cue.first, cue.stop)):
                taken.update(places)
                kept.append(cue)
        return sorted(kept, key=lambda cue: cue.first)

    def _candidates(self, anchor: int | None) -> Iterator[Cue]:
        lexicon, joined = self._lexicon, " ".join(self.plain)
        starts = [0, *accumulate(len(word) + 1 for word in self.plain)]

        def cue(found: re.Match[str], meaning: Meaning) -> Cue:
            return Cue(
                bisect_right(starts, found.start()) - 1, bisect_right(starts, found.end() - 1), meaning
            )

        for found, age in ages(joined):
            aged = cue(found, Meaning("audience", audience_of(age)))
            if not found["name"] or (self.is_capitalised(aged.first) and found["name"] not in known_words()):
                yield aged
        for at in range(len(self.plain)):
            if person := lexicon.person(self.typed[at : at + LONGEST_PHRASE], self.is_name(at)):
                yield Cue(at, at + person[0], Meaning("person", (person[1],)))
            if phrase := lexicon.phrase(self.plain[at : at + LONGEST_PHRASE]):
                yield Cue(at, at + phrase[0], phrase[1])
        for found, years in periods(joined, lexicon.facets.newest_year, anchor):
            yield cue(found, Meaning("period", years))
        for found in LENGTH.finditer(joined):
            yield cue(found, Meaning("unchecked"))
        for at, word in enumerate(self.typed):
            name = lexicon.surname(word, at > 0 and self.plain[at - 1] in _CREDITS)
            # Beside another name, it is part of somebody or something that the catalogue lacks.
            if name and not self._is_strange_name(at - 1) and not self._is_strange_name(at + 1):
                yield Cue(at, at + 1, Meaning("person", (name,)))

    def _is_strange_name(self, at: int) -> bool:
        if not 0 <= at < len(self.plain) or not self.is_name(at):
            return False
        return self.typed[at] not in known_words() and not self._lexicon.phrase(self.plain[at : at + 2])
