"""The analyses that look inside the pipeline."""

import pytest

from tests.support.toy_warehouse import Toy


@pytest.fixture
def toy():
    """Turn t0 hopes for c. Retrieval finds a b c d, and reflection drops b; the model, shown a c d, lists a x d.
    Turn t1 failed."""
    toy = Toy()
    context = [{"is_seeker": True, "text": "I liked Q."}, {"is_seeker": False, "text": "Then?"}]
    toy.add(
        "queries",
        "e",
        "turn_id dialogue_id",
        ("t0", "d0"),
        ("t1", "d1"),
        context=context,
        liked=["q"],
        seeds=[],
    )
    toy.add(
        "targets", "e", "turn_id item_id title in_catalog", ("t0", "c", "C", True), ("t1", "a", "A", True)
    )
    toy.add("items", "e", "item_id title", *((name, name.upper()) for name in "abcdqx"))
    toy.stage("e/k4", queries="e")
    toy.lists("retrievals", "e/k4", t0="abcd", t1="abcd")
    toy.lists("reflections", "e/k4", "keep", t0=("abcd", [True, False, True, True]), t1=("", []))
    toy.stage("e/k4_rag", retrievals="e/k4", reflections="e/k4")
    toy.lists("recommendations", "e/k4_rag", t0="axd", t1="")
    toy.lists("reranks", "e/k4_rag", "score", t0=("dax", [2, 1, -1]), t1=("", []))
    toy.system("e/nr2", "crag_nr2", 4, {"recommendations": "e/k4_rag"})
    toy.system("e/crag", "crag", 4, {"recommendations": "e/k4_rag", "reranks": "e/k4_rag"})
    toy.lists("rankings", "e/crag", t0="dax", t1="")
    return toy


def test_rank_confusion_with_and_without_reranking(toy):
    assert toy.run("rank_confusion", "reranked retrieval_rank final_rank items share") == [
        (True, 1, 2, 1, 1),
        (True, 2, None, 1, 1),
        (True, 3, 1, 1, 1),
        (False, 1, 1, 1, 1),
        (False, 2, None, 1, 1),
        (False, 3, 3, 1, 1),
    ]
    assert [len(toy.run("rank_confusion", "items", k=k)) for k in ("4", 4, "all")] == [6, 6, 6]


def test_rank_confusion_has_both_matrices_when_only_crag_was_run(toy):
    toy.rows["variants"] = [row for row in toy.rows["variants"] if row["variant_id"] != "e/nr2"]
    assert toy.run("rank_confusion", "reranked final_rank") == [
        *((False, rank) for rank in (1, None, 3)),
        *((True, rank) for rank in (2, None, 1)),
    ]


def test_copying_and_replacing_in_place(toy):
    toy.stage("e/k4_plain", retrievals="e/k4")
    toy.lists("recommendations", "e/k4_plain", t0="acdx", t1="a?cd")
    toy.system("e/nr12", "crag_nr12", 4, {"recommendations": "e/k4_plain"})
    assert toy.run("copying", "system shown copied in_place replaced_in_place") == [
        ("crag", 3, 0.667, 0, 0),
        ("crag_nr12", 8, 0.75, 0.5, 0.5),
        ("crag_nr2", 3, 0.667, 0.667, 1),
    ]


def test_a_pooled_rerank_does_not_lend_a_variant_anothers_reflections(toy):
    toy.stage("e/k0")
    pooled = {"recommendations": "e/k0", "reranks": "e/k0", "reflections": "e/k4", "retrievals": "e/k4"}
    toy.system("e/self", "self_reflection", 0, pooled)
    assert toy.run("FROM lineages WHERE k = 0", "retrievals reflections") == [(None, None)]


def test_reflection_confusion_counts_a_shared_stage_once(toy):
    assert toy.run("reflection_confusion", "truth verdict items share") == [
        ("target", "kept", 1, 1),
        ("not a target", "dropped", 1, 0.333),
        ("not a target", "kept", 2, 0.667),
    ]


def test_trace_follows_a_turn_through_every_step(toy):
    toy.add(
        "llm_calls",
        "e/k4_rag",
        "stage subject_id reply",
        ("reranks", "t0", "D####2"),
        ("reranks", "t1", "no"),
    )
    rows = toy.run("trace", "step text note is_target", turn="t0", variants="e/crag")
    assert rows == [
        ("dialogue", "I liked Q.", "seeker", False),
        ("dialogue", "Then?", "recommender", False),
        ("target", "C", None, True),
        ("query", "Q", None, False),
        *(("retrieved", name, "dropped" if name == "B" else "kept", name == "C") for name in "ABCD"),
        *(("listed", name, None, False) for name in "AXD"),
        *(("reranked", name, note, False) for name, note in zip("DAX", ("+2", "+1", "-1"), strict=True)),
        *(("final", name, None, False) for name in "DAX"),
        ("reply", "D####2", "reranks", False),
    ]
    latest = toy.run("trace", "step rank text", turn="t0", variants="e/crag", latest=1)
    assert [row for row in latest if row[0] == "dialogue"] == [("dialogue", 2, "Then?")]
    assert ("final", "failed") in toy.run("trace", "step note", turn="t1")
    assert len(set(toy.run("trace", "turn_id"))) == 1


def test_trace_memory_follows_a_question():
    toy = Toy()
    said = [("m1", "Ann", "I have a cat."), ("m2", "Bo", "Hello.")]
    toy.add("memories", "e", "memory_id speaker text", *said)
    toy.add("questions", "e", "question_id text answer evidence", ("q", "Ann's pet?", "cat", ["m1"]))
    toy.system("e/a", "bm25", 2, {"questions": "e", "memory_retrievals": "e/a", "answers": "e/a"})
    toy.add("memory_retrievals", "e/a", "rank memory_id", (1, "m2"), (2, "m1"), (3, "m3"), question_id="q")
    toy.add("answers", "e/a", "question_id answer status", ("q", "A dog", "ok"))
    assert toy.run("trace_memory", "step text is_target") == [
        ("dialogue", "Ann's pet?", False),
        ("target", "cat", True),
        ("target", "Ann: I have a cat.", True),
        ("retrieved", "Bo: Hello.", False),
        ("retrieved", "Ann: I have a cat.", True),
        ("answer", "A dog", False),
    ]


def test_invented_titles():
    toy = Toy()
    toy.system("e/z", "zero_shot", 0, {"recommendations": "e/k0"})
    listed = [
        ("A", "a", True),
        ("B", "b", False),
        ("Zed", None, False),
        ("Zed", None, False),
        ("Fake", None, False),
    ]
    toy.add("recommendations", "e/k0", "title item_id in_catalog", *listed, rank=1)
    toy.lists("recommendations", "e/k0", failed="")
    assert toy.run("invented_titles", "titles unmatched outside_catalog commonest") == [
        (5, 0.6, 0.2, "Zed; Fake")
    ]


def test_popularity_bias_and_coverage(toy):
    likes = zip("abcdefghix", (90, 8, 7, 6, 5, 4, 3, 2, 1, 0), strict=True)
    toy.add("catalog", "e", "item_id likes", *likes)
    columns = "mean_likes in_head targets_in_head coverage"
    assert toy.run("popularity_bias", columns) == [(32, 0.333, 0.5, 0.3)]
    assert toy.run("popularity_bias", columns, cutoff="1") == [(6, 0, 0.5, 0.1)]


def test_cost_counts_an_equal_request_once_and_never_guesses_a_price():
    toy, columns = Toy(), "stage model request_key status prompt_tokens completion_tokens cost_usd"
    paid = ("recommendations", "m", "same", "ok", 100, 10, 0.5)
    toy.add("llm_calls", "e/k0", columns, paid, ("recommendations", "m", "lost", "failed", 0, 0, None))
    toy.add("llm_calls", "e/k5", columns, paid, ("recommendations", "m", "own", "ok", 50, 5, 0.25))
    toy.add("llm_calls", "e/k5", columns, ("reranks", "n", "unpriced", "ok", 7, 3, None))
    toy.add("llm_calls", "f/k0", columns, paid)
    assert toy.run(
        "cost", "experiment stage asked requests failed prompt_tokens completion_tokens cost_usd"
    ) == [
        ("e", "recommendations", 4, 3, 1, 150, 15, 0.75),
        ("e", "reranks", 1, 1, 0, 7, 3, None),
        ("f", "recommendations", 1, 1, 0, 100, 10, 0.5),
    ]


def test_linking_confusion():
    toy = Toy()
    linked = [
        ("a", "a", "both"),
        ("a", "b", "char"),
        ("a", "b", "char"),
        ("a", "b", "none"),
        (None, "b", "word"),
    ]
    toy.add("mentions", "e", "char_item_id word_item_id method", *linked, (None, None, "text"))
    assert toy.run("linking_confusion", "matches verdict mentions share") == [
        ("different items", "char", 2, 0.667),
        ("different items", "none", 1, 0.333),
        ("same item", "both", 1, 1),
        ("word only", "word", 1, 1),
    ]


def test_attitude_confusion_takes_the_seekers_last_word():
    toy = Toy()
    turns = [("t0", 0, True), ("t1", 1, True), ("t2", 2, False)]
    toy.add("turns", "e", "turn_id position is_seeker", *turns, dialogue_id="d")
    read = [
        ("t0", "a", -1),
        ("t1", "a", 2),
        ("t2", "a", 0),
        ("t0", "b", -2),
        ("t0", "c", 0),
        ("t1", "d", None),
    ]
    toy.add("mentions", "e/read", "turn_id item_id attitude", *read)
    labels = [("a", True), ("b", False), ("c", None), ("d", True)]
    toy.add("liked_labels", "e", "item_id liked", *labels, dialogue_id="d")
    rows = toy.run("attitude_confusion", "label attitude items")
    assert rows == [("liked", 2, 1), ("disliked", -2, 1), ("did not say", 0, 1)]


def test_extraction_changes():
    toy, columns = Toy(), "turn_id item_id attitude"
    toy.add("turns", "e", "turn_id position", ("t0", 0), ("t1", 1))
    before = [("t0", "a", 1), ("t0", "b", 1), ("t0", "c", None), ("t1", "a", 1), ("t2", "a", 1)]
    toy.add("earlier_mentions", "e", columns, *before, status="ok")
    toy.add("mentions", "e", columns, ("t0", "a", 1), ("t0", "c", -2), ("t0", "d", 2), status="ok")
    toy.add("mentions", "e", columns, ("t1", None, None), status="failed")
    for unrelated in ("e/read", "f"):
        toy.add("mentions", unrelated, columns, ("t0", "z", 1), status="ok")
    assert toy.run("extraction_changes", "turn_id item_id change attitude_before attitude_after") == [
        ("t0", "b", "removed", 1, None),
        ("t0", "c", "attitude", None, -2),
        ("t0", "d", "added", None, 2),
        ("t1", "a", "failed", 1, None),
        ("t2", "a", "turn removed", 1, None),
    ]
