"""Lets requests that are answered at the same time share their calls of the linker and the retriever.

Most of the cost of such a call is the same for one row as for many. Each request runs as ordinary code in a
greenlet, which pauses at `batched` until the others have come as far.
"""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any, TypeVar

from greenlet import getcurrent, greenlet

Results = TypeVar("Results")


class _Job(greenlet):
    pass


def batched(function: Callable[[Any, Any], Results], model: Any, rows: Sequence[Any]) -> Results:
    """`function(model, rows)`, which must give one result a row, whatever the other rows are."""
    job = getcurrent()
    results = job.parent.switch(function, model, rows) if isinstance(job, _Job) and job.parent else None
    return function(model, rows) if results is None else results


class Batcher:
    """Runs jobs by turns, all in one thread. A job keeps its own result, and catches its own errors."""

    def __init__(self) -> None:
        self._calls: dict[tuple[Callable[..., Any], int], tuple[Any, dict[_Job, Sequence[Any]]]] = {}
        """For each function and model that is waited for: the model, and each paused job's rows."""

    def __len__(self) -> int:
        return sum(len(jobs) for _, jobs in self._calls.values())

    def start(self, work: Callable[[], None]) -> None:
        self._run(_Job(work))

    def step(self) -> None:
        """Make the call that has waited longest, and run each of its jobs up to the next."""
        if not self._calls:
            return
        key = next(iter(self._calls))
        function, (model, jobs) = key[0], self._calls.pop(key)
        try:
            results = function(model, [row for rows in jobs.values() for row in rows])
        except Exception:
            # Each job then makes the call alone, so that the error reaches only the one that causes it.
            results = None
        for job, ends in zip(jobs, pairwise(accumulate(map(len, jobs.values()), initial=0)), strict=True):
            self._run(job, None if results is None else results[slice(*ends)])

    def _run(self, job: _Job, *results: Any) -> None:
        if call := job.switch(*results):
            function, model, rows = call
            self._calls.setdefault((function, id(model)), (model, {}))[1][job] = rows
