"""The entry point to all chat and embedding models."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from crag_assets.llm.backend import Backend
from crag_assets.llm.cache import PART, cache_key, tag_of
from crag_assets.llm.completion import stored_reply
from crag_assets.llm.config import EmbeddingConfig, ModelConfig
from crag_assets.llm.messages import Ask, Progress, Reply, Request
from crag_assets.llm.pending_batches import forget_batches
from crag_assets.llm.prices import price_of

if TYPE_CHECKING:
    from crag_assets.llm.embedder import Embedder


class LlmSession(Backend):
    """Gives access to models through the home's cache. It is cheap to open, and many threads may use it at once."""

    def ask(self, model: ModelConfig, progress: Progress | None = None, user: str | None = None) -> Ask:
        """Return the `Ask` of a model. With a `user`, new replies are stored as that user's, and shared ones are
        reused."""
        cached = CachedModel(self, model, progress, tag_of(user))
        return Ask(model.label, cached.send, cached.recall, cached.remember)

    def embedder(self, config: EmbeddingConfig, user: str | None = None) -> Embedder:
        """Return an embedder. An endpoint's vectors are stored as the `user`'s, and an embedded model is shared."""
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
        """Erase a user's replies and vectors, and the records of pending batches that hold their requests."""
        forget_batches(self.home, tag_of(user))
        self.replies.erase_prefixed(tag_of(user))

    @cached_property
    def _embedders(self) -> dict[EmbeddingConfig, Embedder]:
        return {}


class CachedModel:
    """Answers requests from the cache, and sends only those that are missing.

    It stores replies under keys that start with `tag`, and also reads those with no tag.
    """

    def __init__(self, backend: Backend, config: ModelConfig, progress: Progress | None, tag: str) -> None:
        self._backend, self._config, self._price, self._tag = backend, config, price_of(config), tag
        self._progress = progress or (lambda count: None)

    def send(self, requests: Sequence[Request]) -> list[Reply]:
        keys = [self._key(request) for request in requests]
        replies = self._stored(set(keys))
        if self._tag:
            keys = [key if key in replies else self._tag + key for key in keys]
            replies |= self._stored(set(keys) - replies.keys())
        reported = 0

        def report(answered: int) -> None:
            nonlocal reported
            if answered > reported:
                self._progress(answered - reported)
                reported = answered

        while missing := {key: one for key, one in zip(keys, requests, strict=True) if key not in replies}:
            replies.update(self._obtain(missing, lambda done: report(len(replies) + done), len(replies)))
        report(len(requests))

        in_order = []
        for key in keys:
            in_order.append(reply := replies[key])
            # Equal requests were sent only once, so the later ones count as cached.
            if not reply.cached:
                replies[key] = replace(reply, cached=True)
        self._backend.count(cached=sum(reply.cached for reply in in_order))
        return in_order

    def recall(self, requests: Sequence[Request]) -> list[Reply | None]:
        if self._backend.identity(self._config, fetch=False) is None:
            return [None] * len(requests)
        keys = [self._key(request) for request in requests]
        forms = [(tag, ending) for tag in dict.fromkeys((self._tag, "")) for ending in (PART, "")]
        stored = self._stored({tag + key + ending for key in keys for tag, ending in forms})
        found = [
            next(filter(None, (stored.get(tag + key + ending) for tag, ending in forms)), None)
            for key in keys
        ]
        self._backend.count(cached=sum(reply is not None for reply in found))
        return found

    def remember(self, request: Request, text: str) -> None:
        record = {"model": self._config.label, "share": text}
        self._backend.replies.put(self._tag + self._key(request) + PART, json.dumps(record).encode())

    @cached_property
    def _identity(self) -> str | None:
        return self._backend.identity(self._config)

    def _key(self, request: Request) -> str:
        grammar = request.grammar if self._config.is_embedded else None
        return cache_key(
            self._identity, request.messages, request.max_tokens, grammar, *["odds"] * request.odds
        )

    def _stored(self, keys: Iterable[str], cached: bool = True) -> dict[str, Reply]:
        if found := self._backend.replies.get(keys):
            # This raises if another server has just taken the model's name.
            self._backend.identity(self._config)
        return {key: stored_reply(key, value, self._price, cached) for key, value in found.items()}

    def _obtain(self, missing: dict[str, Request], report: Progress, answered: int) -> dict[str, Reply]:
        """Send the missing requests, or wait for a concurrent call that is sending them.

        A request that such a call abandoned has no reply in the result, so the caller asks for it again.
        """
        from crag_assets.llm.chat import Job

        with self._backend.claim(missing) as claim:
            # Another call may have stored some replies since the first look-up.
            replies = self._stored(claim.keys)
            jobs = [Job(key, missing[key]) for key in claim.keys if key not in replies]
            # Sorting puts requests with a common prefix together, so that servers can reuse it.
            jobs.sort(key=lambda job: job.request.messages)
            try:
                if jobs:
                    self._backend.sender().chat(self._config, jobs, report, answered)
            finally:
                self._backend.count(sent=sum(job.done for job in jobs))
                self._backend.replies.flush()
            for job in jobs:
                if job.error:
                    cost = job.usage.cost(self._price, self._config.batch) if self._price else None
                    claim.failures[job.key] = Reply("failed", "", job.error, job.key, *job.usage[:2], cost)
            replies |= claim.failures | self._stored((job.key for job in jobs), cached=False)
        for rival in claim.rivals:
            shared = rival.failures.keys() & missing.keys()
            replies |= {key: replace(rival.failures[key], cached=True) for key in shared}
        return replies | self._stored(missing.keys() - replies.keys())
