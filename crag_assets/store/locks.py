"""Locks between the processes that share a home. The system frees them when a process dies."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from crag_assets.store.home import Home

GC = "gc"
"""Held by `crag gc`, and for a moment by each run that starts."""


def lock(home: Home, name: str) -> BaseFileLock:
    home.locks.mkdir(parents=True, exist_ok=True)
    return FileLock(home.locks / f"{name}.lock", thread_local=False)


def is_held(path: Path) -> bool:
    if not path.exists():
        return False
    try:
        with FileLock(path, timeout=0.1):  # another process may be asking the same
            return False
    except Timeout:
        return True


@contextmanager
def at_work(home: Home, experiment: str, run_id: str) -> Iterator[None]:
    """Show other processes that this one is alive, and uses the store."""
    sign = lock(home, f"run.{experiment}.{run_id}.{uuid.uuid4().hex[:8]}")
    with lock(home, GC):
        sign.acquire()
    try:
        yield
    finally:
        sign.release()
        with suppress(OSError):  # Windows removes no file that another process is looking at; `crag gc` will
            Path(sign.lock_file).unlink()


def runs_at_work(home: Home) -> dict[str, str]:
    """The experiment of each run that is alive, by the run's id."""
    signs = (path.name.split(".") for path in home.locks.glob("run.*.lock") if is_held(path))
    return {run_id: experiment for _, experiment, run_id, *_ in signs}
