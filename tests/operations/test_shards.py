import pytest

from crag_assets.experiment.loading import load_experiment
from crag_assets.pipeline.publishing import publish
from crag_assets.pipeline.runner import Runner
from crag_assets.pipeline.shards import can_shard, send_shard
from crag_assets.plans.planning import make_plan
from crag_assets.store.home import Home
from tests.support.commands import tables


@pytest.mark.parametrize("mode", [pytest.param("faithful", marks=pytest.mark.slow), "thrifty"])
def test_shards_divide_the_requests_and_change_no_table(tmp_path, server, mode):
    settings = {"model": "scripted", "model.base_url": server.base_url, "extractor": "scripted"}
    settings |= {"systems": "crag", "k": [5, 10], "mode": mode}

    def run_in(shards):
        server.requests.clear()
        home = Home.resolve(tmp_path / str(shards))
        plan, sent = make_plan(experiment := load_experiment("sample", home, settings), home), [0] * shards
        with Runner(home, experiment) as runner:
            for stage in plan.stages.values():
                for index in range(shards if can_shard(stage) else 0):
                    sent[index] += sum(
                        send_shard(part, runner, index, shards) for part in runner.missing([stage])
                    )
                runner.compute([stage])
            publish(plan, runner)
        return tables(home.root), len(server.requests), sent

    *alone, _ = run_in(0)
    *sharded, sent = run_in(3)
    assert sharded == alone
    assert min(sent) > alone[1] / 8
