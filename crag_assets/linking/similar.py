"""The item whose title is most like a given one, by characters or by words, however far off it is."""

from functools import cached_property

import numpy as np
from rapidfuzz import fuzz, process

from crag_assets.linking.bm25 import SparseBm25
from crag_assets.linking.english import ARTICLES
from crag_assets.linking.index import LONGEST_NAME, NameIndex
from crag_assets.linking.names import NameKind
from crag_assets.sources.spelling import key_of, words_of
from crag_assets.sources.titles import reading_order, split_year

_TITLES_AT_ONCE = 64


class SimilarTitles:
    def __init__(self, index: NameIndex) -> None:
        self.index = index

    def by_characters(self, titles: list[str]) -> list[str | None]:
        index, found = self.index, []
        for start in range(0, len(titles), _TITLES_AT_ONCE):
            keys = [key_of(_bare(title)) for title in titles[start : start + _TITLES_AT_ONCE]]
            scores = process.cdist(keys, self._title_keys, scorer=fuzz.ratio, dtype=np.uint8)
            found += [index.item_ids[row.argmax()] if row.any() else None for row in scores]
        return found

    def by_words(self, titles: list[str], by_characters: dict[str, str | None]) -> list[str | None]:
        """Among equal scores the match by characters wins, since it has weighed the year."""
        found: list[str | None] = []
        for start in range(0, len(titles), _TITLES_AT_ONCE):
            batch = titles[start : start + _TITLES_AT_ONCE]
            scores = self._bm25.scores([_terms(_bare(title)) for title in batch])
            for title, first, last in zip(batch, scores.indptr, scores.indptr[1:], strict=False):
                row = scores.data[first:last]
                best = np.sort(scores.indices[first:last][row >= row.max(initial=-np.inf) - 1e-9])
                ids = [self.index.item_ids[item] for item in best]
                found.append(by_characters[title] if by_characters[title] in ids else next(iter(ids), None))
        return found

    @cached_property
    def _title_keys(self) -> list[str]:
        index = self.index
        own = np.flatnonzero(index.entry_kinds == NameKind.TITLE)
        keys = np.full(len(index.item_ids), "", object)
        keys[index.entry_items[own]] = np.array(index.keys, object)[
            np.searchsorted(index.first_entry, own, "right") - 1
        ]
        return keys.tolist()

    @cached_property
    def _bm25(self) -> SparseBm25:
        return SparseBm25([_terms(title) for title in self.index.titles])


def _terms(title: str) -> list[str]:
    """With articles or repeats, BM25 would rank "Void" over "The Void", and "Mama Mama" over "Mama"."""
    return [word for word in dict.fromkeys(words_of(title)) if word not in ARTICLES]


def _bare(title: str) -> str:
    return reading_order(split_year(title[:LONGEST_NAME], "among words")[0])
