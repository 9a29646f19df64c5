"""The vectors of memories, in the compact form that is stored, and the vectors of queries."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from msgspec import msgpack
from numpy.typing import NDArray

from crag_assets.chunks import chunks
from crag_assets.llm.embedder import Embedder
from crag_assets.memory.search.passages import passages
from crag_assets.memory.search.personal import personal_direction
from crag_assets.retrievers.vectors import Vectors

_TEXTS_AT_ONCE = 1024
"""Their tokens' full vectors, some 60 MB, are held until they are cut down to signs."""

_BETWEEN = (-1).to_bytes(4, "little", signed=True)


class Encoding(NamedTuple):
    """The arrays of a memory's passages, joined as little-endian bytes. A model at an endpoint gives no tokens."""

    vector: bytes
    token_ids: bytes = b""
    """With -1 between one passage's and the next's."""
    token_signs: bytes = b""
    """One bit for each dimension of each token, which ranks almost as well as the 32 that it stands for."""

    @classmethod
    def joining(cls, parts: Sequence["Encoding"]) -> "Encoding":
        vectors, ids, signs = zip(*parts, strict=True)
        return cls(b"".join(vectors), _BETWEEN.join(ids), b"".join(signs))

    @property
    def passages(self) -> int:
        return self.token_ids.count(_BETWEEN) + 1

    def covers(self, text: str) -> bool:
        """Whether the model read the whole text. A database of format 1 holds only the start of a long one."""
        return self.passages > 1 or len(passages(text)) == 1


class QueryVectors(NamedTuple):
    vector: Vectors
    token_ids: NDArray[np.int32] | None = None
    tokens: Vectors | None = None
    personal: Vectors | None = None
    """Points from impersonal requests towards what people tell of their own tastes and lives."""


def encode_memories(texts: Sequence[str], embedder: Embedder, *, cached: bool = False) -> list[Encoding]:
    """`cached` keeps the passages in the home's cache, for experiments. `Memory` stores its own, to erase them."""
    cut = [passages(text) for text in texts]
    distinct = list(dict.fromkeys(chain.from_iterable(cut)))
    if cached and embedder.config.is_embedded:
        packed = embedder.cached(
            distinct, "signs", lambda new: map(msgpack.encode, _encode_passages(new, embedder))
        )
        encodings = [Encoding(*msgpack.decode(one)) for one in packed]
    else:
        encodings = _encode_passages(distinct, embedder)
    encoded = dict(zip(distinct, encodings, strict=True))
    return [Encoding.joining([encoded[one] for one in own]) for own in cut]


def _encode_passages(texts: Sequence[str], embedder: Embedder) -> list[Encoding]:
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


def encode_queries(texts: Sequence[str], embedder: Embedder, *, cached: bool = False) -> list[QueryVectors]:
    """`cached` is for experiments, in which several systems ask the same questions."""
    if not embedder.config.is_embedded:
        return [QueryVectors(vector) for vector in embedder.embed(texts)]
    return [
        QueryVectors(
            one.pooled, one.ids[_own(one.ids)], one.vectors[_own(one.ids)], personal_direction(embedder)
        )
        for one in (embedder.cached_tokens if cached else embedder.embed_tokens)(texts)
    ]


def _own(ids: NDArray[np.int32]) -> slice:
    """A text's own tokens, without the markers at its ends; an empty text keeps those, so as to have some."""
    return slice(1, -1) if len(ids) > 2 else slice(None)
