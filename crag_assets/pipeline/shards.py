"""One worker's part of an LLM stage: it sends its shard of the requests, and the stage finds them in the cache."""

from collections.abc import Sequence
from contextlib import suppress

from crag_assets.llm.cache import cache_key
from crag_assets.llm.config import ModelConfig
from crag_assets.llm.messages import Ask, Reply, Request
from crag_assets.pipeline.runner import Runner
from crag_assets.pipeline.stage import Stage
from crag_assets.store.locks import lock


def can_shard(stage: Stage) -> bool:
    """A provider spreads a batch by itself, and every shard would embed the same texts."""
    return bool(stage.models) and not stage.embeds and not any(model.batch for model in stage.models)


def send_shard(stage: Stage, runner: Runner, index: int, shards: int) -> int:
    """Say how many replies it stored. Requests that depend on the first replies are left to the stage."""
    asked: list[tuple[Ask, Sequence[Request]]] = []

    def stop_at_first_requests(model: ModelConfig) -> Ask:
        def send(requests: Sequence[Request]) -> list[Reply]:
            if not requests:
                return []
            asked.append((ask, requests))
            raise _FirstRequests

        ask = runner.session.ask(model)
        return Ask(ask.name, send, ask.recall)

    with suppress(_FirstRequests):
        stage.compute(**runner.arguments(stage, stop_at_first_requests))
    if not asked:
        return 0
    ask, requests = asked[0]
    own = [request for request in requests if int(cache_key(request.messages), 16) % shards == index]
    # Variants of a stage can hold equal requests. Those fall in the same shard, and so take turns.
    with lock(runner.home, f"shard-{runner.run_id}-{stage.table.name}-{index}"):
        return sum(not reply.cached and reply.status != "failed" for reply in ask(own))


class _FirstRequests(Exception):
    pass
