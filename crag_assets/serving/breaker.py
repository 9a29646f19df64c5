"""A circuit breaker, so that requests do not each wait for an LLM that is down."""

from __future__ import annotations

import threading
from time import monotonic

from crag_assets.errors import CragError

TIMEOUT = 30.0
"""Seconds that a person waits for one reply from an endpoint, unless `model.timeout` is set."""
FIRST_REST, LONGEST_REST = 5.0, 300.0


class Unusable(CragError):
    """The LLM answered, but not with anything of use for this dialogue."""


class Breaker:
    """After a fault, the LLM is left alone for a while. Then one request tries it, and a failure doubles the rest."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._fault, self._rest, self._until = "", 0.0, 0.0

    def __enter__(self) -> None:
        with self._lock:
            if monotonic() < self._until:
                raise CragError(self._fault)
            if self._rest:
                self._rest, self._until = min(2 * self._rest, LONGEST_REST), monotonic() + TIMEOUT

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        with self._lock:
            if isinstance(error, CragError) and not isinstance(error, Unusable):
                self._rest = self._rest or FIRST_REST
                self._fault, self._until = str(error), monotonic() + self._rest
            else:
                self._rest = self._until = 0.0
