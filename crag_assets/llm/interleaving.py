"""Runs many calls of a user's synchronous function together, so that their LLM requests are sent concurrently.

Each call runs in a greenlet, which is suspended while it waits for replies. Threads would not scale to thousands.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from greenlet import getcurrent, greenlet

from crag_assets.errors import CragError
from crag_assets.llm.messages import Ask, Request
from crag_assets.llm.usable import Outcome, UnusableReply

MAX_ASKS = 1000
"""One call may ask this many times. A loop that waits for a better reply would get the cached one for ever."""


def wait_for_replies(turn_id: str, prompt: str | Iterable[str], max_tokens: int = 512) -> str | list[str]:
    """This is the `ask` that a user's function gets. It returns one reply for a text, or a list of them for a list."""
    prompts = [prompt] if isinstance(prompt, str) else list(prompt)
    if not all(isinstance(each, str) for each in prompts):
        raise TypeError("ask takes a text or a list of texts")
    if (runner := getcurrent().parent) is None:
        raise RuntimeError("ask cannot be called from another thread; give it a list of prompts instead")
    replies = runner.switch([Request(turn_id, (("user", each),), max_tokens) for each in prompts])
    return replies[0] if isinstance(prompt, str) else replies


def run_interleaved(calls: Mapping[str, Callable[[], Any]], ask: Ask | None) -> dict[str, Outcome[Any]]:
    """Run each call until it waits for replies, send all the waiting requests, and repeat until every call ends."""
    outcomes = {turn_id: Outcome[Any](turn_id, [None]) for turn_id in calls}
    running = {turn_id: greenlet(call) for turn_id, call in calls.items()}
    given: dict[str, tuple[list[str], ...]] = dict.fromkeys(calls, ())
    for _ in range(MAX_ASKS):
        waiting: dict[str, list[Request]] = {}
        for turn_id, arguments in given.items():
            try:
                result = running[turn_id].switch(*arguments)
            except UnusableReply as fault:
                outcomes[turn_id].status, outcomes[turn_id].cause = "failed", str(fault) or "the step gave up"
            else:
                if running[turn_id].dead:
                    outcomes[turn_id].answers = [result]
                else:
                    waiting[turn_id] = result
        if not (waiting and ask):
            if ask:
                ask.count([*outcomes.values()])
            return outcomes
        replies, given = iter(ask([each for requests in waiting.values() for each in requests])), {}
        for turn_id, requests in waiting.items():
            own = [next(replies) for _ in requests]
            if lost := next((reply for reply in own if reply.status != "ok"), None):
                outcomes[turn_id].status, outcomes[turn_id].cause = lost.status, lost.error
            else:
                given[turn_id] = ([reply.text for reply in own],)
    raise CragError(
        f"A step has asked {MAX_ASKS:,} times about turn {next(iter(waiting))}. Does it loop for ever?"
    )
