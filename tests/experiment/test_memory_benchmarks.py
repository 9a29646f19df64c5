"""The memory experiment on LongMemEval and on tables of chats."""

import json

import pytest

from crag_assets.experiment.loading import load_experiment
from crag_assets.plans.planning import make_plan
from crag_assets.report.leaderboard import leaderboards
from crag_assets.store.home import Home
from tests.sources.test_chats import write_chats
from tests.sources.test_longmemeval import instance
from tests.support.llm_server import LlmServer
from tests.support.memory_runs import play_memory, query, run_memory, stage_of


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path / "home")


def test_chats_are_scored_for_each_set_and_nothing_is_answered(home, tmp_path):
    with LlmServer(play_memory) as server:
        systems = ["bm25", "rank_fusion", "history", "meminsight_whole"]
        run_memory(
            "chats", home, server, memory__path=str(write_chats(tmp_path / "in")), memory__systems=systems
        )
    assert {stage_of(body["messages"]) for body in server.requests} == {"annotate"}
    assert query(
        home, "SELECT slice, value, n FROM metrics WHERE system = 'bm25' AND cutoff = 1 ORDER BY 1"
    ) == [
        ("all", 0.25, 2),
        ("set:x", 0.5, 1),
        ("set:y", 0, 1),
        ("x/fact", 0.5, 1),
        ("y/fact", 0, 1),
    ]
    files = sorted(home.outputs.glob("metrics/*/metrics/*.parquet"))[:1]
    boards = leaderboards([("chats/any", {"task": "answer"}, files)])
    assert {title: row["n"] for title, (row,) in boards.items()} == {
        "task answer": "2",
        "task answer, set x": "1",
        "task answer, set y": "1",
    }


def test_longmemeval_scores_sessions_too_and_abstention_only_by_its_answer(home, tmp_path):
    path = tmp_path / "oracle.json"
    path.write_text(json.dumps([instance(question="Was it nice?"), instance("q2_abs")]))
    with LlmServer(lambda _: "Not mentioned.") as server:
        systems = {"memory__systems": ["bm25", "history"], "memory__answer__systems": ["history"]}
        plan, _ = run_memory("longmemeval", home, server, memory__path=str(path), **systems)
    assert all("Today is 30 May 2023" in body["messages"][-1]["content"] for body in server.requests)
    found = "SELECT metric, value, n FROM metrics WHERE slice = 'all' AND (cutoff = 1 OR metric = 'f1') ORDER BY 1"
    assert query(home, found) == [("evidence_recall", 0, 1), ("f1", 0.5, 2), ("session_recall", 1, 1)]
    assert plan.stages_of("answers")[0].estimate.over.table.name == "memories"


@pytest.mark.parametrize("source", ["longmemeval", "chats"])
def test_only_the_searches_run_without_a_model(home, source):
    plan = make_plan(load_experiment(source, home, {"model": "none", "memory.path": "unread"}), home)
    assert len(plan.stages_of("metrics")) == len(plan.stages_of("memory_retrievals")) == 5
