"""Nearest vectors by inner product."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]
Rows = NDArray[np.int64]

EXACT_UP_TO = 20_000
"""Up to about here, one product with every vector is the quickest search."""
_RESCORED = 800


def top(scores: NDArray[Any], k: int) -> Rows:
    """The places of the `k` highest scores, best first. The earlier place wins a tie."""
    if k >= len(scores):
        return np.argsort(-scores, kind="stable")
    least = np.partition(scores, -k)[-k]
    above, level = np.flatnonzero(scores > least), np.flatnonzero(scores == least)
    return np.concatenate([above[np.argsort(-scores[above], kind="stable")], level[:k]])[:k]


class GrowingArray:
    """Keeps spare room, so that adding rows one at a time costs constant time on average."""

    def __init__(self, first: NDArray[Any]) -> None:
        self.values = self._room = first

    def add(self, rows: NDArray[Any]) -> None:
        held, size = len(self.values), len(self.values) + len(rows)
        if not held:
            self._room = rows
        else:
            if size > len(self._room):
                self._room = np.empty((size + size // 2, *rows.shape[1:]), rows.dtype)
                self._room[:held] = self.values
            self._room[held:size] = rows
        self.values = self._room[:size]


class VectorIndex:
    """Exact while small. Past that, the vectors' signs are compared, and the nearest are scored exactly.

    Signs take a thirty-second of the memory traffic and need no training, so adding never rebuilds them.
    """

    def __init__(self, vectors: Vectors) -> None:
        self._vectors = GrowingArray(vectors)
        self._signs = GrowingArray(np.empty((0, 0), np.uint64))
        self._centre: Vectors | None = None

    @property
    def vectors(self) -> Vectors:
        return self._vectors.values

    def add(self, vectors: Vectors) -> None:
        self._vectors.add(vectors)

    def search(self, query: Vectors, k: int, among: Rows | None = None) -> tuple[Rows, Vectors]:
        """The rows nearest to one vector, best first, and their scores. `among` is in ascending order."""
        rescored = max(_RESCORED, 10 * k)
        if len(self.vectors if among is None else among) > max(EXACT_UP_TO, rescored):
            among = self._nearest_signs(query, rescored, among)
        scores = (self.vectors if among is None else self.vectors[among]) @ query
        best = top(scores, k)
        return best if among is None else among[best], scores[best]

    def _nearest_signs(self, query: Vectors, k: int, among: Rows | None) -> Rows:
        if self._centre is None:  # what all the vectors share would waste the signs
            self._centre = self.vectors.mean(axis=0)
        if len(self._signs.values) < len(self.vectors):
            self._signs.add(_bits(self.vectors[len(self._signs.values) :] > self._centre))
        differing = np.zeros(len(self.vectors), np.int32)
        for stored, own in zip(self._signs.values.T, _bits(query[None] > 0)[0], strict=True):
            differing += np.bitwise_count(stored ^ own)
        rows = top(-(differing if among is None else differing[among]), k)
        return np.sort(rows if among is None else among[rows])


def _bits(truths: NDArray[np.bool_]) -> NDArray[np.uint64]:
    """Each row in words of 64 bits."""
    return np.packbits(np.pad(truths, ((0, 0), (0, -truths.shape[1] % 64))), axis=1).view(np.uint64)
