"""Replies and vectors that were bought for one user.

Their keys in the reply cache start with a tag of that user. Each is stored together with its tag, so no crash can
leave one that forgetting does not find, and forgetting never touches what an experiment paid for.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from crag_assets.llm.ask import SHARE, CachedAsk
from crag_assets.llm.cache import PERSONAL, cache_key
from crag_assets.llm.config import ModelConfig
from crag_assets.llm.messages import Reply, Request

if TYPE_CHECKING:
    from crag_assets.llm.session import LlmSession


def tag_of(user: str) -> str:
    return f"{PERSONAL}{cache_key(user)[:20]}-"


class PersonalAsk:
    """An `Ask` that reads the replies which belong to no user too, and stores new ones as this user's."""

    def __init__(self, session: LlmSession, model: ModelConfig, user: str) -> None:
        self._shared, self._own = session.ask(model), CachedAsk(session, model, None, tag_of(user))

    @property
    def name(self) -> str:
        return self._own.name

    def __call__(self, requests: Sequence[Request]) -> list[Reply]:
        found = [None if one and one.key.endswith(SHARE) else one for one in self._shared.recall(requests)]
        own = iter(self._own([request for request, one in zip(requests, found, strict=True) if not one]))
        return [one or next(own) for one in found]

    def recall(self, requests: Sequence[Request]) -> list[Reply | None]:
        both = zip(self._own.recall(requests), self._shared.recall(requests), strict=True)
        return [own or shared for own, shared in both]

    def remember(self, request: Request, text: str) -> None:
        self._own.remember(request, text)


def erase_tagged(session: LlmSession, tag: str) -> None:
    """Erase all that is stored under a user's tag, and the notes of their batches that are still out."""
    for note in session.replies.path.parent.glob("batches/*/*.json"):
        if tag.encode() in note.read_bytes():
            note.unlink(missing_ok=True)
    session.replies.erase_prefixed(tag)
