"""Where a request's answer is computed: on the event loop, together with the others that wait, or in a thread."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial

from starlette.concurrency import run_in_threadpool

from crag_assets.serving.answer import Answer
from crag_assets.serving.batching import Batcher
from crag_assets.serving.recommender import Recommender
from crag_assets.serving.web.bodies import Message

_QUICK_SYSTEMS = ("ranker", "ease", "popularity")
"""These wait for no model, no network and no code of a user's."""
_QUICK_CHARS = 5000
_MOST_AT_ONCE = 64
"""Each holds some rows of scores for the whole catalogue."""


class Answerer:
    def __init__(self, recommender: Recommender) -> None:
        self._recommender, self._batcher = recommender, Batcher()
        self._waiting: deque[Callable[[], None]] = deque()
        self._worker: asyncio.Task[None] | None = None

    async def answer(self, messages: Sequence[Message], n: int, user: str | None) -> Answer:
        """Handing an answer to a thread costs more than all the rest of HTTP. So only one that may take long gets
        a thread, such as an LLM's, or one with a user's memory, which may have to wait for its file."""
        # An assistant's message with no text only calls a tool.
        said = [
            {"role": each.role, "content": each.text} for each in messages if each.text or each.role == "user"
        ]
        recommender = self._recommender
        work = partial(recommender.recommend, said, n, user=user)
        is_quick = user is None and not recommender.model and recommender.system in _QUICK_SYSTEMS
        if not is_quick or sum(len(each["content"]) for each in said) > _QUICK_CHARS:
            return await run_in_threadpool(work)
        outcome: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self._waiting.append(partial(_settle, outcome, work))
        if not self._worker or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return await asyncio.shield(outcome)

    async def _work(self) -> None:
        while self._waiting or self._batcher:
            await self._gather()
            for _ in range(min(len(self._waiting), _MOST_AT_ONCE - len(self._batcher))):
                self._batcher.start(self._waiting.popleft())
            self._batcher.turn()

    async def _gather(self) -> None:
        """Let the loop send the answers that are ready and read the requests that have come. No timer is waited for."""
        while True:
            count = len(self._waiting)
            for _ in range(3):  # from a socket to this queue
                await asyncio.sleep(0)
            if len(self._waiting) == count or count >= _MOST_AT_ONCE:
                return


def _settle(outcome: asyncio.Future[Answer], work: Callable[[], Answer]) -> None:
    try:
        outcome.set_result(work())
    except Exception as error:
        outcome.set_exception(error)
