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
"""These systems never wait for an LLM, the network or a user's code."""
_QUICK_CHARS = 5000
_MOST_AT_ONCE = 64
"""This bounds memory, since each request in progress holds scores for the whole catalogue."""


class Answerer:
    def __init__(self, recommender: Recommender) -> None:
        self._recommender, self._batcher = recommender, Batcher()
        self._waiting: deque[Callable[[], None]] = deque()
        self._worker: asyncio.Task[None] | None = None

    async def answer(self, messages: Sequence[Message], n: int, user: str | None) -> Answer:
        """Answer in a batch on the event loop, unless the answer may take long.

        Handing an answer to a thread costs more than all the rest of HTTP. So a thread is used only for an LLM, a
        long conversation, or a user's memory, which may have to wait for its file.
        """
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
            # A request needs three rounds of the loop to get from its socket to this queue.
            for _ in range(3):
                await asyncio.sleep(0)
            if len(self._waiting) == count or count >= _MOST_AT_ONCE:
                return


def _settle(outcome: asyncio.Future[Answer], work: Callable[[], Answer]) -> None:
    try:
        outcome.set_result(work())
    except Exception as error:
        outcome.set_exception(error)
