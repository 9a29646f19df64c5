"""Token-level matching: each token of a query meets its likeliest counterpart in a memory."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from crag_assets.memory.search.encoding import Encoding
from crag_assets.memory.search.words import idf
from crag_assets.retrievers.vectors import Rows, Vectors

_TOKENS_AT_ONCE = 256
"""So many unpacked vectors stay in the processor's cache."""


class TokenIndex:
    """Late interaction (Khattab and Zaharia, 2020), with rare tokens counting for more."""

    def __init__(self) -> None:
        self._signs: list[bytes] = []
        self._holders = np.zeros(0, np.int64)

    def add(self, encodings: Sequence[Encoding]) -> None:
        self._signs += [one.token_signs for one in encodings]
        distinct = [token for one in encodings for token in set(np.frombuffer(one.token_ids, "<i4").tolist())]
        holders = np.bincount(np.array(distinct, np.int64), minlength=len(self._holders))
        holders[: len(self._holders)] += self._holders
        self._holders = holders

    def match(self, ids: NDArray[np.int32], tokens: Vectors, rows: Rows) -> tuple[Vectors, Vectors]:
        """The IDF of each of the query's tokens, and their (tokens, rows) best cosines."""
        size = tokens.shape[1]
        width = -(-size // 8)
        packed = [self._signs[row] for row in rows.tolist()]
        signs = np.frombuffer(b"".join(packed), np.uint8).reshape(-1, width)
        columns = np.ascontiguousarray(tokens.T)
        products = np.empty((len(signs), len(tokens)), np.float32)
        for start in range(0, len(signs), _TOKENS_AT_ONCE):
            part = slice(start, start + _TOKENS_AT_ONCE)
            np.matmul(
                np.unpackbits(signs[part], axis=1, count=size).astype(np.float32), columns, products[part]
            )
        starts = np.cumsum([0, *map(len, packed[:-1])]) // width
        best = np.maximum.reduceat(products, starts).T
        cosines = (2 * best - tokens.sum(axis=1, keepdims=True)) / size**0.5  # as if the bits were ±1
        holders = np.where(ids < len(self._holders), self._holders.take(ids, mode="clip"), 0)
        return idf(holders, len(self._signs)).astype(np.float32), cosines
