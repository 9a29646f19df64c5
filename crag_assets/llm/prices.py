"""What tokens cost. List prices come from the data that ships with `genai-prices`; nothing is fetched."""

import re
from datetime import UTC, datetime
from functools import cache
from typing import Any, NamedTuple

from crag_assets.llm.config import AnyModel, ModelConfig
from crag_assets.llm.endpoint import OPENAI_URL, Endpoint

_PROPRIETARY = re.compile(
    r"(?:[\w-]+/)?((?:gpt-\d|o\d|claude-|gemini-|grok-|text-embedding-(?:3|ada))[\w.-]*)"
)
"""Models whose weights are not to be had, so that a server on this machine can only be a gateway to them."""


class Price(NamedTuple):
    """US dollars per million tokens."""

    read: float
    written: float
    cache_read: float | None = None
    cache_written: float | None = None
    """For the parts of a prompt that the provider takes from its cache, or puts there; by default `read`."""
    fee: float = 0.0
    """US dollars for each request."""
    tiers: tuple[tuple[int, "Price"], ...] = ()
    """The prices for prompts of more than so many tokens, longest first."""

    def cost(self, prompt_tokens: float, completion_tokens: float, batch: bool = False) -> float:
        """For tokens in total, at the base price."""
        return _in_dollars(prompt_tokens * self.read + completion_tokens * self.written, batch)

    def bill(
        self, read: int, written: int, batch: bool = False, cache_read: int = 0, cache_written: int = 0
    ) -> float:
        """For one request. `read` includes the tokens that came from the provider's cache or went there."""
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
"""Counts against the limit for a server on this machine that has no price, since it may be a gateway."""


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
    """What `limits.usd` goes by."""
    return price_of(config) or ASSUMED


def lacks_price(config: AnyModel) -> bool:
    """Whether it is a remote model whose spending could not be counted."""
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
    """Where the price changes with the time of day, the dearest."""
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
