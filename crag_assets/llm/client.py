"""Sends one request through the SDK, within the budget, and retries it after transient errors."""

import asyncio
import json
import random
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NamedTuple

import aiohttp
import httpx2
import openai

from crag_assets.errors import CragError
from crag_assets.llm.budget import Charge, Meter
from crag_assets.llm.cache import Cache
from crag_assets.llm.concurrency import ConcurrencyLimiter, WorkerPool
from crag_assets.llm.config import CONCURRENCY
from crag_assets.llm.endpoint import Endpoint
from crag_assets.llm.faults import Fault, response_fault
from crag_assets.llm.sdk import async_client, parse_body

_LONGEST_WAIT = 120.0
_TIMEOUTS = 3
"""Timeouts get fewer retries than other errors, since each takes minutes and may be billed."""
_FIRST_CONTACT_SECONDS = 1.0
_LARGEST_REPLY = 64 << 20


class Payload(NamedTuple):
    """A request's body and cost. It is built just before sending, to use all that is known of the endpoint by then."""

    body: dict[str, Any]
    worst: Charge
    """This is the most that the request should be able to cost."""
    bill: Callable[[dict[str, Any]], Charge]
    """This computes the actual cost from the reply."""


class Client:
    def __init__(self, endpoint: Endpoint, meter: Meter | None, cache: Cache) -> None:
        """`meter` is None for the embedded server, which costs nothing."""
        self.endpoint, self._config = endpoint, endpoint.config
        self.limiter = ConcurrencyLimiter(self._config.concurrency or (CONCURRENCY if meter else 1))
        self._timeout = self._config.timeout or (300 if meter else 3600)
        # The embedded server has no transient errors, and each try takes long.
        self._retries = self._config.retries if meter else min(self._config.retries, 1)
        self._meter, self._cache, self._key = meter, cache, endpoint.key()
        self._sdk = async_client(endpoint, self.limiter.most)
        self._reserving = asyncio.Lock()
        self._open: list[float] = []
        """These are the times at which the requests in flight were sent, oldest first."""
        self._reached = False

    async def post(
        self,
        path: str,
        expected: str,
        make_payload: Callable[[], Payload],
        pool: WorkerPool[Any],
        again: bool = False,
    ) -> tuple[dict[str, Any], float]:
        """Return the reply's body and its latency in seconds.

        Raise the last `Fault` if this request fails, and `CragError` if the run must stop. The body must have a
        list under the key `expected`. `again` marks a request that was already tried, which goes to the front of
        the queue.
        """
        tries = timeouts = 0
        began = 0.0
        with ExitStack() as stack:
            while True:
                if not tries:
                    await pool.breaker.wait(self.endpoint.host)
                try:
                    async with self.limiter.turn(again or tries > 0):
                        if not tries:
                            if pool.breaker.is_open:
                                continue
                            stack.enter_context(pool.breaker.pending())
                        payload, held = await self._reserve(make_payload, pool)
                        sent_at = time.monotonic()
                        began = began or sent_at
                        with pool.sending():
                            body = await self._try(path, expected, payload, held, sent_at)
                        pool.breaker.reset()
                        return body, time.monotonic() - sent_at
                except Fault as fault:
                    # The request that takes over this slot starts first. Otherwise, how many are sent before the
                    # breaker opens would depend on how many failures arrive in one pass of the event loop.
                    await asyncio.sleep(0)
                    pool.breaker.add(fault, is_new=not tries)
                    timeouts += fault.kind == "timeout"
                    spent = tries >= self._retries or timeouts >= _TIMEOUTS
                    # A server that holds earlier requests open is busy, not absent.
                    if fault.kind == "unreachable" and not (self._open and self._open[0] < sent_at):
                        long_tried = tries and time.monotonic() - began > _FIRST_CONTACT_SECONDS
                        if spent or (long_tried and not self._reached):
                            raise self._unreachable(fault) from None
                    if spent or not fault.is_transient:
                        raise
                    wait = backoff(fault, tries, self._config.retry_seconds)
                tries += 1
                pool.check()
                await asyncio.sleep(wait)

    async def close(self) -> None:
        await self._sdk.close()

    async def _reserve(
        self, make_payload: Callable[[], Payload], pool: WorkerPool[Any]
    ) -> tuple[Payload, Charge]:
        async with self._reserving:
            # Only one request is released in each pass of the event loop. Otherwise many would move through each step
            # in lockstep, and each would wait for the work of all the others.
            await asyncio.sleep(0)
            while True:
                pool.check()
                if self._cache.error:
                    raise self._cache.error
                payload = make_payload()
                if held := self._meter.reserve(payload.worst) if self._meter else payload.worst:
                    return payload, held
                await asyncio.sleep(0.005)

    async def _try(
        self, path: str, expected: str, payload: Payload, held: Charge, sent_at: float
    ) -> dict[str, Any]:
        billed: Charge | None = None
        self._open.append(sent_at)
        try:
            body = await self._exchange(path, expected, payload.body)
            billed = payload.bill(body)
            self.limiter.answered()
            return body
        except (Fault, CragError) as error:
            if not (isinstance(error, Fault) and error.billed):
                billed = Charge()
            if isinstance(error, Fault) and error.kind == "throttled":
                self.limiter.throttled(
                    sent_at, min(error.wait or 0, _LONGEST_WAIT) if self._config.retries else 0
                )
            raise
        finally:
            self._open.remove(sent_at)
            if self._meter:
                self._meter.settle(held, payload.worst, billed)

    async def _exchange(self, path: str, expected: str, body: dict[str, Any]) -> dict[str, Any]:
        try:
            async with asyncio.timeout(self._timeout):
                # The raw call avoids the SDK's typed models, which are slow and reject unusual replies.
                response = await self._sdk.post(
                    path, cast_to=httpx2.Response, content=json.dumps(body).encode(), stream=True
                )
                raw = await self._read(response)
        except openai.APIStatusError as error:
            response, raw = error.response, error.response.content
        except TimeoutError:
            raise Fault("timeout", f"no reply within {self._timeout:g} s", billed=True) from None
        except (openai.APIError, httpx2.HTTPError, aiohttp.ClientError) as error:
            raise _connection_fault(error) from None
        self._reached = True
        reply = parse_body(raw, self._key)
        if fault := response_fault(self.endpoint, response.status_code, reply, expected, response.headers):
            raise fault
        return reply

    async def _read(self, response: httpx2.Response) -> bytes:
        raw = bytearray()
        try:
            if not self._reached and response.headers.get("content-type", "").startswith("text/html"):
                raise Fault("unreachable", "it serves a web page, not an API")
            async for block in response.aiter_bytes():
                raw += block
                if len(raw) > _LARGEST_REPLY:
                    raise Fault("rejected", f"the reply is over {_LARGEST_REPLY >> 20} MB", billed=True)
        finally:
            await response.aclose()
        return bytes(raw)

    def _unreachable(self, fault: Fault) -> CragError:
        if self._meter is None:
            return CragError("The embedded model's server stopped, perhaps for lack of memory. Run again.")
        return CragError(
            f"Cannot reach {self.endpoint.url}: {fault}. Start the server, or check the network, any proxy "
            f"and {self.endpoint.section}.base_url."
        )


def backoff(fault: Fault, tries: int, first: float) -> float:
    """Return the wait before a retry: the endpoint's own up to a cap, or else an exponential one. Both have jitter."""
    if fault.wait is not None:
        return min(fault.wait * random.uniform(1, 1.25), _LONGEST_WAIT)
    # Most rate limits are counted by the minute, so a throttled request waits longer.
    factor = 5 if fault.kind == "throttled" else 1
    return min(first * factor * 2**tries, _LONGEST_WAIT / 2) * random.uniform(0.5, 1)


def _connection_fault(error: BaseException) -> Fault:
    """Classify a connection error by its cause, since the SDK's own classes do not say whether the request was
    sent.

    The error's text is left out, since it may quote the request's headers.
    """
    while error.__cause__ and not isinstance(error, aiohttp.ClientError):
        error = error.__cause__
    name = type(error).__name__
    if isinstance(error, aiohttp.ClientConnectorError):
        refused = isinstance(error.os_error, ConnectionRefusedError)
        return Fault("unreachable", "nothing listens there" if refused else error.os_error.strerror or name)
    if isinstance(error, aiohttp.ConnectionTimeoutError | aiohttp.ClientHttpProxyError | aiohttp.InvalidURL):
        return Fault("unreachable", name)
    return Fault("transient", f"the connection broke ({name})", billed=True)
