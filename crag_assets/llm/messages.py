"""The types through which the methods use an LLM: requests, replies and the `Ask` that turns one into the other."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

Role = Literal["system", "user", "assistant"]
Status = Literal["ok", "failed", "refused"]
CHARS_A_TOKEN = 4
"""Estimates use this where no endpoint has counted the tokens."""


@dataclass(frozen=True, slots=True)
class Request:
    subject: str
    """This identifies the row that the request is about. It is not in the cache key, so equal prompts are paid once."""
    messages: tuple[tuple[Role, str], ...]
    max_tokens: int = 512
    grammar: str | None = None
    """This is the reply's format in GBNF. Only an embedded model is constrained by it, so parsers cannot rely on it."""
    odds: bool = False
    """The reply must come with its tokens' probabilities."""


class Token(NamedTuple):
    text: str
    likeliest: Mapping[str, float]
    """This maps the likeliest tokens at this position to their probabilities."""


@dataclass(frozen=True, slots=True)
class Reply:
    status: Status
    """A `failed` request, such as one in an outage, is tried again on the next run. A `refused` one is final."""
    text: str = ""
    """This is the answer without any reasoning. It is empty unless the status is `ok`."""
    error: str | None = None
    key: str = ""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cost_usd: float | None = None
    latency_ms: float = 0.0
    cached: bool = False
    tokens: Sequence[Token] = ()
    """These are given only for a request with `odds`."""


Progress = Callable[[int], None]
"""This callback is told how many more requests have been answered."""


@dataclass(frozen=True)
class Ask:
    """A stage's interface to one model. Use `dataclasses.replace` to override one of its functions."""

    name: str
    send: Callable[[Sequence[Request]], list[Reply]]
    """This returns one reply for each request, in order. It raises `CragError` only when the whole run must stop."""
    recall: Callable[[Sequence[Request]], Sequence[Reply | None]] = lambda requests: [None] * len(requests)
    """This returns each request's cached reply, or None, and sends nothing."""
    remember: Callable[[Request, str], None] = lambda request, text: None
    """This caches one row's part of a packed reply, for `recall` to find."""
    count: Callable[[Sequence[Any]], None] = lambda outcomes: None
    """This is given each row's `Outcome`, so that the stage can count its failures."""

    def __call__(self, requests: Sequence[Request]) -> list[Reply]:
        return self.send(requests)
