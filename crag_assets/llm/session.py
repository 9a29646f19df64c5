"""The one way in to chat and embedding models."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from crag_assets.llm.ask import PART, CachedModel
from crag_assets.llm.backend import Backend
from crag_assets.llm.cache import tag_of
from crag_assets.llm.config import EmbeddingConfig, ModelConfig
from crag_assets.llm.messages import Ask, Progress

if TYPE_CHECKING:
    from crag_assets.llm.embedder import Embedder


class LlmSession(Backend):
    """Opening one costs nothing, and any number of threads may use it at once."""

    def ask(self, model: ModelConfig, progress: Progress | None = None, user: str | None = None) -> Ask:
        """With a `user`, it reads the replies that belong to no user too, and stores new ones as this user's."""
        cached = CachedModel(self, model, progress, tag_of(user))
        return Ask(model.label, cached.send, cached.recall, cached.remember)

    def embedder(self, config: EmbeddingConfig, user: str | None = None) -> Embedder:
        """An endpoint's vectors are stored as the `user`'s. An embedded model is loaded once for all users."""
        from crag_assets.llm.embedder import Embedder

        if not config.is_embedded:
            return Embedder(self, config, tag_of(user))
        with self._lock:
            return self._embedders.setdefault(config, Embedder(self, config))

    def forget(self, request_keys: Iterable[str]) -> int:
        """Erase these replies (`Reply.key`) and their parts for good, and say how many there were."""
        keys = {key.removesuffix(PART) for key in request_keys}
        return self.replies.erase(key + ending for key in keys for ending in ("", PART))

    def forget_user(self, user: str) -> None:
        """Erase all that was bought for a user, and the notes of their batches that are still out."""
        for note in self.replies.path.parent.glob("batches/*/*.json"):
            if tag_of(user).encode() in note.read_bytes():
                note.unlink(missing_ok=True)
        self.replies.erase_prefixed(tag_of(user))

    @cached_property
    def _embedders(self) -> dict[EmbeddingConfig, Embedder]:
        return {}
