"""What an embedding model makes of a text, in the form that is kept, and the matching of its tokens."""

from collections.abc import Sequence
from itertools import chain, pairwise
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from msgspec import msgpack
from numpy.typing import NDArray

from crag_assets.llm.cache import chunks
from crag_assets.llm.embedder import Embedder
from crag_assets.memory.search.passages import passages
from crag_assets.memory.search.words import idf
from crag_assets.retrievers.vectors import Rows, Vectors

_TEXTS_AT_ONCE = 1024
"""Their tokens' full vectors, some 60 MB, are held until they are cut down to signs."""

_TOKENS_AT_ONCE = 256
"""So many unpacked vectors stay in the processor's cache."""


_PERSONAL = (
    "I prefer quiet places.",
    "I really dislike crowded events.",
    "I always want short answers.",
    "I avoid anything with sugar.",
    "Always give me examples when I ask about history.",
)
_IMPERSONAL = (
    "What is the capital of Peru?",
    "Write a poem about the sea.",
    "Explain how vaccines work.",
    "Give me ten ideas for a blog post.",
)
"""Model-written. They go through the user's own model, so a multilingual one carries them to its languages."""
_personal_directions: WeakKeyDictionary[Embedder, Vectors] = WeakKeyDictionary()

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
        """Format 1 holds a long text as one passage, of which the model read only the start."""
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


def encode_queries(texts: Sequence[str], embedder: Embedder) -> list[QueryVectors]:
    if not embedder.config.is_embedded:
        return [QueryVectors(vector) for vector in embedder.embed(texts)]
    return [
        QueryVectors(one.pooled, one.ids[_own(one.ids)], one.vectors[_own(one.ids)], _personal(embedder))
        for one in embedder.embed_tokens(texts)
    ]


def _personal(embedder: Embedder) -> Vectors:
    if embedder not in _personal_directions:
        told, asked = (
            [one.pooled for one in embedder.embed_tokens(some)] for some in (_PERSONAL, _IMPERSONAL)
        )
        _personal_directions[embedder] = np.mean(told, axis=0) - np.mean(asked, axis=0)
    return _personal_directions[embedder]


def _own(ids: NDArray[np.int32]) -> slice:
    """A text's own tokens, without the markers at its ends; an empty text keeps those, so as to have some."""
    return slice(1, -1) if len(ids) > 2 else slice(None)


class TokenIndex:
    """Late interaction (Khattab and Zaharia, 2020), with rare tokens counting for more."""

    def __init__(self) -> None:
        self._signs: list[bytes] = []
        """Of each passage."""
        self._holders = np.zeros(0, np.int64)
        """Of each token: how many memories hold it."""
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
        columns = np.ascontiguousarray(tokens.T)
        products = np.empty((len(signs), len(tokens)), np.float32)
        for start in range(0, len(signs), _TOKENS_AT_ONCE):
            part = slice(start, start + _TOKENS_AT_ONCE)
            np.matmul(
                np.unpackbits(signs[part], axis=1, count=size).astype(np.float32), columns, products[part]
            )
        cosines = (2 * products - tokens.sum(axis=1)) / size**0.5  # as if the bits were ±1
        lengths = np.array(list(map(len, packed))) // width
        starts, ends = np.cumsum(lengths) - lengths, np.repeat(np.cumsum(lengths) - 1, lengths)
        for step in 1, 2, 4:
            np.maximum(cosines, cosines[np.minimum(np.arange(step, len(ends) + step), ends)], out=cosines)
        return np.maximum.reduceat(np.column_stack([cosines, cosines @ shares]), starts).T
