"""Runs many requests at once, slowing down when the endpoint throttles and stopping when it is down."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from typing import Any, Generic, TypeVar

from crag_assets.errors import CragError
from crag_assets.llm.budget import BudgetExceeded
from crag_assets.llm.faults import Fault

T = TypeVar("T")

_SPARE_WORKERS = 512
"""There are this many more workers than requests in flight, so that those waiting to retry delay no others."""
_GRACE_SECONDS = 3.0
_LONG_STREAK = 16


class CircuitBreaker:
    """Stops a run whose endpoint is down, by counting the requests that have failed since the last reply.

    When the count reaches `longest`, the breaker opens and no new request is sent. If none of the pending requests
    then gets a reply, the run stops.
    """

    def __init__(self, longest: int) -> None:
        self._longest = longest
        self._streak = self._pending = 0
        self._cause, self._has_had_reply = "", False
        self._decided = asyncio.Event()

    @property
    def is_open(self) -> bool:
        return self._streak >= self._longest

    def add(self, fault: Fault, is_new: bool) -> None:
        """Count a request's first fault. After any reply, a rejection is taken as that request's fault and not
        counted."""
        self._streak += is_new and not (self._has_had_reply and fault.kind == "rejected")
        self._cause = str(fault)

    def reset(self) -> None:
        self._streak, self._has_had_reply = 0, True
        self._decided.set()

    @contextmanager
    def pending(self) -> Iterator[None]:
        """Count a request as pending for the length of the block, which covers all of its tries."""
        self._pending += 1
        try:
            yield
        finally:
            self._pending -= 1
            if not self._pending:
                self._decided.set()

    async def wait(self, host: str) -> None:
        while self.is_open:
            if not self._pending:
                raise CragError(
                    f"{self._streak} requests in a row to {host} failed ({self._cause}), so the rest were "
                    "not sent. Every reply is kept; run again when the cause is gone."
                )
            self._decided.clear()
            await self._decided.wait()


class WorkerPool(Generic[T]):
    """Runs one call's jobs. After an error it sends nothing more, but waits for the requests already sent."""

    def __init__(self, jobs: Sequence[T], answered: int = 0) -> None:
        """`answered` is the number of the call's other requests, which the cache has answered."""
        self._jobs, self.done = list(jobs), 0
        # Neighbouring jobs tend to fail alike. Two from elsewhere go first, so that the breaker sees a fair sample.
        if len(jobs) > _LONG_STREAK:
            self._jobs[:0] = [self._jobs.pop(), self._jobs.pop(len(jobs) // 2)]
        # A second run sends only the requests that failed before. They may fail again without an outage, so the
        # breaker allows more failures the more were answered.
        self.breaker = CircuitBreaker(_LONG_STREAK + answered // 4)
        self._sending: set[asyncio.Task[Any] | None] = set()
        self._error: Exception | None = None

    async def run(self, do: Callable[[T, "WorkerPool[T]"], Awaitable[None]], concurrency: int) -> None:
        rest = iter(self._jobs)

        async def work() -> None:
            try:
                for job in rest:
                    await do(job, self)
                    self.done += 1
                    if self._error:
                        return
            except Exception as error:
                self._error = self._error or error
                raise

        workers = [asyncio.create_task(work()) for _ in self._jobs[: concurrency + _SPARE_WORKERS]]
        try:
            await asyncio.wait(workers, return_when=asyncio.FIRST_EXCEPTION)
            if paid_for := [worker for worker in workers if worker in self._sending]:
                for worker in set(workers) - self._sending:
                    worker.cancel()
                patience = None if isinstance(self._error, BudgetExceeded) else _GRACE_SECONDS
                await asyncio.wait(paid_for, timeout=patience)
        finally:
            for worker in workers:
                worker.cancel()
            await asyncio.gather(*workers, return_exceptions=True)
        self.check()

    def check(self) -> None:
        if self._error:
            raise self._error

    @contextmanager
    def sending(self) -> Iterator[None]:
        task = asyncio.current_task()
        self._sending.add(task)
        try:
            yield
        finally:
            self._sending.discard(task)


class ConcurrencyLimiter:
    """Limits the requests in flight. The limit halves when the endpoint throttles, and rises slowly as it answers."""

    def __init__(self, most: int) -> None:
        self.most = most
        self.limit = float(most)
        self._in_flight = 0
        self._queue: deque[asyncio.Future[None]] = deque()
        self._lowered_at = 0.0
        self._paused_until = 0.0

    @asynccontextmanager
    async def turn(self, again: bool) -> AsyncIterator[None]:
        """Wait for a free slot. A retry goes first, so that its result is known before many more requests are sent."""
        admitted = asyncio.get_running_loop().create_future()
        (self._queue.appendleft if again else self._queue.append)(admitted)
        self._admit()
        try:
            await admitted
            yield
        finally:
            if not admitted.cancelled():
                self._in_flight -= 1
                self._admit()

    def answered(self) -> None:
        self.limit = min(self.most, self.limit + 0.25)

    def throttled(self, sent_at: float, wait: float) -> None:
        now = time.monotonic()
        # A request that was sent before the last decrease says nothing about the present limit.
        if sent_at > self._lowered_at:
            self.limit, self._lowered_at = max(1.0, self.limit / 2), now
        self._paused_until = max(self._paused_until, now + wait)
        asyncio.get_running_loop().call_later(self._paused_until - now + 0.02, self._admit)

    def _admit(self) -> None:
        while self._queue and self._in_flight < int(self.limit) and time.monotonic() >= self._paused_until:
            turn = self._queue.popleft()
            if not turn.cancelled():
                self._in_flight += 1
                turn.set_result(None)
