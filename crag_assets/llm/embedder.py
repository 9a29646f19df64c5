"""Turns texts into unit vectors, and caches them so that no text is embedded twice."""

from __future__ import annotations

import base64
import json
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from msgspec import msgpack
from numpy.typing import NDArray

from crag_assets.chunks import chunks
from crag_assets.errors import CragError
from crag_assets.llm.backend import Backend
from crag_assets.llm.cache import cache_key
from crag_assets.llm.config import EmbeddingConfig

if TYPE_CHECKING:
    from crag_assets.llm.embedded.encoder import OnnxEncoder

_TEXTS_AT_ONCE = 8192
_STORED_TYPES = ("<f4", "<i4", "<f4")
"""Those of the arrays in `TokenVectors`."""


def unit(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    """Vectors of length 1, whose inner product is their cosine."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), np.float32(1e-12))


class TokenVectors(NamedTuple):
    """One text's tokens, the markers at either end included."""

    vectors: NDArray[np.float32]
    """(tokens, d), each of unit length."""
    ids: NDArray[np.int32]
    pooled: NDArray[np.float32]
    """(d,): what `embed` gives for the text."""

    def pack(self) -> bytes:
        return msgpack.encode(
            [part.astype(kind).tobytes() for part, kind in zip(self, _STORED_TYPES, strict=True)]
        )

    @classmethod
    def unpack(cls, packed: bytes) -> TokenVectors:
        vectors, ids, pooled = map(np.frombuffer, msgpack.decode(packed), _STORED_TYPES)
        return cls(vectors.reshape(len(ids), -1), ids, pooled)


class Embedder:
    def __init__(self, backend: Backend, config: EmbeddingConfig, tag: str = "") -> None:
        self.config, self._backend = config, backend
        self._tag = tag
        """Starts every key that it stores under, so that one user's vectors can be found and erased."""
        self._cache = backend.vectors if config.is_embedded else backend.replies
        self._lock = threading.Lock()
        self._loaded: OnnxEncoder | None = None

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """(texts, d), rows of unit length; (0, 0) for no texts."""
        vectors = np.empty((0, 0), np.float32)
        for number, some in enumerate(chunks(texts, _TEXTS_AT_ONCE)):
            rows = self._embed(some)
            if not number:
                vectors = np.empty((len(texts), len(rows[0]) // 4), np.float32)
            if any(len(row) != vectors[0].nbytes for row in rows):
                raise CragError(
                    f"{self.config.label} gave vectors of different lengths. Give each model its own name."
                )
            start = number * _TEXTS_AT_ONCE
            vectors[start : start + len(rows)] = np.frombuffer(b"".join(rows), "<f4").reshape(len(rows), -1)
        return vectors

    def embed_tokens(self, texts: Sequence[str]) -> list[TokenVectors]:
        """A vector for each token. They are not cached, since those of one text take tens of kilobytes."""
        if not self.config.is_embedded:
            raise CragError(
                f"Token vectors need an embedded model, and {self.config.label} is at an endpoint."
            )
        found: dict[int, TokenVectors] = {}
        for positions, ids, states in self._encoder().encode(texts):
            parts = map(TokenVectors, unit(states), ids.astype(np.int32), self._pool(states))
            found.update(zip(positions, parts, strict=True))
        return [found[position] for position in range(len(texts))]

    def cached_tokens(self, texts: Sequence[str]) -> list[TokenVectors]:
        """As `embed_tokens`, through the cache. It is meant for short texts."""
        stored = self.cached(texts, "tokens", lambda new: map(TokenVectors.pack, self.embed_tokens(new)))
        return list(map(TokenVectors.unpack, stored))

    def cached(
        self, texts: Sequence[str], form: str, make: Callable[[list[str]], Iterable[bytes]]
    ) -> list[bytes]:
        """What `make` gives for each text, from the cache where it has been made before.

        `form` names what `make` makes, which keeps it apart from the text's plain vector.
        """
        identity = f"{self._backend.identity(self.config)} {form}"

        def store(new: dict[str, str]) -> None:
            self._cache.write(list(zip(new, make(list(new.values())), strict=True)))

        return [one for some in chunks(texts, _TEXTS_AT_ONCE) for one in self._look_up(identity, some, store)]

    def forget(self, texts: Iterable[str]) -> int:
        """Erase this model's cached vectors of the texts for good, and say how many there were."""
        if not self._cache.path.exists():
            return 0
        identities = self._backend.identities(self.config)
        return self._cache.erase([self._key(identity, text) for text in texts for identity in identities])

    def _key(self, identity: str | None, text: str) -> str:
        return self._tag + cache_key(identity, text)

    def _embed(self, texts: list[str]) -> list[bytes]:
        stored = self._look_up(self._backend.identity(self.config), texts, self._store_vectors)
        if self.config.is_embedded:
            return stored
        return [base64.b64decode(json.loads(one)["vector"]) for one in stored]

    def _look_up(
        self, identity: str | None, texts: list[str], store: Callable[[dict[str, str]], None]
    ) -> list[bytes]:
        """Each text's entry in the cache. `store` gets the texts that have none, by key, and adds their entries."""
        keys = [self._key(identity, text) for text in texts]
        found = self._cache.get(set(keys))
        while missing := {key: text for key, text in zip(keys, texts, strict=True) if key not in found}:
            with self._backend.claim(missing) as claim:
                stored_meanwhile = self._cache.get(claim.keys)
                try:
                    if new := {key: missing[key] for key in claim.keys if key not in stored_meanwhile}:
                        store(new)
                finally:
                    self._cache.flush()
            found |= self._cache.get(missing)
        return [found[key] for key in keys]

    def _store_vectors(self, texts: dict[str, str]) -> None:
        if self.config.is_embedded:
            keys = list(texts)
            for positions, _, states in self._encoder().encode(list(texts.values())):
                for position, vector in zip(positions, self._pool(states), strict=True):
                    self._cache.put(keys[position], vector.astype("<f4").tobytes())
        else:
            from crag_assets.llm.hosted_vectors import fetch_vectors

            fetch_vectors(self._backend.sender(), self.config, texts, self._store_fetched)

    def _store_fetched(self, keys: list[str], vectors: NDArray[np.float32]) -> None:
        self._backend.count(sent=1)
        self._backend.servers.confirm(self.config)
        for key, vector in zip(keys, unit(vectors), strict=True):
            record = {"model": self.config.label, "vector": base64.b64encode(vector.astype("<f4")).decode()}
            self._cache.put(key, json.dumps(record).encode())

    def _pool(self, states: NDArray[np.float32]) -> NDArray[np.float32]:
        return unit(self._encoder().pool(states))

    def _encoder(self) -> OnnxEncoder:
        from crag_assets.llm.embedded.encoder import OnnxEncoder

        with self._lock:
            self._loaded = self._loaded or OnnxEncoder(self.config)
            return self._loaded
