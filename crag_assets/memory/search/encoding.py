"""What an embedding model makes of a text, in the form that is kept, and the matching of its tokens."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crag_assets.llm.cache import chunks
from crag_assets.llm.embedder import Embedder
from crag_assets.memory.search.words import idf
from crag_assets.retrievers.vectors import Rows, Vectors

_TEXTS_AT_ONCE = 1024
"""Their tokens' full vectors, some 60 MB, are held until they are cut down to signs."""

_TOKENS_AT_ONCE = 256
"""So many unpacked vectors stay in the processor's cache."""


class Encoding(NamedTuple):
    """A memory's arrays as little-endian bytes. A model at an endpoint gives no tokens."""

    vector: bytes
    token_ids: bytes = b""
    token_signs: bytes = b""
    """One bit for each dimension of each token, which ranks almost as well as the 32 that it stands for."""


class QueryVectors(NamedTuple):
    vector: Vectors
    token_ids: NDArray[np.int32] | None = None
    tokens: Vectors | None = None


def encode_memories(texts: Sequence[str], embedder: Embedder) -> list[Encoding]:
    if not embedder.config.is_embedded:
        return [Encoding(vector.astype("<f4").tobytes()) for vector in embedder.embed(texts)]
    return [
        Encoding(
            one.pooled.astype("<f4").tobytes(),
            one.ids[_own(one.ids)].astype("<i4").tobytes(),
            np.packbits(one.vectors[_own(one.ids)] > 0, axis=1).tobytes(),
        )
        for some in chunks(texts, _TEXTS_AT_ONCE)
        for one in embedder.embed_tokens(some)
    ]


def encode_queries(texts: Sequence[str], embedder: Embedder) -> list[QueryVectors]:
    if not embedder.config.is_embedded:
        return [QueryVectors(vector) for vector in embedder.embed(texts)]
    return [
        QueryVectors(one.pooled, one.ids[_own(one.ids)], one.vectors[_own(one.ids)])
        for one in embedder.embed_tokens(texts)
    ]


def _own(ids: NDArray[np.int32]) -> slice:
    """A text's own tokens, without the markers at its ends; an empty text keeps those, so as to have some."""
    return slice(1, -1) if len(ids) > 2 else slice(None)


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
