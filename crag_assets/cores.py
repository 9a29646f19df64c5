"""How many of the processor's cores to use, and threads that share work among them."""

import os
import sys
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import lru_cache
from typing import Any, TypeVar

T = TypeVar("T")

_MOST_THREADS = 16
"""Each holds a batch in memory, and more would only wait for the interpreter."""


def usable_cores() -> int:
    """Physical cores, since matrix products gain nothing from a core's second thread. `OMP_NUM_THREADS` caps them."""
    import psutil

    cores = psutil.cpu_count(logical=False) or 1
    if hasattr(os, "sched_getaffinity"):
        cores = min(cores, len(os.sched_getaffinity(0)))
    allowed = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, int(allowed) or cores) if allowed.isdecimal() else cores


@contextmanager
def matrix_threads() -> Iterator[ThreadPoolExecutor]:
    """A thread for each core, while BLAS is kept from using threads of its own.

    BLAS's threads spin while they wait, which doubles the work on a busy machine, and their number changes how
    sums are rounded. These threads sleep, and each does whole products, so any number gives the same result.
    """
    with _blas_libraries(len(sys.modules)).limit(limits=1):
        pool = ThreadPoolExecutor(min(usable_cores(), _MOST_THREADS))
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)


@lru_cache(maxsize=1)
def _blas_libraries(modules: int) -> Any:
    """Finding them takes a millisecond, so it is repeated only when the number of imported `modules` changes."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def prefetch(items: Generator[T, None, None], depth: int) -> Generator[T, None, None]:
    """Make up to `depth` items in advance, in another thread. Errors arrive in their place in the stream."""
    with closing(items), ThreadPoolExecutor(1) as pool:
        pending = deque(pool.submit(next, items, None) for _ in range(depth))
        try:
            while (item := pending.popleft().result()) is not None:
                pending.append(pool.submit(next, items, None))
                yield item
        finally:
            pool.shutdown(cancel_futures=True)
