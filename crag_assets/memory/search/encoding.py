"""What an embedding model makes of a text, in the form that is kept."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from crag_assets.llm.cache import chunks
from crag_assets.retrievers.vectors import Vectors

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from crag_assets.llm.embedder import Embedder

_TEXTS_AT_ONCE = 1024
"""Their tokens' full vectors, some 60 MB, are held until they are cut down to signs."""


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
