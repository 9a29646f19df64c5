"""One worker's part of an LLM stage: it sends its shard of the requests, and the stage finds them in the cache."""

from crag_assets.llm.cache import cache_key
from crag_assets.pipeline.dry_run import dry_run
from crag_assets.pipeline.runner import Runner
from crag_assets.pipeline.stage import Stage
from crag_assets.store.locks import lock


def can_shard(stage: Stage) -> bool:
    """Stages that use a batch API gain nothing from shards, and where one embeds, every shard would embed the same
    texts.
    """
    return bool(stage.models) and not stage.embeds and not any(model.batch for model in stage.models)


def send_shard(stage: Stage, runner: Runner, index: int, shards: int) -> int:
    """Send one shard's requests, and count the new replies. Requests that follow from replies are left to the stage."""
    requests, _ = dry_run(stage, runner, use_cache=False)
    ask = runner.session.ask(stage.models[0])
    own = [request for request in requests if int(cache_key(request.messages), 16) % shards == index]
    # Variants of a stage can hold equal requests. Those fall in the same shard, and so take turns.
    with lock(runner.home, f"shard-{runner.run_id}-{stage.table.name}-{index}"):
        return sum(not reply.cached and reply.status != "failed" for reply in ask(own))
