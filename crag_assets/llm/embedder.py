"""Turns texts into unit vectors, each text once."""

from __future__ import annotations

import base64
import json
import threading
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crag_assets.errors import CragError
from crag_assets.llm.cache import cache_key, chunks
from crag_assets.llm.config import EmbeddingConfig
from crag_assets.llm.unit import unit

if TYPE_CHECKING:
    from crag_assets.llm.embedded.encoder import Encoder
    from crag_assets.llm.session import LlmSession

_TEXTS_AT_ONCE = 8192


class TokenVectors(NamedTuple):
    """One text's tokens, the markers at either end included."""

    vectors: NDArray[np.float32]
    """(tokens, d), each of unit length."""
    ids: NDArray[np.int32]
    pooled: NDArray[np.float32]
    """(d,): what `embed` gives for the text."""


class Embedder:
    def __init__(self, session: LlmSession, config: EmbeddingConfig, prefix: str = "") -> None:
        self.config, self._session = config, session
        self._prefix = prefix
        """Starts every key that it stores under, so that one user's vectors can be found and erased."""
        self._cache = session.vectors if config.is_embedded else session.replies
        self._lock = threading.Lock()
        self._loaded: Encoder | None = None

    @property
    def name(self) -> str:
        return self.config.label

    def embed(self, texts: Sequence[str], store: bool = True) -> NDArray[np.float32]:
        """(texts, d), rows of unit length; (0, 0) for no texts.

        Without `store`, an embedded model leaves no trace of the texts: for queries, which seldom recur.
        """
        if self.config.is_embedded and not store and len(texts):
            return np.stack([one.pooled for one in self.embed_tokens(texts)])
        vectors = np.empty((0, 0), np.float32)
        for number, some in enumerate(chunks(texts, _TEXTS_AT_ONCE)):
            rows = self._embed(some)
            if not number:
                vectors = np.empty((len(texts), len(rows[0]) // 4), np.float32)
            if any(len(row) != vectors[0].nbytes for row in rows):
                raise CragError(
                    f"{self.name} gave vectors of different lengths. Give each model its own name."
                )
            start = number * _TEXTS_AT_ONCE
            vectors[start : start + len(rows)] = np.frombuffer(b"".join(rows), "<f4").reshape(len(rows), -1)
        return vectors

    def embed_tokens(self, texts: Sequence[str]) -> list[TokenVectors]:
        """For late interaction. Not cached: a text's tokens take tens of kilobytes."""
        if not self.config.is_embedded:
            raise CragError(f"Token vectors need an embedded model, and {self.name} is at an endpoint.")
        found: dict[int, TokenVectors] = {}
        for positions, ids, states in self._encoder().encode(texts):
            parts = map(TokenVectors, unit(states), ids.astype(np.int32), self._pool(states))
            found.update(zip(positions, parts, strict=True))
        return [found[position] for position in range(len(texts))]

    def forget(self, texts: Iterable[str]) -> int:
        """Erase this model's cached vectors of the texts for good, and say how many there were."""
        if not self._cache.path.exists():
            return 0
        identities = self._session.identities(self.config)
        return self._cache.erase([self._key(identity, text) for text in texts for identity in identities])

    def _key(self, identity: str | None, text: str) -> str:
        return self._prefix + cache_key(identity, text)

    def _embed(self, texts: list[str]) -> list[bytes]:
        identity = self._session.identity(self.config)
        keys = [self._key(identity, text) for text in texts]
        found = self._cache.get(set(keys))
        while missing := {key: text for key, text in zip(keys, texts, strict=True) if key not in found}:
            with self._session.claims.take(missing) as claim:
                lately = self._cache.get(claim.keys)
                try:
                    if new := {key: missing[key] for key in claim.keys if key not in lately}:
                        self._compute(new)
                finally:
                    self._cache.flush()
            found |= self._cache.get(missing)
        if self.config.is_embedded:
            return [found[key] for key in keys]
        return [base64.b64decode(json.loads(found[key])["vector"]) for key in keys]

    def _compute(self, texts: dict[str, str]) -> None:
        if not self.config.is_embedded:
            from crag_assets.llm.hosted_vectors import fetch_vectors

            fetch_vectors(self._session, self.config, texts)
            return
        keys = list(texts)
        for positions, _, states in self._encoder().encode(list(texts.values())):
            for position, vector in zip(positions, self._pool(states), strict=True):
                self._cache.put(keys[position], vector.astype("<f4").tobytes())

    def _pool(self, states: NDArray[np.float32]) -> NDArray[np.float32]:
        return unit(states[:, 0] if self.config.pooling == "cls" else states.mean(axis=1))

    def _encoder(self) -> Encoder:
        from crag_assets.llm.embedded.encoder import Encoder

        with self._lock:
            self._loaded = self._loaded or Encoder(self.config)
            return self._loaded
