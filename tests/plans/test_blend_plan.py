"""Blends in plans, runs and the server, on the sample. The model's lists hold each turn's targets."""

import json
from collections import defaultdict
from types import SimpleNamespace

import pytest

from crag_assets import Recommender, api
from crag_assets.errors import CragError
from crag_assets.experiment.loading import load_experiment
from crag_assets.pipeline.runner import Runner
from crag_assets.pipeline.stage import with_inputs
from crag_assets.plans.graph import require_within, step_graph
from crag_assets.plans.planning import make_plan
from crag_assets.running import plan_experiment
from crag_assets.store.home import Home
from tests.support.llm_server import FAILURES, LlmServer
from tests.support.replay import evaluated, replaying
from tests.support.requests import breaks, catalogue
from tests.support.scripted import compute, query, sample_titles

RANKED = (
    "SELECT turn_id, list(item_id ORDER BY rank) FROM rankings WHERE variant_id = 'sample/{}' GROUP BY ALL"
)


def plan_of(folder, source="sample", **changes):
    home = Home.resolve(folder)
    return make_plan(load_experiment(source, home, {"model": "m", **changes}, None), home)


def names(plan, step):
    return [stage.variant_id.partition("/")[2] for stage in plan.stages_of(step)]


@pytest.fixture(scope="module")
def blended(tmp_path_factory):
    folder = tmp_path_factory.mktemp("blended")
    queries, targets = evaluated(folder)
    wanted = defaultdict(list)
    for target in targets:
        wanted[target.dialogue_id].append(target.title)
    lists = {
        each.turn_id: [*dict.fromkeys(wanted[each.dialogue_id] + sample_titles())][:20] for each in queries
    }
    rows = ({"turn_id": turn_id, "titles": titles} for turn_id, titles in lists.items())
    (folder / "whole.jsonl").write_text("\n".join(map(json.dumps, rows)))
    with LlmServer(replaying(queries, lists)) as server:
        systems = "ranker,blend,blend_whole,blend_ranker"
        result = compute(folder, server, systems=systems, outside__whole__path=folder / "whole.jsonl")
        yield SimpleNamespace(
            home=folder, server=server, result=result, asked=len(server.requests), queries=queries
        )


def test_a_file_and_a_model_with_the_same_lists_blend_alike(blended):
    ranked = {
        name: dict(query(blended.home, RANKED.format(name))) for name in ("ranker", "blend", "blend_whole")
    }
    assert ranked["blend"] == ranked["blend_whole"] != ranked["ranker"]
    assert query(blended.home, "SELECT DISTINCT system FROM metrics ORDER BY 1") == [
        (name,) for name in ("blend", "blend_ranker", "blend_whole", "ranker", "whole")
    ]
    verdicts = [text.partition(",")[0] for text in blended.result.notices if text.startswith("blend")]
    assert verdicts == [
        "blend uses the lists",
        "blend_whole uses the lists",
        "blend_ranker stays with the ranker",
    ]


def test_the_plan_counts_the_validation_turns(blended, tmp_path):
    home = Home.resolve(tmp_path)
    changes = {"model": "scripted", "model.base_url": blended.server.base_url, "systems": "zero_shot,blend"}
    spends = plan_experiment(load_experiment("sample", home, changes, None), home)[1].spends
    assert len(spends) == 2 and sum(each.requests for each in spends.values()) == blended.asked


def test_a_blend_bears_its_validation_requests_and_a_file_has_no_known_cost(blended):
    requests = api.sql("recall_by_cost", home=blended.home).set_index("variant_id")["requests"]
    assert requests["sample/blend"] == blended.asked and requests["sample/ranker"] == 0
    assert requests[["sample/whole", "sample/blend_whole"]].isna().all()


def test_a_file_without_validation_turns_is_refused(blended, tmp_path):
    home = Home.resolve(blended.home)
    tested = [
        {"turn_id": each.turn_id, "titles": ["Alien"]} for each in blended.queries if each.split == "test"
    ]
    (late := tmp_path / "late.jsonl").write_text("\n".join(map(json.dumps, tested)))
    changes = {"model": "none", "systems": "blend_late", "outside.late.path": late}
    experiment = load_experiment("sample", home, changes, None)
    with Runner(home, experiment, keep=False) as runner, pytest.raises(CragError, match="ranking holds none"):
        runner.compute(with_inputs(*make_plan(experiment, home).stages_of("blend_weights")))


def test_the_server_gives_the_measured_blend_and_asks_only_to_read_the_request(blended, monkeypatch):
    monkeypatch.setattr(blended.server, "check", lambda body: "request" if _is_reading(body) else None)
    items = catalogue(blended.home)
    measured = dict(query(blended.home, RANKED.format("blend")))
    blended.server.requests.clear()
    with Recommender(home=blended.home) as recommender:
        assert "with blend and the LLM scripted" in str(recommender)
        for each in (each for each in blended.queries if each.turn_id in measured):
            roles = ("assistant", "user")
            answer = recommender.recommend(
                [{"role": roles[s.is_seeker], "content": s.text} for s in each.context]
            )
            assert (answer.system, answer.model) == ("blend", "scripted")
            fitting = [item for item in measured[each.turn_id][:10] if not breaks(answer, "", *items[item])]
            assert answer.refused or [item.item_id for item in answer.items][: len(fitting)] == fitting
    assert all(map(_is_reading, blended.server.requests))


def _is_reading(body):
    return body["messages"][0]["content"].startswith("Read one message")


def test_the_server_says_when_it_answers_with_less(blended):
    with LlmServer() as down:
        down.check = lambda body: FAILURES["server_error"]
        settings = {"model.base_url": down.base_url, "model.server": 1}
        with Recommender(home=blended.home, settings=settings) as recommender:
            assert recommender.recommend("I loved Alien").system == "ranker"
    with Recommender(home=blended.home, system="blend_ranker") as recommender:
        answer = recommender.recommend("I loved Alien")
        assert (answer.system, answer.model) == ("blend_ranker", None) and "stays" in recommender.note
    with Recommender(home=blended.home, model="other") as recommender:
        assert recommender.system == "blend" and "learnt with scripted" in recommender.note
    with Recommender(home=blended.home, settings={"systems": "crag_ranker"}) as recommender:
        assert recommender.system == "crag_ranker"
    with pytest.raises(CragError, match="can serve no system 'blend_whole'"):
        Recommender(home=blended.home, system="blend_whole")


@pytest.mark.parametrize("system", ["blend", "blend_crag_ranker"])
def test_no_retriever_behind_the_weights_has_learnt_from_validation(tmp_path, system):
    plan = plan_of(tmp_path, systems=system)
    behind = with_inputs(*plan.stages_of("blend_weights"))
    assert [stage.args["splits"] for stage in behind if "splits" in stage.args] == [["train"]]
    assert plan.stages_of("ranker_features")[0].args["splits"] == ["train", "validation"]


@pytest.mark.parametrize(("turns", "asked"), [(29, []), (50, [50]), (5000, [800]), (None, [800])])
def test_how_many_validation_turns_are_asked_about(tmp_path, turns, asked):
    plan = plan_of(tmp_path, systems="zero_shot,blend", protocols="default,crag", turns=turns)
    lists = [stage for stage in plan.stages_of("recommendations") if "tuning" in stage.variant_id]
    assert [stage.args["queries"].args["n"] for stage in lists] == asked
    assert len(plan.stages_of("recommendations")) == len(plan.stages_of("ranker_features")) == 2 + len(asked)


def test_the_validation_split_needs_no_more_requests_and_no_second_ranker(tmp_path):
    plan = plan_of(tmp_path, systems="blend", split="validation")
    assert len(plan.stages_of("recommendations")) == len(plan.stages_of("ranker_features")) == 1


def test_each_variant_of_a_sweep_has_its_own_blend(tmp_path):
    plan = plan_of(tmp_path, systems="blend,blend_crag", models="a,b", k=[0, 5], mode="thrifty", repeats=2)
    wanted = [f"{model}/blend{more}" for model in "ab" for more in ("", "_crag_k0", "_crag_k5_rag")]
    assert sorted(names(plan, "metrics")) == wanted and len(names(plan, "blend_weights")) == 12


def test_a_users_own_name_is_no_blend(tmp_path):
    outside = {"outside.blend.path": "a.csv", "outside.blend_ease.path": "b.csv"}
    plan = plan_of(tmp_path, systems="blend,blend_ease,blend_blend", **outside)
    assert names(plan, "blends") == ["blend_blend"] and not plan.stages_of("ease_weights")


def test_the_launchpad_can_ask_for_a_blend(tmp_path):
    home = Home.resolve(tmp_path)
    graph = step_graph(load_experiment("sample", home, {"model": "none", "systems": "ease"}, None), home)
    for split in ("test", "validation"):
        require_within(graph, plan_of(tmp_path, systems="blend,blend_ease", split=split))
    assert "recommendations" in graph["blend_weights"].before
