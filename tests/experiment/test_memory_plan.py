import json
from collections import Counter

import pytest

from crag_assets.errors import CragError
from crag_assets.experiment.loading import BUNDLED, load_experiment
from crag_assets.plans.planning import make_plan
from crag_assets.store.home import Home
from tests.support.llm_server import LlmServer, error
from tests.support.memory_runs import play_memory, query, run_memory, stage_of, write_llm_redial

SEARCHES = ["bm25", "dense", "history", "meminsight_attribute", "meminsight_whole", "meminsight_events"]
SAMPLE = json.loads((BUNDLED / "memory/conversation.json").read_text())


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path / "home")


@pytest.fixture
def server():
    with LlmServer(play_memory) as running:
        yield running


def run_sample(home, server, **changes):
    server.requests.clear()
    return run_memory("memory_sample", home, server, **{"memory__systems": SEARCHES, **changes})


def asked(server):
    return Counter(stage_of(body["messages"]) for body in server.requests)


def plan_of(home, source, **changes):
    return make_plan(load_experiment(source, home, changes), home)


def test_the_sample_runs_both_tasks_and_a_second_run_does_nothing(home, server):
    plan, _ = run_sample(home, server)
    f1 = "SELECT slice, value, n FROM metrics WHERE system = 'history' AND metric = 'f1'"
    scores = {name: (value, n) for name, value, n in query(home, f1)}
    assert scores["single_hop"] == (0.5, 2)  # "Biscuit" answers one of the two
    assert scores["without_adversarial"] == (0.2, 5)
    assert scores["all"] == (pytest.approx(1 / 6), 6)
    assert query(home, "SELECT DISTINCT value FROM metrics WHERE metric = 'coherence'") == [(0.25,)]
    judged = "SELECT DISTINCT labels ->> 'self_judged' FROM variants WHERE (labels ->> 'judge') IS NOT NULL"
    assert query(home, judged) == [("true",)]
    assert any(notice.startswith("Self-judged") for notice in plan.notices)

    assert run_sample(home, server)[1] == set()
    assert not server.requests


def test_another_answering_model_recomputes_no_annotation(home, server):
    run_sample(home, server, memory__tasks=["answer"])
    _, computed = run_sample(home, server, memory__tasks=["answer"], stage_models={"answer": "other"})
    assert {name.split("/")[0] for name in computed} == {"answers"}
    assert set(asked(server)) == {"answer"}


def test_a_new_session_is_the_only_one_annotated(home, server, tmp_path):
    path = tmp_path / "talk.json"
    first = json.loads(json.dumps(SAMPLE))
    del first[0]["conversation"]["session_2"]
    path.write_text(json.dumps(first))
    run_sample(home, server, memory__path=str(path))
    path.write_text(json.dumps(SAMPLE))
    run_sample(home, server, memory__path=str(path))

    texts = [
        body["messages"][-1]["content"]
        for body in server.requests
        if stage_of(body["messages"]) == "annotate"
    ]
    turns = [f"{turn['speaker']}: {turn['text']}" for turn in SAMPLE[0]["conversation"]["session_2"]]
    assert sorted(texts) == sorted([*turns, "\n".join(turns)])


def test_a_refused_annotation_is_counted_and_its_memory_is_still_found(home, server):
    def refuse_the_parrot(messages):
        if stage_of(messages) == "annotate" and "Biscuit" in messages[-1]["content"]:
            return error(400, "content_filter")
        return play_memory(messages)

    server.answer = refuse_the_parrot
    run_sample(home, server, memory__tasks=["answer"])
    assert query(home, "SELECT subject_id, status FROM attributes WHERE rank = 0") == [
        ("sample/D2:4", "refused")
    ]
    found = (
        "SELECT system FROM memory_retrievals WHERE question_id = 'sample/q3' AND memory_id = 'sample/D2:4'"
    )
    assert {"meminsight_attribute", "meminsight_whole"} <= {system for (system,) in query(home, found)}


def test_all_systems_of_a_sample_get_the_same_questions_and_memories(home, server):
    run_sample(home, server, memory__tasks=["answer"], memory__sessions=1, turns=2)
    units = """SELECT DISTINCT list(subject_id ORDER BY subject_id) FROM scores JOIN variants USING (variant_id)
        WHERE turn_set = 'sample' AND (metric = 'f1' OR cutoff = 5) GROUP BY variant_id, metric"""
    assert query(home, units) == [(["sample/q1", "sample/q4"],)]
    found = "SELECT DISTINCT memory_id[8:9] FROM memory_retrievals WHERE variant_id LIKE '%/sample/%'"
    assert query(home, found) == [("D1",)]
    assert query(home, "SELECT DISTINCT n FROM metrics WHERE turn_set = 'full' AND slice = 'all'") == [(6,)]


def test_without_a_model_only_the_baselines_run(home):
    plan, _ = run_memory("memory_sample", home, memory__systems=["bm25", "meminsight_whole"])
    assert query(home, "SELECT DISTINCT system, model, metric FROM metrics") == [
        ("bm25", "none", "evidence_recall")
    ]
    assert any("meminsight_whole" in notice for notice in plan.notices)
    with pytest.raises(CragError, match="need a model"):
        plan_of(home, "locomo_events", model="none")


def test_the_embedded_model_gets_a_small_part_and_says_so(home):
    plan = plan_of(home, "locomo")
    assert {
        name: plan.stages["memories/locomo/first"].args[name] for name in ("conversations", "sessions")
    } == {
        "conversations": 1,
        "sessions": 2,
    }
    assert any("memory.sessions = 2" in notice for notice in plan.notices)
    assert any("memories_omitted" in notice for notice in plan.notices)
    assert "memories/locomo/first" not in plan_of(home, "locomo", model="gpt-4o").stages


@pytest.mark.parametrize("source", ["locomo", "locomo_events", "redial_memory", "memory_sample"])
def test_every_llm_stage_can_be_estimated_and_sweeps_stay_apart(home, source):
    sweep = {
        "models": ["a/b", "c"],
        "stage_models": {"judge": "d"},
        "memory.other_annotators": [{"name": "e"}],
    }
    plan = plan_of(home, source, **sweep)
    assert all(stage.estimate for stage in plan.stages.values() if stage.models)
    assert {stage.labels["annotator"] for stage in plan.stages.values() if "annotator" in stage.labels} == {
        "a/b",
        "e",
    }
    assert not any(stage.labels.get("self_judged") for stage in plan.stages.values())


def test_nothing_after_the_cut_reaches_an_annotation_or_a_prompt(home, server, tmp_path):
    folder = write_llm_redial(
        tmp_path / "Movie",
        {"A1": (["01", "02", "03", "04"], {5: "02"})},
        {"01": "Heat", "02": "Alien [VHS]", "03": "Casablanca", "04": "Alien (Widescreen Edition)"},
        {
            5: [
                "User: I want something tense.",
                'Agent: Try "Alien", with its xenomorph.',
                "User: Afterwards, thanks.",
            ]
        },
    )
    run_memory("redial_memory", home, server, memory__dataset="llm_redial", memory__path=str(folder))

    unjudged = [body for body in server.requests if stage_of(body["messages"]) != "judge"]
    seen = json.dumps([unjudged, server.embedding_requests]).lower()
    assert all(word in seen for word in ("something tense", "casablanca"))
    assert not any(word in seen for word in ("alien", "xenomorph", "afterwards"))
    assert not any(word in json.dumps(server.requests).lower() for word in ("xenomorph", "afterwards"))
    measured = "SELECT system, value FROM metrics WHERE metric = '{}' AND coalesce(cutoff, 1) = 1"
    recall, used = (dict(query(home, measured.format(name))) for name in ("recall", "memories_used"))
    assert (recall["recent"], recall["zero_shot"], recall["meminsight_whole"]) == (0, 1, 1)
    assert (used["zero_shot"], used["history"], used["meminsight_comprehensive"]) == (0, 2, 2)


def test_bm25_is_scored_on_every_real_question(home, data):
    run_memory("locomo", home, data=data, memory__systems=["bm25_neighbours"])
    counts = dict(query(home, "SELECT slice, n FROM metrics WHERE cutoff = 5"))
    categories = [
        counts[name] for name in ("multi_hop", "temporal", "open_domain", "single_hop", "adversarial")
    ]
    assert (counts["all"], counts["without_adversarial"], categories) == (
        1986,
        1540,
        [282, 321, 96, 841, 446],
    )
    assert counts["first_three"] + counts["other_seven"] == 1986
    recall = query(home, "SELECT value FROM metrics WHERE cutoff = 5 AND slice = 'other_seven'")
    assert recall == [(pytest.approx(0.607, abs=0.005),)]
