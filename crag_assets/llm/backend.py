"""The state that a session's chat and embedding models share: the caches, the models' identities and the sender."""

from __future__ import annotations

import json
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crag_assets.closeable import Closeable
from crag_assets.errors import CragError
from crag_assets.llm.budget import Budget
from crag_assets.llm.cache import REPLIES, VECTORS, Cache, cache_key
from crag_assets.llm.config import AnyModel, LimitsConfig, ModelConfig
from crag_assets.llm.embedded import files
from crag_assets.llm.endpoint import Endpoint
from crag_assets.llm.servers import Servers
from crag_assets.store.digest import file_digest

if TYPE_CHECKING:
    from crag_assets.llm.sender import Sender

_DEFAULT_LIMITS = LimitsConfig()


@dataclass(eq=False)
class Claim:
    """The cache keys that one call is fetching. It keeps concurrent calls from paying for the same request."""

    keys: list[str] = field(default_factory=list)
    """These are the keys that this call must fetch, since no other call was fetching them."""
    rivals: set[Claim] = field(default_factory=set)
    """These calls were already fetching the other keys."""
    failures: dict[str, Any] = field(default_factory=dict)
    """This holds the result for each key that failed, and so is not in the cache."""
    released: threading.Event = field(default_factory=threading.Event)


class Backend(Closeable):
    def __init__(self, home: Path, limits: LimitsConfig = _DEFAULT_LIMITS, run_id: str | None = None) -> None:
        """`limits` apply to the session. Sessions with the same `run_id` share them, even across processes."""
        self.home = Path(home)
        self.sent = 0
        """This counts the requests that went to a model, without retries."""
        self.cached = 0
        """This counts the requests that were answered from the cache, or by an equal request."""
        self.replies, self.vectors = Cache(self.home / REPLIES), Cache(self.home / VECTORS)
        self.servers = Servers(self.home, self.replies)
        self._budget = Budget(
            limits, self.home / "budgets" / f"{cache_key(run_id)}.sqlite" if run_id else None
        )
        self._lock = threading.Lock()
        self._sender: Sender | None = None
        self._identities: dict[AnyModel, str] = {}
        self._owners: dict[str, Claim] = {}
        self._closed = False

    def close(self) -> None:
        """Stop all requests and servers, and store every reply that has arrived."""
        with self._lock:
            sender, self._sender, self._closed = self._sender, None, True
        with ExitStack() as stack:
            stack.callback(self.vectors.close)
            stack.callback(self.replies.close)
            if sender:
                sender.close()

    def identity(self, config: AnyModel, fetch: bool = True) -> str | None:
        """Return the model's part of a cache key, which covers everything that determines its replies.

        Return None if its files are not downloaded and `fetch` is off. Raise if a known model name appears at a new
        server, which may or may not have the same weights.
        """
        server = 1 if config.is_embedded else self.servers.number(config)
        if config not in self._identities:
            if config.is_embedded and not fetch and not files.is_here(config):
                return None
            self._identities[config] = self._identify(config, server)
        return self._identities[config]

    def identities(self, config: AnyModel) -> list[str]:
        """Return the model's identity at every server that has had its name, so that erasing need not know which it
        was."""
        numbers = {1} if config.is_embedded else self.servers.numbers(config)
        return [self._identify(config, server) for server in numbers]

    @contextmanager
    def claim(self, keys: Iterable[str]) -> Iterator[Claim]:
        """Claim the keys that no other call is fetching. After the block, wait for the calls that have the rest."""
        claim = Claim()
        try:
            with self._lock:
                for key in keys:
                    if rival := self._owners.get(key):
                        claim.rivals.add(rival)
                    else:
                        claim.keys.append(key)
                        self._owners[key] = claim
            yield claim
        finally:
            with self._lock:
                for key in claim.keys:
                    self._owners.pop(key, None)
            claim.released.set()
        for rival in claim.rivals:
            rival.released.wait()

    def count(self, sent: int = 0, cached: int = 0) -> None:
        with self._lock:
            self.sent += sent
            self.cached += cached

    def sender(self) -> Sender:
        from crag_assets.llm.sender import Sender

        with self._lock:
            if self._closed:
                raise CragError("This LLM session is closed. Ask inside its `with` block.")
            self._sender = self._sender or Sender(self.home, self.replies, self._budget, self.servers)
            return self._sender

    def _identify(self, config: AnyModel, server: int) -> str:
        digest, settings = partial(file_digest, memo=self.home / "digests"), dict[str, object]()
        if isinstance(config, ModelConfig):
            settings = {"temperature": config.temperature, **config.extra_body}
            settings |= {"repeat": config.repeat} if config.repeat > 1 else {}
        if not config.is_embedded:
            source = (f"server {server} of " if server > 1 else "") + Endpoint.of(config).model_id
        elif isinstance(config, ModelConfig):
            source = f"gguf:{digest(files.gguf_file(config.name))}"
        else:
            source = "onnx:" + ":".join(map(digest, files.onnx_files(config)))
            settings = {"pooling": config.pooling, "max_tokens": config.max_tokens}
        return f"{source} {json.dumps(settings, sort_keys=True)}"
