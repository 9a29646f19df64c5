from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crag_assets.evaluate.metrics import summarise
from crag_assets.linking.attitude import (
    WEIGHTS,
    found_attitudes,
    may_be_unfavourable,
    passage_attitudes,
    span_attitudes,
    sure_dislikes,
)
from crag_assets.linking.attitude_scores import REDIAL_FILES, Form, measure_attitudes, score_dislikes
from crag_assets.linking.dislikes import Turn, disliked_items, title_spans
from crag_assets.linking.mentions import match_mentions
from crag_assets.linking.windows import Passage
from training.attitudes.written import held_out


@pytest.mark.parametrize(
    ("text", "attitudes"),
    [
        ("Alien", [1]),
        ("Something like Alien", [1]),
        ("got anything like Alien?", [1]),
        ("I loved Heat but hated Alien", [2, -2]),
        ("Anything but Inception", [-1]),
        ("Rocky, not Rocky IV", [1, -1]),
        ("Alien was too scary", [-2]),
        ("Loved Alien. Not a fan of the sequel.", [2]),
        ("Not a fan of Alien, Heat (1995) or Rocky", [-2, -2, -2]),
        ("I didn't really like Inception. Alien was great though", [-2, 2]),
        ("Alien and Inception were awful", [-2, -2]),
        ("Alien is not bad", [2]),
        ("Heat (1986) wasn't very good", [-2]),
        ("I haven't seen Inception", [0]),
        ("what is Inception about?", [0]),
        ("is Inception any good?", [0]),
        ("I hate gore, but something like Alien is fine", [1]),
        ("I saw Inception and hated it", [-2]),
        ("I saw Inception yesterday. It was awful.", [-2]),
        ("I watched Inception. Total waste of time.", [-2]),
        ("Inception is so annoying", [-2]),
        ("loved Alien but Inception bored me to tears", [2, -2]),
        ("nothing like Inception please", [-1]),
        ("I can't recommend Inception enough.", [2]),
        ("I would add more if not :)\n\nInception\n\nAlien", [1, 1]),
        ("Did not like:\n\n1. Inception\n2. Alien", [-2, -2]),
        ("Inception - 9/10\nAlien - 2/10", [2, -2]),
    ],
)
def test_attitudes_to_titles(linker, text, attitudes):
    assert found_attitudes([text], linker.find([text])) == [attitudes]


@pytest.mark.parametrize("name", ["validation", "test"])
def test_wordings_that_training_never_saw_are_read(name):
    right = [
        fit[attitude + 2]
        for (text, spans), _, fits in held_out(name)
        for fit, attitude in zip(fits, span_attitudes(text, spans), strict=True)
    ]
    assert sum(right) / len(right) > 0.85


def test_any_spans_in_any_order():
    text = "I love comedies, but the second one was awful"
    assert span_attitudes(text, [(21, 35), (7, 15), (21, 35)]) == [-2, 2, -2]
    assert span_attitudes(text, []) == []


def test_a_reply_speaks_for_its_own_writer():
    assert span_attitudes("I loved Alien", [(8, 13)], reply="Really? I thought it was dull.") == [-2]
    assert span_attitudes("I loved Alien", [(8, 13)], reply="Never seen it.") == [0]


def seeker(text, *titles):
    return Turn(text, True, tuple((title.lower(), title) for title in titles))


def recommender(text, *titles):
    return seeker(text, *titles)._replace(is_seeker=False)


def test_the_seekers_last_stated_attitude_stands():
    refused = [
        recommender("How about Heat (1995)?", "Heat"),
        seeker("I didn't like that one. I loved Up", "Up"),
    ]
    dialogues = [
        refused,
        [*refused, recommender("Why?"), seeker("Who directed Heat?", "Heat")],
        [*refused, recommender("Why?"), seeker("I mixed them up. I loved Heat!", "Heat")],
        [recommender("I hated Heat", "Heat")],
        [],
    ]
    assert disliked_items(dialogues) == [{"heat"}, {"heat"}, set(), set(), set()]


def test_a_title_is_located_as_whole_words_and_by_its_capitals_first():
    assert title_spans("Item: I saw It and hated it", "It") == [(12, 14)]
    assert title_spans("İ saw alien", "Alien") == [(6, 11)]


def test_scores_match_a_case_worked_by_hand():
    liked = {"a": False, "b": False, "c": False, "d": True, "e": True, "f": None}
    scores = score_dislikes([Form("1", [seeker("A", "A")], liked)], [{"a", "d", "f"}])
    means = {(row["slice"], row["metric"]): row["value"] for row in summarise(scores).rows.to_pylist()}
    measures = "dislike_precision", "dislike_recall", "dislike_f1", "like_f1"
    assert [means["all", name] for name in measures] == pytest.approx([1 / 2, 1 / 3, 2 / 5, 2 / 5])
    assert means["named_by_seeker", "dislike_f1"] == 1


@st.composite
def passages(draw):
    text = draw(st.text("awful not good,.\n(1999)/İ", max_size=120))
    edges = sorted(draw(st.lists(st.integers(0, len(text)), max_size=6)))
    return Passage(text, list(zip(edges[::2], edges[1::2], strict=False)))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.tuples(passages(), st.none() | passages()), max_size=4))
def test_no_passage_changes_how_another_is_read(batch):
    assert passage_attitudes(batch) == [passage_attitudes([each])[0] for each in batch]


def test_a_dislike_is_no_like_even_with_no_llm(linker):
    (mentions,) = match_mentions(["I hated Inception but loved Alien"], linker)
    assert [(one.item_id, one.attitude) for one in mentions] == [("inception", -2), ("alien", None)]


def test_the_weights_are_small():
    assert WEIGHTS.stat().st_size < 500_000


def test_any_wording_of_a_dislike_is_put_to_the_model_in_thrifty_mode():
    texts = "Alien. Total waste of time.", "Alien is so annoying", "Alien put me to sleep", "I loved Alien"
    assert [*map(may_be_unfavourable, texts)] == [True, True, True, False]


def test_dislikes_on_the_validation_forms_keep_twice_the_f1_of_rules(data):
    """`tests.benchmarks.attitude_f1` gives the rules .223 for dislikes and .974 for likes."""
    rows = measure_attitudes([data / "redial" / name for name in REDIAL_FILES], "validation").rows.to_pylist()
    means = {row["metric"]: row["value"] for row in rows if row["slice"] == "all"}
    assert means["dislike_f1"] > 2 * 0.223
    assert means["like_f1"] > 0.974


def test_a_label_with_no_unfavourable_word_needs_more_certainty():
    texts = ["Dredd has nearly the same plot.", "Dredd was awful."]
    found = [[SimpleNamespace(start=0, end=5)]] * 2
    assert sure_dislikes(texts, found) == [[None], [-2]]
