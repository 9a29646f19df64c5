"""What to set aside for one endpoint's requests, given that it may not keep to their reply limit."""

from crag_assets.llm.budget import Budget, Spend
from crag_assets.llm.config import EmbeddingConfig, ModelConfig
from crag_assets.llm.prices import counted_price

_LONG_REPLY = 65_536
"""Tokens that a model may write, or think, where nothing stops it."""


class Meter:
    def __init__(self, budget: Budget, config: ModelConfig | EmbeddingConfig) -> None:
        self._budget, self._config = budget, config
        self._price = counted_price(config)
        self._replies = 0
        self._overrun = Spend()
        """The most that was billed for a request that passed its supposed worst."""

    def reserve(self, worst: Spend) -> Spend | None:
        """What was set aside; None if requests in flight must end first. Raises when a limit is reached.

        A request that joins others also holds room for a long reply, lest they all overrun at once. That
        room shrinks as replies show how the endpoint behaves.
        """
        held = self._expected(worst)
        if self._budget.in_flight:
            held = held.at_least(Spend.of(self._price, 0, _LONG_REPLY // (1 + self._replies)))
        if self._budget.reserve(held):
            self._budget.in_flight += 1
            return held
        if not self._budget.in_flight:
            raise self._budget.exceeded(held, self._config)
        return None

    def settle(self, held: Spend, worst: Spend, billed: Spend | None) -> None:
        """`billed` is None for a request that may have been billed, but got no reply that says for what."""
        if billed is None:
            billed = self._expected(worst)
        elif billed.requests:
            self._replies += 1
            if worst.at_least(billed) != worst:
                self._overrun = self._overrun.at_least(billed)
        self._budget.in_flight -= 1
        self._budget.settle(held, billed)

    def _expected(self, worst: Spend) -> Spend:
        return worst.at_least(Spend(1, 2 * self._overrun.tokens, 2 * self._overrun.usd))
