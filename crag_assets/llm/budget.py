"""Keeps a run within its spending limits, by reserving each request's worst-case cost before it is sent.

The worst case is one token for each byte of the prompt, plus the reply's token limit. Some servers ignore that
limit. So at first, only as many requests are in flight as the budget could pay very long replies for. Once a reply
has exceeded its worst case, twice its cost is reserved for each request. A spending limit can still be exceeded by
replies that cost far more than any earlier one, or by a batch whose server ignores the token limit.
"""

import math
import sqlite3
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from crag_assets.errors import CragError
from crag_assets.llm.config import AnyModel, LimitsConfig
from crag_assets.llm.prices import Price, counted_price, lacks_price, price_of, price_settings
from crag_assets.store.sqlite import SqliteFile

_TOKENS_AROUND_A_TEXT = 16
_DRAWN_AT_ONCE = 64
"""To spare writes to the ledger, a process draws this many requests' cost at once, if that is within 1% of each
limit."""
_LONG_REPLY = 65_536
"""A model may write about this many tokens, including its reasoning, if the server ignores the token limit."""
_SCHEMA = "CREATE TABLE IF NOT EXISTS spent AS SELECT 0 AS requests, 0 AS tokens, 0.0 AS usd"
_ADD = "UPDATE spent SET requests = requests + :requests, tokens = tokens + :tokens, usd = usd + :usd"


class BudgetExceeded(CragError):
    """A limit stopped the run. Every reply so far is stored."""


class Charge(NamedTuple):
    requests: int = 0
    tokens: int = 0
    usd: float = 0.0

    @classmethod
    def of(cls, price: Price, read: int, written: int, batch: bool = False) -> "Charge":
        return cls(1, read + written, price.bill(read, written, batch))

    def at_least(self, other: "Charge") -> "Charge":
        return Charge(
            max(self.requests, other.requests), max(self.tokens, other.tokens), max(self.usd, other.usd)
        )

    def plus(self, other: "Charge", times: int = 1) -> "Charge":
        return Charge(
            self.requests + times * other.requests,
            self.tokens + times * other.tokens,
            self.usd + times * other.usd,
        )


def most_tokens(texts: Iterable[str]) -> int:
    """Return an upper bound on the texts' tokens. No tokenizer makes more than one token of a byte."""
    return sum(len(text.encode(errors="replace")) + _TOKENS_AROUND_A_TEXT for text in texts)


class Budget:
    """Counts spending in a `ledger` file, which processes can share. What a killed process reserved stays spent."""

    def __init__(self, limits: LimitsConfig, ledger: Path | None) -> None:
        self._caps = {name: math.inf if cap is None else cap for name, cap in limits}
        # A ledger serves one run, so it must survive a killed process but need not survive a power cut.
        self._ledger = SqliteFile(
            ledger, _SCHEMA, 1, "PRAGMA synchronous = OFF; PRAGMA journal_mode = PERSIST"
        )
        self._lock = self._ledger.lock
        self._drawn = Charge()
        """The ledger counts this as spent, but this process can still use it for its next requests."""
        self.in_flight = 0
        """This counts the process's open requests, each of which will release what it reserved and did not use."""

    def reserve(self, worst: Charge) -> bool:
        """Reserve the amount if it fits, and return whether it did.

        While this process has requests in flight, it can wait for them, so it leaves the same amount again in the
        ledger. Otherwise another process with none in flight would find the ledger empty, and stop the run.
        """
        spare = worst if self.in_flight else Charge()
        with self._lock:
            if min(self._drawn.plus(worst, -1)) < 0:
                self.give_back()
                ample = Charge().plus(worst, _DRAWN_AT_ONCE)
                modest = all(100 * amount <= self._caps[name] for name, amount in ample._asdict().items())
                if not ((modest and self._draw(ample, spare)) or self._draw(worst, spare)):
                    return False
            self._drawn = self._drawn.plus(worst, -1)
            return True

    def settle(self, reserved: Charge, billed: Charge) -> None:
        """Replace a reservation by the amount that was billed."""
        with self._lock:
            self._drawn = self._drawn.plus(reserved).plus(billed, -1)

    def give_back(self) -> None:
        """Bring the ledger up to date, so that other processes can use what this one did not."""
        with self._lock:
            if any(self._drawn):
                self._execute(_ADD, Charge().plus(self._drawn, -1)._asdict())
                self._drawn = Charge()

    def require_price(self, config: AnyModel) -> None:
        if self._caps["usd"] < math.inf and lacks_price(config):
            raise CragError(
                f"The price of '{config.label}' at this endpoint is not known, so limits.usd could not be "
                f"kept. Give it per million tokens, as 0 for your own server: {price_settings(config)}"
            )

    def exceeded(self, worst: Charge, config: AnyModel) -> BudgetExceeded:
        """Return the error for a request that does not fit within the limits."""
        with self._lock:
            spent = Charge(*self._execute("SELECT requests, tokens, usd FROM spent", {}).fetchone())
        wanted = spent.plus(worst)._asdict()
        name, cap = min(self._caps.items(), key=lambda limit: limit[1] - wanted[limit[0]])
        message = (
            f"Stopped at the limit of {cap:,.10g} {name}, after {spent.requests:,} requests, "
            f"{spent.tokens:,} tokens and ${abs(spent.usd):.2f}. Every reply is kept. Run again to go on with "
            f"a fresh allowance, or raise it: --set limits.{name}={math.ceil(max(cap, wanted[name]) * 10)}"
        )
        if name == "usd" and price_of(config) is None:
            message += f" (a high price was assumed; give it, as 0 if it is free: {price_settings(config)})"
        return BudgetExceeded(message)

    def close(self) -> None:
        self._ledger.close()

    def _draw(self, amount: Charge, spare: Charge) -> bool:
        fits = " AND ".join(f"{name} + :{name} <= :most_{name}" for name in Charge._fields)
        caps = {f"most_{name}": cap - getattr(spare, name) for name, cap in self._caps.items()}
        if not self._execute(f"{_ADD} WHERE {fits}", amount._asdict() | caps).rowcount:
            return False
        self._drawn = amount
        return True

    def _execute(self, statement: str, values: dict[str, float]) -> sqlite3.Cursor:
        with self._ledger.open() as db:
            return db.execute(statement, values)


class Meter:
    """Reserves budget for one endpoint's requests, allowing for an endpoint that ignores their token limit."""

    def __init__(self, budget: Budget, config: AnyModel) -> None:
        self._budget, self._config = budget, config
        self._price = counted_price(config)
        self._replies = 0
        self._overrun = Charge()
        """This is the highest bill of any request that cost more than its supposed worst case."""

    def reserve(self, worst: Charge) -> Charge | None:
        """Return the reserved amount, or None if the caller must wait for requests in flight. Raise at a limit.

        If others are in flight, the request also reserves for a long reply, in case they all exceed their limits at
        once. That margin shrinks as replies show how the endpoint behaves.
        """
        held = self._expected(worst)
        if self._budget.in_flight:
            held = held.at_least(Charge.of(self._price, 0, _LONG_REPLY // (1 + self._replies)))
        if self._budget.reserve(held):
            self._budget.in_flight += 1
            return held
        if not self._budget.in_flight:
            raise self._budget.exceeded(held, self._config)
        return None

    def settle(self, held: Charge, worst: Charge, billed: Charge | None) -> None:
        """`billed` is None for a request that may have been billed, but got no reply that gives the amount."""
        if billed is None:
            billed = self._expected(worst)
        elif billed.requests:
            self._replies += 1
            if worst.at_least(billed) != worst:
                self._overrun = self._overrun.at_least(billed)
        self._budget.in_flight -= 1
        self._budget.settle(held, billed)

    def _expected(self, worst: Charge) -> Charge:
        return worst.at_least(Charge(1, 2 * self._overrun.tokens, 2 * self._overrun.usd))
