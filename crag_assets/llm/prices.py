"""Finds what a model's tokens cost. List prices come from the data in `genai-prices`, so nothing is fetched."""

import re
from datetime import UTC, datetime
from functools import cache
from typing import Any, NamedTuple

from crag_assets.llm.config import AnyModel, ModelConfig
from crag_assets.llm.endpoint import OPENAI_URL, Endpoint

_PROPRIETARY = re.compile(
    r"(?:[\w-]+/)?((?:gpt-\d|o\d|claude-|gemini-|grok-|text-embedding-(?:3|ada))[\w.-]*)"
)
"""These models have no public weights, so a local server with such a name must be a gateway to their provider."""


class Price(NamedTuple):
    """A model's prices, in US dollars per million tokens."""

    read: float
    written: float
    cache_read: float | None = None
    cache_written: float | None = None
    """These two apply to prompt tokens that the provider reads from or writes to its cache. They default to `read`."""
    fee: float = 0.0
    """This is charged for each request, in US dollars."""
    tiers: tuple[tuple[int, "Price"], ...] = ()
    """Each tier is a number of tokens and the price for longer prompts, with the highest number first."""

    def cost(self, prompt_tokens: float, completion_tokens: float, batch: bool = False) -> float:
        """Return the cost of this many tokens at the base price, without tiers or fees."""
        return _in_dollars(prompt_tokens * self.read + completion_tokens * self.written, batch)

    def bill(
        self, read: int, written: int, batch: bool = False, cache_read: int = 0, cache_written: int = 0
    ) -> float:
        """Return the cost of one request. `read` includes the tokens read from and written to the provider's cache."""
        price = next((price for start, price in self.tiers if read > start), self) if self.tiers else self
        usd = price.cost(read, written, batch) + price.fee
        for tokens, rate in ((cache_read, price.cache_read), (cache_written, price.cache_written)):
            if tokens and rate is not None:
                usd += _in_dollars(tokens * (rate - price.read), batch)
        return usd


def _in_dollars(millionths: float, batch: bool) -> float:
    """The Batch API charges half the price."""
    return millionths / (2e6 if batch else 1e6)


ASSUMED = Price(5.0, 25.0)
"""A local server with no known price may be a gateway, so it counts against the limit at this high price."""


def price_of(config: AnyModel) -> Price | None:
    if config.is_embedded:
        return Price(0, 0)
    if config.input_price is not None:
        return Price(config.input_price, getattr(config, "output_price", 0))
    endpoint, tier = Endpoint.of(config), str(getattr(config, "extra_body", {}).get("service_tier", ""))
    if not endpoint.is_loopback:
        return _list_price(config.name, OPENAI_URL if endpoint.is_openai else endpoint.url, tier)
    proprietary = _PROPRIETARY.fullmatch(config.name)
    return _list_price(proprietary[1], None, tier) if proprietary else None


def counted_price(config: AnyModel) -> Price:
    """Return the price at which the model counts against `limits.usd`."""
    return price_of(config) or ASSUMED


def lacks_price(config: AnyModel) -> bool:
    """Check whether this is a remote model with no known price, whose spending therefore cannot be limited."""
    return price_of(config) is None and not Endpoint.of(config).is_loopback


def price_settings(config: AnyModel) -> str:
    if isinstance(config, ModelConfig):
        return (
            "--set model.input_price=USD --set model.output_price=USD (for a second model, put extractor or "
            "stage_models.STAGE in place of model; in a sweep, give it a table with its base_url and prices)"
        )
    return "--set embedding.input_price=USD"


@cache
def _list_price(name: str, url: str | None, service_tier: str) -> Price | None:
    """Look up the provider's list price. If it changes with the time of day, take the highest."""
    from genai_prices import Usage, calc_price

    try:
        hourly = [
            calc_price(
                Usage(input_tokens=1000, output_tokens=1000),
                name,
                provider_api_url=url,
                genai_request_timestamp=datetime.now(UTC).replace(hour=hour),
                price_context={"service_tier": service_tier} if service_tier else None,
            )
            for hour in range(24)
        ]
    except LookupError:
        return None
    listed = max(hourly, key=lambda each: each.total_price).model_price
    rates = (listed.input_mtok, listed.output_mtok, listed.cache_read_mtok, listed.cache_write_mtok)
    if listed.input_mtok is None and not name.endswith(":free"):
        return None

    def above(tokens: int) -> Price:
        read, written, cache_read, cache_written = (_rate(rate, tokens) for rate in rates)
        fee = (_rate(listed.requests_kcount, tokens) or 0) / 1000
        return Price(read or 0, written or 0, cache_read, cache_written, fee)

    starts = sorted({tier.start for rate in rates for tier in getattr(rate, "tiers", ())}, reverse=True)
    return above(0)._replace(tiers=tuple((start, above(start)) for start in starts))


def _rate(rate: Any, tokens: int) -> float | None:
    if hasattr(rate, "tiers"):
        rate = next((tier.price for tier in reversed(rate.tiers) if tier.start <= tokens), rate.base)
    return None if rate is None else float(rate)
