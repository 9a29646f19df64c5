"""An event loop in a thread of its own, on which synchronous code runs the LLM client."""

import asyncio
import concurrent.futures
import threading
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any

from crag_assets.errors import CragError

STOPPED = "The run was stopped while it waited for the model."


class LoopThread:
    """Callers block while it works, so it can be used from any thread, and inside a notebook's running loop."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="crag-llm", daemon=True)
        self._thread.start()

    def run(self, work: Coroutine[Any, Any, None], poll: Callable[[], None]) -> None:
        """Wait for the work, calling `poll` now and then. Ctrl-C cancels it."""
        if self._loop.is_closed():
            work.close()
            raise CragError(STOPPED)
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            while not (future.done() or self._loop.is_closed()):
                if not concurrent.futures.wait([future], 0.1).done:
                    poll()
            if future.cancelled() or not future.done():
                raise CragError(STOPPED)
            future.result()
        finally:
            if not self._loop.is_closed():
                future.cancel()

    def close(self, closers: Sequence[Callable[[], Awaitable[None]]]) -> None:
        async def wind_up() -> None:
            tasks = asyncio.all_tasks() - {asyncio.current_task()}
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            for close in closers:
                await close()
            await self._loop.shutdown_default_executor()

        asyncio.run_coroutine_threadsafe(wind_up(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
