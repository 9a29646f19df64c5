"""`Memory` for programs that use asyncio."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from crag_assets.memory.memory import Memory

P = ParamSpec("P")
R = TypeVar("R")


def _in_thread(
    method: Callable[Concatenate[Memory, P], R],
) -> Callable[Concatenate[AsyncMemory, P], Coroutine[Any, Any, R]]:
    @wraps(method)
    async def call(self: AsyncMemory, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return await asyncio.to_thread(method, self.sync, *args, **kwargs)

    return call


class AsyncMemory:
    """`Memory`'s arguments and methods. Each call runs in a thread, and ends its work even if it is cancelled."""

    @wraps(Memory.__init__)  # type: ignore[misc]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.sync = Memory(*args, **kwargs)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    add: Callable[..., Coroutine[Any, Any, Any]] = _in_thread(Memory.add)
    add_many = _in_thread(Memory.add_many)
    search = _in_thread(Memory.search)
    memories = _in_thread(Memory.memories)
    get = _in_thread(Memory.get)
    update = _in_thread(Memory.update)
    history = _in_thread(Memory.history)
    forget = _in_thread(Memory.forget)
    forget_user = _in_thread(Memory.forget_user)
    close = _in_thread(Memory.close)
