"""Finding the requests that a stage would send, without sending them."""

from collections.abc import Sequence
from contextlib import suppress

from crag_assets.llm.messages import Ask, Reply, Request
from crag_assets.pipeline.runner import Runner
from crag_assets.pipeline.stage import Stage


class _WouldSend(Exception):
    pass


def dry_run(stage: Stage, runner: Runner, use_cache: bool) -> tuple[list[Request], int]:
    """Run a stage up to the first requests that it would send. Give those, and how many the cache answered."""
    ask, cached, unsent = runner.session.ask(stage.models[0]), 0, list[Request]()

    def send(requests: Sequence[Request]) -> list[Reply]:
        nonlocal cached
        replies = ask.recall(requests) if use_cache else [None] * len(requests)
        known = [reply for reply in replies if reply]
        cached += len(known)
        unsent.extend(each for each, reply in zip(requests, replies, strict=True) if not reply)
        if unsent:
            raise _WouldSend
        return known

    with suppress(_WouldSend):
        stage.compute(**runner.arguments(stage, lambda model: Ask(ask.name, send, ask.recall)))
    return unsent, cached
