"""Which item each run of words in a batch of texts means."""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
from rapidfuzz.distance import Hamming

from crag_assets.linking.evidence import Flags, years_after
from crag_assets.linking.index import Ints, NameIndex
from crag_assets.linking.namesakes import Clues, Namesake, namesakes, pick
from crag_assets.linking.spans import Spans
from crag_assets.linking.tokens import Tokens


class Meanings:
    def __init__(self, tokens: Tokens, index: NameIndex, tolerance: int, clues: Sequence[Clues]) -> None:
        self._tokens, self._index, self._clues = tokens, index, clues
        self._now = np.array([each.year or 0 for each in clues], np.int64)
        self._named = cache(
            lambda key, text, year: list(namesakes(index, key, text, year, tolerance, casual=True))
        )
        """The items that a key may mean, given its text and its year."""

    def likeliest(self, spans: Spans) -> tuple[Ints, Flags, Flags]:
        """The entry that each span is weighed by, and whether its year, and the sign before it, are that item's.

        Likes play no part here: they say which item a title means, not whether some words are a title.
        """
        entries = self._index.first_entry[spans.key].astype(np.int64)
        dated, signed = np.zeros((2, len(entries)), bool)
        doubtful = np.flatnonzero(self._is_doubtful(spans))
        for at, (row, start, options) in zip(
            doubtful.tolist(), self._read(spans.take(doubtful)), strict=True
        ):
            if one := pick(self._index, options, Clues(self._clues[row].written_at)):
                entries[at], dated[at] = one.entry, one.stated_year > 0
                signed[at] = self._tokens.text[start] == "#"
        return entries, dated, signed

    def meant(self, spans: Spans) -> tuple[Ints, Ints]:
        """Where each span starts, with any sign of its title, and its item; -1 for one that the catalogue lacks."""
        index, tokens = self._index, self._tokens
        starts, items = tokens.starts[spans.first], self._best_known(spans).astype(np.int64)
        has_clues = np.array([bool(each.shown or each.likes) for each in self._clues], bool)
        doubtful = np.flatnonzero(self._is_doubtful(spans) | has_clues[tokens.rows[spans.first]])
        for at, (row, start, options) in zip(
            doubtful.tolist(), self._read(spans.take(doubtful)), strict=True
        ):
            one = pick(index, options, self._clues[row])
            starts[at], items[at] = start, one.item if one else -1
        return starts, items

    def _best_known(self, spans: Spans) -> np.ndarray:
        return self._index.entry_items[self._index.first_entry[spans.key]]

    def _is_doubtful(self, spans: Spans) -> Flags:
        """Where the best-known item of the name may be the wrong one."""
        tokens, index = self._tokens, self._index
        now = self._now[tokens.rows[spans.first]]
        is_later = (now > 0) & (index.years[self._best_known(spans)] > now)
        return is_later | (years_after(tokens, spans) > 0) | tokens.hashed[spans.first]

    def _read(self, spans: Spans) -> Iterator[tuple[int, int, list[Namesake]]]:
        """For each span: the number of its text, its start, and the items that it may mean."""
        tokens = self._tokens
        columns = (
            tokens.rows[spans.first],
            tokens.starts[spans.first],
            tokens.ends[spans.stop - 1],
            spans.key,
            years_after(tokens, spans),
            tokens.bracket[spans.stop],
            tokens.hashed[spans.first],
        )
        for row, start, end, key, year, bracket, hashed in zip(*map(np.ndarray.tolist, columns), strict=True):
            if hashed and any(one.is_certain for one in self._named(key, tokens.text[start - 1 : end], 0)):
                start -= 1
            text = tokens.text[start:end]
            # A bare year may belong to the words after it. One in brackets means a missing remake, or is a typo.
            options = self._named(key, text, year) or [
                one
                for one in self._named(key, text, 0)
                if not bracket or Hamming.distance(str(year), str(self._index.years[one.item])) == 1
            ]
            yield row, start, options
