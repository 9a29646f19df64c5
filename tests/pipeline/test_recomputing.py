"""A run computes what has changed, and nothing else."""

import shutil

import pytest

from crag_assets.experiment.loading import BUNDLED, load_experiment
from crag_assets.running import plan_experiment
from crag_assets.store.home import Home
from tests.support.scripted import QUICK, compute, query, run

SWEEP = {"systems": "zero_shot,self_reflection,crag_nr12,crag_nr2,crag"}


def tables(result):
    return {name.partition("/")[0] for name in result.computed}


def planned(finished, **changes):
    home = Home.resolve(finished.home)
    settings = {"model": "scripted", "model.base_url": finished.server.base_url, **QUICK, **changes}
    return plan_experiment(load_experiment("sample", home, settings), home)[1]


def test_a_second_run_computes_nothing_and_sends_nothing(finished):
    again = run(finished.home, finished.server)
    assert finished.result.llm_requests > 0
    assert (again.computed, again.llm_requests, finished.server.requests) == ([], 0, [])
    assert again.reused == finished.result.computed


def test_a_new_rerank_prompt_recomputes_only_reranks_and_what_follows(finished, monkeypatch):
    usual = finished.server.answer
    monkeypatch.setattr(finished.server, "answer", lambda messages: usual(messages).replace("####-", "####"))
    result = run(finished.home, finished.server, prompts__rerank="Rate each from -2 to 2.")
    assert result.computed == [
        "reranks/sample/k20_rag",
        "rankings/sample/crag_k20_rag",
        "metrics/sample/crag_k20_rag",
    ]
    assert all(body["messages"][0]["content"].startswith("Rate each") for body in finished.server.requests)


def test_an_unchanged_result_stops_the_recomputation(finished):
    result = compute(finished.home, finished.server, prompts__rerank="The script ignores this.")
    assert result.computed == ["reranks/sample/k20_rag"]


def test_a_new_penalty_leaves_mentions_alone_and_the_old_one_is_still_there(finished):
    before = query(finished.home, "FROM metrics ORDER BY ALL")
    result = compute(finished.home, finished.server, ease__l2_penalty=0.5)
    assert result.computed[0] == "ease_weights/sample"
    assert not tables(result) & {"comments", "turns", "mentions", "interactions", "queries"}
    assert query(finished.home, "FROM metrics ORDER BY ALL") != before
    assert compute(finished.home, finished.server).computed == []
    assert query(finished.home, "FROM metrics ORDER BY ALL") == before


def test_one_more_k_computes_only_that_ks_stages(finished):
    compute(finished.home, finished.server, k=[0, 20], **SWEEP)
    result = compute(finished.home, finished.server, k=[0, 5, 20], **SWEEP)
    assert tables(result) == {
        "retrievals",
        "reflections",
        "recommendations",
        "reranks",
        "rankings",
        "metrics",
    }
    assert all("k5" in name for name in result.computed)


def test_a_larger_sample_pays_only_for_its_new_turns(tmp_path, finished):
    few = compute(tmp_path / "fresh", finished.server, turns=8)
    rest = compute(tmp_path / "fresh", finished.server)
    assert 0 < few.llm_requests < finished.result.llm_requests == few.llm_requests + rest.llm_requests


def test_inputs_are_known_by_content_not_by_place(finished, tmp_path):
    dumps = shutil.copytree(BUNDLED / "sample/dumps", tmp_path / "moved")
    assert compute(finished.home, finished.server, data__dumps=dumps).computed == []
    december = next(dumps.glob("RC_2022-12*"))
    december.write_bytes(b"".join(december.read_bytes().splitlines(keepends=True)[:-3]))
    result = compute(finished.home, finished.server, data__dumps=dumps)
    assert [name for name in result.computed if name.startswith("dumps")] == [
        "dumps/sample/rc_2022_12_ndjson"
    ]
    assert "interactions/sample" in result.computed and "catalog/sample" in result.reused


def test_a_deleted_store_is_rebuilt_from_the_replies_for_nothing(finished):
    before = query(finished.home, "FROM metrics ORDER BY ALL")
    shutil.rmtree(finished.home / "store")
    result = compute(finished.home, finished.server)
    assert (result.reused, result.llm_requests) == ([], 0)
    assert query(finished.home, "FROM metrics ORDER BY ALL") == before


def test_the_plan_says_what_changed_and_counts_its_requests_exactly(finished):
    forecast = planned(finished, **{"prompts.rerank": "Rate."})
    assert forecast.reasons == {
        "reranks/sample/k20_rag": "changed: prompt",
        "rankings/sample/crag_k20_rag": "follows reranks/sample/k20_rag, if that changes",
        "metrics/sample/crag_k20_rag": "follows rankings/sample/crag_k20_rag, if that changes",
    }
    assert finished.server.requests == []
    assert (
        forecast.total.requests
        == compute(finished.home, finished.server, prompts__rerank="Rate.").llm_requests
    )


def test_the_plan_says_which_limit_would_stop_the_run(finished):
    assert planned(finished, **{"prompts.rerank": "Rate."}).limits_passed == []
    forecast = planned(finished, **{"prompts.rerank": "Rate.", "limits.requests": 3})
    assert "would stop at limits.requests = 3:" in forecast.summary()


def test_the_plan_of_a_new_home_is_close_and_stores_nothing(finished):
    for folder in finished.home.iterdir():
        if folder.is_dir():
            shutil.rmtree(folder)
    forecast = planned(finished, **{"model.input_price": 1, "model.output_price": 2})
    assert list(forecast.reasons) == finished.result.computed
    assert forecast.total.requests == pytest.approx(finished.result.llm_requests, rel=0.15)
    total = forecast.total
    assert total.cost_usd == pytest.approx((total.prompt_tokens + 2 * total.completion_tokens) / 1e6)
    assert not list(finished.home.rglob("*.parquet"))
