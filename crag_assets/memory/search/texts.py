"""The distinct texts of one user's memories, with their passages' vectors. Copies of a memory share one text."""

from collections.abc import Sequence

import numpy as np

from crag_assets.memory.search.encoding import Encoding
from crag_assets.memory.search.tokens import TokenIndex
from crag_assets.retrievers.vectors import GrowingArray, Rows, VectorIndex, Vectors

_PASSAGES_MATCHED = 3
"""Of a long text, only so many passages, the nearest in meaning, are matched token by token."""
_PASSAGES_A_TEXT = 4
"""How many more passages than texts to look for, since the nearest may belong to one text."""


class TextIndex:
    """A text's number is its place in the order added. It matches a query as well as its best passage does."""

    def __init__(self) -> None:
        self.tokens = TokenIndex()
        self._passages = VectorIndex(np.empty((0, 0), np.float32))
        self._owners = GrowingArray(np.empty(0, np.int64))
        self._starts = GrowingArray(np.zeros(1, np.int64))
        """Each text's first passage, and then the number of passages."""

    def __len__(self) -> int:
        return len(self._starts.values) - 1

    def add(self, encodings: Sequence[Encoding]) -> None:
        if not encodings:
            return
        counts = np.array([one.passages for one in encodings])
        vectors = np.frombuffer(b"".join(one.vector for one in encodings), "<f4")
        self.tokens.add(encodings)
        self._passages.add(vectors.reshape(counts.sum(), -1))
        self._owners.add(np.repeat(np.arange(len(self), len(self) + len(counts)), counts))
        self._starts.add(self._starts.values[-1] + np.cumsum(counts))

    def openings(self, texts: Rows) -> Vectors:
        """The vector of each text's first passage."""
        return self._passages.vectors.take(self._starts.values[texts], axis=0)

    def best_passage(self, text: int, query: Vectors) -> tuple[int, Vectors]:
        """The place within the text of its passage that is nearest to the query, and that passage's vector."""
        vectors = self._passages.vectors[slice(*self._starts.values[text : text + 2])]
        place = int((vectors @ query).argmax())
        return place, vectors[place]

    def nearest(self, query: Vectors, k: int, among: Rows | None = None) -> Rows:
        """Up to `k` texts, nearest first. `among` is in ascending order."""
        wanted = k if len(self) == len(self._owners.values) else k * _PASSAGES_A_TEXT
        found, _ = self._passages.search(query, wanted, None if among is None else self._of(among)[0])
        owners = self._owners.values[found]
        return owners[np.sort(np.unique(owners, return_index=True)[1])[:k]]

    def cosines(self, query: Vectors, texts: Rows) -> Vectors:
        passages, firsts = self._of(texts)
        return np.maximum.reduceat(self._passages.vectors[passages] @ query, firsts)

    def token_cosines(self, query: Vectors, tokens: Vectors, shares: Vectors, texts: Rows) -> Vectors:
        """`TokenIndex.match`, for texts."""
        passages, firsts = self._of(texts)
        if len(passages) > len(texts):
            places = np.repeat(np.arange(len(texts)), np.diff(firsts, append=len(passages)))
            order = np.lexsort((-self._passages.vectors[passages] @ query, places))
            kept = np.arange(len(passages)) - firsts[places] < _PASSAGES_MATCHED
            passages, firsts = passages[order][kept], np.searchsorted(places[kept], np.arange(len(texts)))
        return np.maximum.reduceat(self.tokens.match(tokens, shares, passages), firsts, axis=1)

    def _of(self, texts: Rows) -> tuple[Rows, Rows]:
        """The texts' passages in one array, and where in it each text's begin."""
        starts = self._starts.values[texts]
        counts = self._starts.values[texts + 1] - starts
        firsts = np.cumsum(counts) - counts
        return np.repeat(starts - firsts, counts) + np.arange(counts.sum()), firsts
