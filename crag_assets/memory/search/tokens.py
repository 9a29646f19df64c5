"""Matches each token of a query with its closest in a passage."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from crag_assets.memory.search.encoding import Encoding
from crag_assets.memory.search.words import idf
from crag_assets.retrievers.vectors import Rows, Vectors

_TOKENS_AT_ONCE = 256
"""This many unpacked vectors fit in the processor's cache."""
_SIGNS_OF_BYTE = 2 * np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).astype(np.float32) - 1


class TokenIndex:
    """Late interaction (Khattab and Zaharia, 2020), with rare tokens counting for more."""

    def __init__(self) -> None:
        self._signs: list[bytes] = []
        """For each passage, the signs of its tokens' vectors, packed into bits."""
        self._holders = np.zeros(0, np.int64)
        """For each token id, how many memories hold it."""
        self._memories = 0

    def add(self, encodings: Sequence[Encoding]) -> None:
        distinct: list[int] = []
        for one in encodings:
            ids = np.frombuffer(one.token_ids, "<i4")
            distinct += set(ids.tolist()) - {-1}
            if one.passages == 1 or not one.token_signs:
                self._signs += [one.token_signs] * one.passages
                continue
            breaks = np.flatnonzero(ids < 0)
            width = len(one.token_signs) // (len(ids) - len(breaks))
            edges = [0, *(breaks - np.arange(len(breaks))) * width, len(one.token_signs)]
            self._signs += [one.token_signs[start:end] for start, end in pairwise(edges)]
        holders = np.bincount(np.array(distinct, np.int64), minlength=len(self._holders))
        holders[: len(self._holders)] += self._holders
        self._holders = holders
        self._memories += len(encodings)

    def rarity(self, ids: NDArray[np.int32]) -> Vectors:
        holders = np.where(ids < len(self._holders), self._holders.take(ids, mode="clip"), 0)
        return idf(holders, self._memories).astype(np.float32)

    def match(self, tokens: Vectors, shares: Vectors, passages: Rows) -> Vectors:
        """(tokens + 1, passages): the cosine between each of a query's tokens and its closest in each passage.

        The last row is the mean of those, weighted by `shares`, within the best phrase of eight tokens. A long
        passage has some match for every token, but seldom has them side by side.
        """
        size = tokens.shape[1]
        width = -(-size // 8)
        packed = [self._signs[one] for one in passages.tolist()]
        signs = np.frombuffer(b"".join(packed), np.uint8).reshape(-1, width)
        columns = np.zeros((8 * width, len(tokens)), np.float32)
        columns[:size] = tokens.T / size**0.5
        cosines = np.empty((len(signs), len(tokens)), np.float32)
        for start in range(0, len(signs), _TOKENS_AT_ONCE):
            part = slice(start, start + _TOKENS_AT_ONCE)
            unpacked = _SIGNS_OF_BYTE.take(signs[part], axis=0, mode="wrap")
            np.matmul(unpacked.reshape(len(unpacked), -1), columns, cosines[part])
        lengths = np.array(list(map(len, packed))) // width
        starts, ends = np.cumsum(lengths) - lengths, np.repeat(np.cumsum(lengths) - 1, lengths)
        for step in 1, 2, 4:
            later = np.minimum(np.arange(step, len(ends) + step), ends)
            np.maximum(cosines, cosines.take(later, axis=0), out=cosines)
        return np.maximum.reduceat(np.vstack([cosines.T, cosines @ shares]), starts, axis=1)
