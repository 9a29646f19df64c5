"""Reads how many tokens a request was billed for, in each of the forms that providers report."""

import math
import re
from typing import Any, NamedTuple

from crag_assets.llm.bodies import as_object
from crag_assets.llm.messages import CHARS_A_TOKEN
from crag_assets.llm.prices import Price

_MOST_CHARS_A_TOKEN = 8
"""If a token count implies more characters a token than this, it cannot include the text in question."""
_THINKING = re.compile(r"(reasoning|thinking|thoughts?)_?token", re.IGNORECASE)


class Usage(NamedTuple):
    read: int = 0
    written: int = 0
    """This includes the reasoning tokens."""
    cache_read: int = 0
    cache_written: int = 0
    usd: float = 0.0
    """This is the cost that a gateway reports, if any."""
    thinking: int = 0

    def plus(self, other: "Usage") -> "Usage":
        return Usage(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))  # type: ignore[arg-type]

    def cost(self, price: Price, batch: bool) -> float:
        return max(self.usd, price.bill(self.read, self.written, batch, self.cache_read, self.cache_written))


def read_usage(body: dict[str, Any], answer: str = "", thought: str = "") -> Usage:
    """Return the reply's token counts, with 0 for any that it lacks.

    Providers count reasoning within the completion's tokens, beside them, only in the total, or not at all. The
    lengths of the `answer` and the `thought` show which applies.
    """
    usage = as_object(body.get("usage"))
    of_prompt = as_object(usage.get("prompt_tokens_details"))
    of_reply = as_object(usage.get("completion_tokens_details") or usage.get("output_tokens_details"))
    read = _count(usage, "prompt_tokens", "input_tokens")
    written = completion = _count(usage, "completion_tokens", "output_tokens")
    thinking = max(_count(counts, *filter(_THINKING.search, counts)) for counts in (usage, of_reply))
    if thinking and completion - thinking < len(answer) // _MOST_CHARS_A_TOKEN:
        written += thinking
    written = max(written, _count(usage, "total_tokens") - read)
    if written and not thinking and written < len(thought) // _MOST_CHARS_A_TOKEN:
        written += len(thought.encode(errors="replace")) // (CHARS_A_TOKEN - 1)
    cache_read = min(read, _count(of_prompt, "cached_tokens") or _count(usage, "prompt_cache_hit_tokens"))
    cache_written = min(
        read - cache_read,
        _count(of_prompt, "cache_write_tokens") or _count(usage, "cache_creation_input_tokens"),
    )
    cost = usage.get("cost")
    usd = cost if isinstance(cost, int | float) and 0 < cost < math.inf else 0.0
    beyond = written - completion if read and "completion_tokens" in usage else 0
    return Usage(read, written, cache_read, cache_written, usd, thinking or beyond)


def _count(counts: dict[str, Any], *names: str) -> int:
    for name in names:
        count = counts.get(name)
        if isinstance(count, str) and count.isdecimal():  # JSON made from protobuf quotes its 64-bit integers
            count = float(count)
        if isinstance(count, int | float) and 1 <= count < 1e12:
            return int(count)
    return 0
