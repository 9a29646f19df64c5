"""The mode `odds` from end to end, and labels that are never worse than text matching."""

import re

import pytest

from crag_assets import Recommender
from crag_assets.crag.extract import ExtractionConfig, read_attitudes
from crag_assets.crag.fallback import label_texts
from crag_assets.experiment.loading import load_experiment
from crag_assets.linking.mentions import Mention, match_mentions
from crag_assets.llm.session import LlmSession
from crag_assets.plans.planning import make_plan
from crag_assets.store.home import Home
from tests.support.llm_server import REFUSALS, LlmServer, with_odds
from tests.support.reader import reader
from tests.support.scripted import compute, query

ODDS = ExtractionConfig(mode="odds")
PLAIN = [f"Number {n}: I watched Inception and The Matrix" for n in range(4)]


@pytest.fixture
def server():
    with LlmServer() as server:
        yield server


@pytest.fixture
def ask(server, tmp_path):
    with LlmSession(tmp_path) as session:
        yield session.ask(server.model())


def knowing(named, attitudes):
    """A model that passes the trial, is sure which titles are named, and gives the odds in `attitudes` or else 4."""

    def answer(messages):
        question = messages[-1]["content"].rpartition("\n")[2]
        if about := re.fullmatch('Attitude to "(.*)":', question):
            return with_odds({"Twilight": "1", **attitudes}.get(about[1], "4"))
        return with_odds("Yes" if re.search(f"film (Holes|Twilight|Emma|{named})", question) else "No")

    return answer


def read(rows):
    return [[(one.item_id, one.attitude) for one in row] for row in rows]


def test_a_run_and_its_server_judge_by_the_odds_under_the_users_prompts(finished):
    prompts = {"prompts__reflect": "Keep only sad films.", "prompts__rerank": "Prefer long films."}
    compute(finished.home, finished.server, mode="odds", systems="crag", turns=2, **prompts)
    for table, instruction in zip(("reflections", "reranks"), prompts.values(), strict=True):
        sent = [body for body in finished.server.requests if instruction in body["messages"][0]["content"]]
        assert query(finished.home, f"SELECT count(probability) FROM {table}") == [(len(sent),)]
        assert len(sent) > 20
    assert query(finished.home, "SELECT DISTINCT mode FROM metrics") == [("odds",)]
    assert query(finished.home, "SELECT DISTINCT keep = (probability > 0.5) FROM reflections") == [(True,)]
    ranked = query(
        finished.home, "SELECT turn_id, -probability, listed_rank FROM reranks ORDER BY turn_id, rank"
    )
    assert ranked == sorted(ranked)

    finished.server.requests.clear()
    with Recommender(home=finished.home) as recommender:
        assert recommender.recommend("I loved Alien").model == "scripted"
    assert sum("Prefer long" in str(body) and body["logprobs"] for body in finished.server.requests) == 20


@pytest.mark.parametrize(
    ("changes", "mode", "extractor"),
    [
        ({}, "odds", "local (SmolLM3-3B, odds, 12 turns)"),
        ({"mode": "faithful"}, "faithful", "local (SmolLM3-3B, 12 turns)"),
        ({"extractor": "none"}, "odds", "text_matching"),
        ({"model": "gpt-6-luna"}, "faithful", "text_matching"),
        ({"model": "gpt-6-luna", "stage_models.rerank": "local"}, "faithful+odds", "text_matching"),
        ({"model": "none"}, None, "text_matching"),
    ],
)
def test_only_an_embedded_model_labels_the_sample_and_gives_odds_unasked(tmp_path, changes, mode, extractor):
    home = Home.resolve(tmp_path)
    plan = make_plan(load_experiment("sample", home, {"systems": "ease,crag", **changes}), home)
    labels = [stage.labels for stage in plan.stages_of("metrics")]
    assert ({each["extractor"] for each in labels}, labels[-1].get("mode")) == ({extractor}, mode)
    assert any(stage.models for stage in plan.stages.values()) == bool(mode)


def test_the_model_settles_only_what_matching_doubts(linker, server, ask):
    texts = ["the heat was on", "Inception"]
    assert [[one.confidence < 0.5 for one in row] for row in linker.find(texts, 0.005)] == [[True], [False]]
    server.answer = knowing("Heat", {"Inception": "5"})
    rows, notes = label_texts(texts, linker, ask, ODDS)
    assert ([[(one.raw_title, one.attitude) for one in row] for row in rows], notes) == (
        [[("heat", 1)], [("Inception", 2)]],
        {},
    )


@pytest.mark.parametrize(
    ("text", "odds", "attitude"),
    [
        ("I watched Inception", {"2": 0.6, "4": 0.4}, 1),
        ("I watched Inception", {"2": 0.95, "4": 0.05}, -1),
        ("I hated Inception", {"1": 0.6, "4": 0.4}, -2),
        ("I hated Inception", {"2": 0.3, "4": 0.7}, 1),
    ],
)
def test_a_dislike_needs_the_rules_too_or_a_sure_model(linker, server, ask, text, odds, attitude):
    server.answer = knowing("Inception", {"Inception": odds})
    assert read(label_texts([text], linker, ask, ODDS)[0]) == [[("inception", attitude)]]
    marked = {"t": [Mention("Inception", "inception", None, "dataset", "marked")]}
    assert read(read_attitudes({"t": text}, marked, ask, ODDS).values()) == [[("inception", attitude)]]


@pytest.mark.parametrize(
    ("config", "answer"),
    [
        (ODDS, lambda _: with_odds({"Yes": 0.5, "1": 0.5})),
        (ODDS, lambda _: with_odds({"No": 0.5, "4": 0.5})),
        (ExtractionConfig(), lambda _: "NONE"),
        (ExtractionConfig(), lambda _: "Inception####-2\nThe Matrix####-2"),
    ],
)
def test_a_weak_model_leaves_text_matchings_labels_and_a_notice(linker, server, ask, config, answer):
    server.answer, texts = answer, [*PLAIN, "the heat was on"]
    rows, notes = label_texts(texts, linker, ask, config)
    assert (rows, "text matching" in notes["notice"]) == (match_mentions(texts, linker), True)


def test_a_strong_models_labels_stand_and_a_refused_turn_keeps_its_matches(linker, server, ask):
    readings = {**dict.fromkeys(PLAIN, "Inception####2\nThe Matrix####0"), PLAIN[0]: "Inception####1"}
    strong = reader(readings)
    server.answer = lambda said: (
        REFUSALS["filtered_reply"] if "Number 3" in said[-1]["content"] else strong(said)
    )
    rows, notes = label_texts(PLAIN, linker, ask, ExtractionConfig())
    assert ([len(row) for row in rows[:3]], notes) == ([1, 2, 2], {})
    assert (rows[3][0].status, rows[3][1:]) == ("refused", match_mentions(PLAIN, linker)[3])
