"""Owns a session's event loop, connections and embedded servers, which start when the first request is sent."""

import threading
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from crag_assets.errors import CragError
from crag_assets.llm.batch import BatchRun
from crag_assets.llm.budget import Budget, Meter
from crag_assets.llm.cache import Cache
from crag_assets.llm.chat import Chat, Job
from crag_assets.llm.client import Client
from crag_assets.llm.concurrency import WorkerPool
from crag_assets.llm.config import AnyModel, ModelConfig
from crag_assets.llm.embedded.files import gguf_file
from crag_assets.llm.embedded.server import EmbeddedServer
from crag_assets.llm.endpoint import Endpoint
from crag_assets.llm.loop_thread import STOPPED, LoopThread
from crag_assets.llm.messages import Progress
from crag_assets.llm.pending_batches import PendingBatches
from crag_assets.llm.servers import Servers

T = TypeVar("T")
_SAMPLING: dict[str, object] = {"temperature": None, "repeat": 1, "extra_body": {}}


class Sender:
    def __init__(self, home: Path, cache: Cache, budget: Budget, servers: Servers) -> None:
        self._home, self._cache, self._budget, self._servers = home, cache, budget, servers
        self._loop = LoopThread()
        self._lock = threading.RLock()
        self._closing = threading.Event()
        self._embedded: dict[tuple[Path, int, int], EmbeddedServer] = {}
        self._clients: dict[Endpoint, Client] = {}
        self._chats: dict[Endpoint, Chat] = {}

    def chat(self, config: ModelConfig, jobs: Sequence[Job], report: Progress, answered: int) -> None:
        """Send chat jobs, directly or in batches. `report` is told in the calling thread how many are done.

        `answered` is the number of the call's other requests, which already have a reply.
        """
        with self._lock:
            endpoint = self._endpoint(config)
            confirm = partial(self._servers.confirm, config)
            chat = self._chats.setdefault(endpoint, Chat(config, endpoint, self._cache, confirm))
        notes = PendingBatches(self._home, endpoint)
        if config.batch:
            BatchRun(chat, self._budget, notes, jobs, self._pause).run(report)
            return
        if paid := notes.holding({job.key for job in jobs}):
            raise CragError(
                f"Some of these requests are already paid for in {paid[0].name}. Collect it with "
                f"--set model.batch=true, or delete {notes.path(paid[0])} to send them again."
            )
        self.each(config, jobs, chat.send, report, answered)

    def each(
        self,
        config: AnyModel,
        jobs: Sequence[T],
        send: Callable[[Client, T, WorkerPool[T]], Awaitable[None]],
        report: Progress = lambda done: None,
        answered: int = 0,
    ) -> None:
        """Run `send` for each job concurrently, with the model's client, and wait for them all."""
        with self._lock:
            # Variants that differ only in how the model samples share one limit on requests in flight.
            endpoint = self._endpoint(config.model_copy(update=_SAMPLING))
            if endpoint not in self._clients:
                meter = None if config.is_embedded else Meter(self._budget, config)
                self._clients[endpoint] = Client(endpoint, meter, self._cache)
            client, pool = self._clients[endpoint], WorkerPool(jobs, answered)
        try:
            self._loop.run(pool.run(partial(send, client), client.limiter.most), lambda: report(pool.done))
        finally:
            self._budget.give_back()

    def close(self) -> None:
        self._closing.set()
        with self._lock:
            try:
                self._loop.close([client.close for client in self._clients.values()])
            finally:
                for server in self._embedded.values():
                    server.stop()
                self._budget.close()

    def _pause(self, seconds: float) -> None:
        if self._closing.wait(seconds):
            raise CragError(STOPPED)

    def _endpoint(self, config: AnyModel) -> Endpoint:
        self._pause(0)
        if not (isinstance(config, ModelConfig) and config.is_embedded):
            self._budget.require_price(config)
            self._servers.inspect(config)
            return Endpoint.of(config)
        launch = (gguf_file(config.name), config.context_tokens, config.concurrency or 1)
        server = self._embedded.get(launch)
        if server is None or not server.is_running:
            server = self._embedded[launch] = EmbeddedServer(*launch, self._home / "logs" / "embedded.log")
        return Endpoint(config, server.url, server.key)
