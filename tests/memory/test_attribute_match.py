"""With a model, the query's attributes take part in a search."""

import pytest

from crag_assets.llm.config import LimitsConfig
from crag_assets.memory.attribute_match import FULL_BONUS
from crag_assets.memory.memory import Memory
from tests.memory.test_annotating_and_forgetting import everything
from tests.support.llm_server import FAILURES, REFUSALS, STOPS

NOTES = {"one": {"hobby": "Diving"}, "two": {"job": "diving"}, "three": {"hobby": "chess"}}


@pytest.fixture
def notes(memory, server):
    memory.add_many([{"text": text, "attributes": given} for text, given in NOTES.items()], user="u")
    server.answer = lambda _: "[hobby]<diving>"


def scores(memory, **filters):
    return {one.text: one.score for one in memory.search("What is her pastime?", user="u", **filters)}


def test_a_shared_value_counts_and_more_under_the_same_name(tmp_path, server, memory, notes):
    with Memory(tmp_path, server.model(batch=True), embedding=server.embedding()) as annotating:
        bonus = {text: score - scores(memory)[text] for text, score in scores(annotating).items()}
        assert bonus["one"] == pytest.approx(FULL_BONUS, abs=1e-4)
        assert bonus["one"] > bonus["two"] > bonus["three"] == pytest.approx(0, abs=1e-4)
        assert [*scores(annotating, attributes={"hobby": "chess"})] == ["three"]
        assert len(server.requests) == 1
        annotating.forget_user("u")
    assert b"diving" not in everything(tmp_path)


def test_it_reaches_a_memory_that_the_text_would_not_shortlist(tmp_path, server, memory, monkeypatch):
    monkeypatch.setattr("crag_assets.memory.attribute_match.FULL_BONUS", 100)
    memory.add_many([f"note {number}" for number in range(700)], user="u")
    memory.add("note 700", user="u", attributes={"hobby": "diving"})
    server.answer = lambda _: "[hobby]<diving>"
    with Memory(tmp_path, server.model(), embedding=server.embedding()) as annotating:
        assert next(iter(scores(annotating))) == "note 700" and "note 700" not in scores(memory)


def test_no_query_is_paid_for_when_no_memory_has_attributes(tmp_path, server, memory):
    memory.add("one", user="u")
    with Memory(tmp_path, server.model(), embedding=server.embedding()) as annotating:
        assert scores(annotating) == scores(memory)
    assert server.requests == []


@pytest.mark.filterwarnings("ignore:The search goes on")
@pytest.mark.parametrize(
    "reply", [FAILURES["server_error"], REFUSALS["filtered_prompt"], STOPS["wrong_key"], "No."]
)
def test_a_failed_annotation_fails_no_search(tmp_path, server, memory, notes, reply):
    server.answer = lambda _: reply
    with Memory(tmp_path, server.model(), embedding=server.embedding()) as annotating:
        assert scores(annotating) == scores(memory)


def test_queries_stay_within_the_budget(tmp_path, server, notes):
    with Memory(tmp_path, server.model(), limits=LimitsConfig(requests=1)) as annotating:
        annotating.search("first", user="u")
        with pytest.warns(UserWarning, match="without the query's attributes"):
            assert len(annotating.search("second", user="u")) == 3
    assert len(server.requests) == 1
