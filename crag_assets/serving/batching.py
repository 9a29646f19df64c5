"""Lets requests that are answered at the same time share their calls of the linker and the models.

Most of the cost of such a call is the same for one row as for many. Each request runs as ordinary code in a
greenlet, which pauses at `batched` until the others have come as far.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from enum import Enum
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, TypeVar

from greenlet import getcurrent, greenlet

Results = TypeVar("Results")
Call = Enum("Call", ["FIND", "LINK", "ATTITUDES", "SCORE", "BECAUSE_OF_DISLIKE", "BECAUSE_OF_LIKE"])
"""In the order in which a request makes them. All jobs of one batcher must give a call the same function."""


class _Job(greenlet):
    pass


class _Asked(NamedTuple):
    call: Call
    function: Callable[[Any], Any]
    rows: Sequence[Any]


def batched(call: Call, function: Callable[[Any], Results], rows: Sequence[Any]) -> Results:
    """`function(rows)`, which must give one result a row, whatever the other rows are."""
    job, asked = getcurrent(), _Asked(call, function, rows)
    results = job.parent.switch(asked) if isinstance(job, _Job) and job.parent else None
    return function(rows) if results is None else results


class Batcher:
    """Runs one recommender's jobs by turns, all in one thread. Each job must store its own result or error."""

    def __init__(self) -> None:
        self._paused: dict[Call, dict[_Job, _Asked]] = defaultdict(dict)

    def __len__(self) -> int:
        return sum(map(len, self._paused.values()))

    def start(self, work: Callable[[], None]) -> None:
        self._run(_Job(work))

    def turn(self) -> None:
        """Make each call once. That answers most requests; a long conversation goes on in the next turn."""
        for call in Call:
            if jobs := self._paused.pop(call, None):
                for job, results in zip(jobs, _together([*jobs.values()]), strict=True):
                    self._run(job, results)

    def _run(self, job: _Job, *results: Any) -> None:
        if asked := job.switch(*results):
            self._paused[asked.call][job] = asked


def _together(asked: Sequence[_Asked]) -> list[Any]:
    try:
        results = asked[0].function([row for each in asked for row in each.rows])
    except Exception:
        # Each job then makes the call alone, so that the error reaches only the one that causes it.
        return [None] * len(asked)
    ends = accumulate((len(each.rows) for each in asked), initial=0)
    return [results[start:end] for start, end in pairwise(ends)]
