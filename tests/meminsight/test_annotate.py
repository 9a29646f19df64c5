import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crag_assets.llm.messages import Reply
from crag_assets.meminsight.annotate import AnnotationConfig, annotate_items, annotate_texts, opening_messages
from crag_assets.meminsight.attributes import attribute_strings
from crag_assets.meminsight.pairs import format_pairs, parse_pairs
from crag_assets.meminsight.texts import fill
from crag_assets.store.tables.recommending import RETRIEVALS
from crag_assets.store.tables.sources import ITEMS
from tests.support.memory_runs import Scripted


@pytest.mark.parametrize(
    "reply",
    [
        "[genre]<Film Noir>\n[release year]<1949>",
        "Here you go:\n1. [Genre] <Film Noir>  \n2. [release_year]: <1949>\n3. [director]<N/A>",
        "```\n**[genre]**<Film Noir>, [genre]<film noir>, [release year]<1949>\n```",
        "Attributes:\n- **Genre**: Film Noir\r\n- Release year: 1949\n",
        "[genre] Film Noir\n[release year] 1949",
        "[genre]<Film Noir>\n[release year] 1949",
        '{\n  "genre": "Film Noir",\n  "release_year": 1949\n}',
    ],
)
def test_pairs_are_read_as_models_write_them(reply):
    assert parse_pairs(reply) == (("genre", "Film Noir"), ("release year", "1949"))


@pytest.mark.parametrize("reply", ["Error: the model is overloaded", "Sorry: no", "Nota: no puedo ayudar."])
def test_an_excuse_is_no_attribute(reply):
    assert parse_pairs(reply) == ()


@settings(derandomize=True, max_examples=60)
@given(st.text(alphabet="[]<>: \nab1*-_", max_size=60))
def test_what_was_parsed_survives_being_written_and_read_again(reply):
    pairs = parse_pairs(reply)
    assert parse_pairs(format_pairs(pairs)) == pairs


def test_each_text_gets_a_status_whatever_happened():
    replies = {"a": "[x]<y>", "b": "I cannot help with that.", "c": Reply("failed", key="k")}
    found = annotate_texts(["a", "b", "c"], Scripted(replies.get), AnnotationConfig())
    assert [(each.status, each.answer) for each in found] == [
        ("ok", (("x", "y"),)),
        ("refused", None),
        ("failed", None),
    ]


def test_names_and_phrases_copied_from_the_examples_are_dropped():
    ask = Scripted(lambda text: "[topic]<flea market>\n[person]<Otto>\n[emotion]<calm>")
    copied, true = annotate_texts(["Mel: What now?", "Otto: A Flea Market!"], ask, AnnotationConfig())
    assert copied.answer == (("emotion", "calm"),)
    assert len(true.answer) == 3


def test_the_examples_show_the_order_that_is_asked_for():
    config = AnnotationConfig(
        prompts={"turn": {"instruction": "", "examples": [("one two", "[b]<two> [a]<one>")]}}
    )
    assert opening_messages(config, "turn", "priority", "film")[-1][1] == "[b]<two>\n[a]<one>"
    assert opening_messages(config, "turn", "basic", "film")[-1][1] == "[a]<one>\n[b]<two>"


def test_a_value_is_never_filled_in_again():
    assert fill("{a} {b} {json}", a="{b}", b=2) == "{b} 2 {json}"


def test_only_retrieved_items_are_annotated_and_as_their_own_kind():
    items = ITEMS.frame([{"item_id": "1", "title": "Emma", "year": 1815}, {"item_id": "2", "title": "Dune"}])
    rows = [("t", 1, "1"), ("u", 1, "1"), ("v", 0, None)]
    retrievals = RETRIEVALS.frame(dict(zip(("turn_id", "rank", "item_id"), row, strict=True)) for row in rows)
    ask = Scripted(lambda text: "[genre]<romance>\n[mood]<wry>")
    output = annotate_items(retrievals, items, ask, AnnotationConfig(), "book", "priority")
    assert ask.prompts == ["Emma (1815)"]
    assert "a book" in ask.requests[0].messages[0][1]
    assert attribute_strings(output.rows) == {"1": "[genre]<romance> [mood]<wry>"}
