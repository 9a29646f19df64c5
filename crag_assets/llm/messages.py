"""What the methods know of an LLM: requests go in, replies come out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

Role = Literal["system", "user", "assistant"]
Status = Literal["ok", "failed", "refused"]
CHARS_A_TOKEN = 4
"""For estimates, where no endpoint has counted the tokens."""


@dataclass(frozen=True, slots=True)
class Request:
    subject: str
    """The row that it is about. Not part of the cache key, so equal prompts are paid for once."""
    messages: tuple[tuple[Role, str], ...]
    max_tokens: int = 512
    grammar: str | None = None
    """The reply's form in GBNF. Only the embedded model is held to it, so parsers cannot rely on it."""
    odds: bool = False
    """Whether the reply must come with its tokens' probabilities."""


class Token(NamedTuple):
    text: str
    likeliest: Mapping[str, float]
    """The tokens that the model was most likely to write in its place, with their probabilities."""


@dataclass(frozen=True, slots=True)
class Reply:
    status: Status
    """`failed` (an outage, a cut-off or empty reply) is tried again on the next run; `refused` is final."""
    text: str = ""
    """Without any reasoning. Empty unless the status is `ok`."""
    error: str | None = None
    key: str = ""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cost_usd: float | None = None
    latency_ms: float = 0.0
    cached: bool = False
    tokens: Sequence[Token] = ()
    """Only for a request with `odds`."""


Progress = Callable[[int], None]
"""Told how many more requests have been answered."""


@dataclass(frozen=True)
class Ask:
    """One model, as a stage sees it. To change one thing that it does, use `dataclasses.replace`."""

    name: str
    send: Callable[[Sequence[Request]], list[Reply]]
    """One reply a request, in order. Raises `CragError` only when the whole run must stop."""
    recall: Callable[[Sequence[Request]], Sequence[Reply | None]] = lambda requests: [None] * len(requests)
    """The stored reply to each request, where there is one. Sends nothing."""
    remember: Callable[[Request, str], None] = lambda request, text: None
    """Store one row's part of a packed reply, at no cost, for `recall` to find."""
    count: Callable[[Sequence[Any]], None] = lambda outcomes: None
    """Told how each row ended."""

    def __call__(self, requests: Sequence[Request]) -> list[Reply]:
        return self.send(requests)
