import json

import pytest

from crag_assets.errors import CragError
from crag_assets.experiment.loading import bundled_names, load_experiment
from crag_assets.pipeline.stage import upstream_of
from crag_assets.plans.planning import make_plan
from crag_assets.store.home import Home
from tests.support.scripted import INVENTED, compute, query

RECALL = "slice = 'all' AND metric = 'recall' AND cutoff = 10"


def plan_of(tmp_path, source="sample", data=None, **changes):
    home = Home.resolve(tmp_path)
    return make_plan(load_experiment(source, home, changes, data), home)


def names(plan, table):
    return [stage.variant_id.partition("/")[2] for stage in plan.stages.values() if stage.table.name == table]


@pytest.mark.parametrize(
    ("systems", "models"),
    [
        ({"systems": "popularity"}, set()),
        ({"systems": "zero_shot"}, set()),
        ({"systems": "crag"}, {"ease_weights"}),
        ({"systems": "ease,ranker"}, {"ease_weights", "ranker_features"}),
        ({}, {"ranker_features"}),
    ],
)
def test_ratings_alone_fit_only_what_the_listed_systems_need(tmp_path, systems, models):
    plan = plan_of(tmp_path, "movielens", **systems)
    assert {stage.table.name for stage in plan.stages.values()} == {
        "items",
        "interactions",
        "catalog",
        "linkers",
        *models,
    }


def test_variants_share_their_stages(tmp_path):
    plan = plan_of(tmp_path, systems="zero_shot,crag_nr2,crag", k=[0, 5], endings="rag,rec", model="m")
    assert names(plan, "reflections") == ["k5"]
    assert names(plan, "recommendations") == ["k0", "k5_rag", "k5_rec"]
    assert len(names(plan, "metrics")) == 7


def test_a_pooled_rerank_leads_to_no_other_variants_stages(tmp_path):
    plan = plan_of(tmp_path, systems="crag", k=[0, 5], mode="thrifty", model="m")
    assert "reflections" not in upstream_of(plan.stages["rankings/sample/crag_k0"])
    assert upstream_of(plan.stages["rankings/sample/crag_k5_rag"])["reflections"] == "sample/k5"


def test_models_and_penalties_are_swept(tmp_path):
    plan = plan_of(tmp_path, systems="ease,crag", models="a,b", l2_penalties=[1, 2.5])
    assert names(plan, "ease_weights") == ["l2_1", "l2_2_5"]
    assert names(plan, "reflections") == ["a/l2_1/k20", "a/l2_2_5/k20", "b/l2_1/k20", "b/l2_2_5/k20"]


def test_names_that_differ_only_in_punctuation_are_numbered(tmp_path):
    plan = plan_of(tmp_path, systems="zero_shot", models="a-1,a.1")
    assert names(plan, "metrics") == ["a_1/zero_shot/model_1", "a_1/zero_shot/model_2"]


def test_no_model_plans_no_llm_stage_and_says_so(tmp_path):
    plan = plan_of(tmp_path, model="none")
    assert not any(stage.models for stage in plan.stages.values())
    assert "Left out, since they need an LLM: zero_shot, crag, blend." in plan.notices


def test_the_model_leaves_the_extractor_alone(tmp_path):
    def labeller(model):
        changes = {"model.base_url": "http://127.0.0.1:1/v1", "extractor": "big", "model": model}
        return plan_of(tmp_path, **changes).stages["mentions/sample"].models

    assert labeller("none") == labeller("local") == labeller("other")
    assert labeller("none")[0].base_url == "http://127.0.0.1:1/v1"


@pytest.mark.parametrize("name", bundled_names())
def test_every_bundled_experiment_plans(tmp_path, data, name):
    assert plan_of(tmp_path, name, data).stages


def test_invented_titles_are_recorded_and_never_ranked(finished):
    assert query(
        finished.home, f"SELECT DISTINCT item_id, in_catalog FROM reranks WHERE title = '{INVENTED}'"
    ) == [(None, False)]
    assert query(finished.home, "FROM rankings ANTI JOIN catalog USING (item_id) WHERE rank > 0") == []
    named = "FROM rankings r JOIN queries q USING (turn_id) WHERE list_contains(q.named, r.item_id)"
    assert query(finished.home, named) == []


def test_unreadable_replies_fail_the_run_past_the_threshold(finished, monkeypatch):
    monkeypatch.setattr(finished.server, "answer", lambda messages: "They all seem fine.")
    with pytest.raises(CragError, match=r"reranks/sample/k20_rag: 26 of 26 rows .* 'They all seem fine\.'"):
        compute(finished.home, finished.server, prompts__rerank="Rate.")
    assert compute(finished.home, finished.server, prompts__rerank="Rate.", max_failed=1).llm_requests == 0
    assert query(finished.home, f"SELECT value, failed FROM metrics WHERE {RECALL} AND system = 'crag'") == [
        (0, 26)
    ]
    with pytest.raises(CragError, match="26 of 26 rows"):
        compute(finished.home, finished.server, prompts__rerank="Rate.")


def test_on_a_sample_every_system_is_scored_on_the_same_turns(finished):
    compute(finished.home, finished.server, turns=6)
    rows = query(
        finished.home,
        f"SELECT turn_set, n, list(system ORDER BY system) FROM metrics WHERE {RECALL} GROUP BY ALL ORDER BY n",
    )
    assert rows == [
        ("sample", 6, ["crag", "ease", "popularity", "zero_shot"]),
        ("full", 26, ["ease", "popularity"]),
    ]


def test_a_model_labels_some_turns_and_each_mention_says_who_made_it(finished):
    compute(finished.home, finished.server, extractor="scripted", extractor_turns=100, systems="ease")
    made = query(
        finished.home,
        "SELECT extractor, bool_and(coalesce(attitude < 0, true)) FROM mentions GROUP BY ALL ORDER BY 1",
    )
    assert made == [("none", True), ("scripted", False)]
    assert query(finished.home, "SELECT DISTINCT extractor FROM metrics") == [("scripted (100 turns)",)]


def test_thrifty_mode_gives_the_same_rankings_for_under_half_the_requests(finished, tmp_path):
    sweep = {"systems": "zero_shot,crag_nr2,crag", "k": list(range(8)), "turns": 6}
    costs, rankings = {}, {}
    for mode in ("faithful", "thrifty"):
        costs[mode] = compute(tmp_path / mode, finished.server, mode=mode, **sweep).llm_requests
        rankings[mode] = query(tmp_path / mode, "FROM rankings ORDER BY ALL")
        assert query(tmp_path / mode, "SELECT DISTINCT mode FROM metrics") == [(mode,)]
    assert rankings["thrifty"] == rankings["faithful"]
    assert costs["thrifty"] <= costs["faithful"] / 2

    finished.server.requests.clear()
    compute(tmp_path / "thrifty", finished.server, mode="thrifty", **{**sweep, "k": [*sweep["k"], 8]})
    prompts = [body["messages"] for body in finished.server.requests]
    judged = [
        user["content"].split("Candidates:\n")[1]
        for system, user in prompts
        if "1 if it does" in system["content"]
    ]
    assert judged and all(len(candidates.splitlines()) == 1 for candidates in judged)


def test_outside_rankings_are_scored_as_ours_are(finished, tmp_path):
    rows = query(
        finished.home,
        "SELECT turn_id, list(r.item_id ORDER BY rank), list(c.title ORDER BY rank) FROM rankings r "
        "JOIN catalog c USING (item_id) WHERE r.variant_id = 'sample/ease' GROUP BY 1 ORDER BY 1",
    )
    by_id, by_title = tmp_path / "ids.csv", tmp_path / "titles.jsonl"
    by_id.write_text(
        "turn_id,item_id\n" + "".join(f"{turn},{item}\n" for turn, ids, _ in rows for item in ids)
    )
    by_title.write_text(
        "".join(json.dumps({"turn_id": turn, "titles": titles}) + "\n" for turn, _, titles in rows[1:])
    )
    compute(finished.home, outside__ids__path=by_id, outside__titles__path=by_title)
    scores = {
        system: rest
        for system, *rest in query(
            finished.home, f"SELECT system, value, n, failed FROM metrics WHERE {RECALL}"
        )
    }
    assert scores["ids"] == scores["ease"]
    assert scores["titles"] == [pytest.approx(scores["ease"][0], abs=1.01 / 26), 26, 1]

    by_id.write_text("turn_id,item_id\nelsewhere,f001\n")
    with pytest.raises(CragError, match=r"ids\.csv: 1 of 1 values of turn_id, such as 'elsewhere'"):
        compute(finished.home, outside__ids__path=by_id)
    for spoilt in ("{turn}x,{item}", "{turn},{item}x"):  # in a tenth of the lists
        lines = [
            (spoilt if n < 3 else "{turn},{item}").format(turn=turn, item=item)
            for n, (turn, ids, _) in enumerate(rows)
            for item in ids
        ]
        by_id.write_text("\n".join(["turn_id,item_id", *lines]))
        with pytest.raises(CragError, match=r"such as '\w+x', are not this data set's"):
            compute(finished.home, outside__ids__path=by_id)


def test_ease_on_all_of_redial(data, tmp_path):
    compute(tmp_path, source="redial_he", data=data, systems="ease", ease__l2_penalty=300)
    scores = {
        protocol: rest
        for protocol, *rest in query(tmp_path, f"SELECT protocol, value, n FROM metrics WHERE {RECALL}")
    }
    assert scores["he"][1] == 4288
    assert 0.15 < scores["default"][0] < 0.19
