import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crag_assets.crag.replies import answer_pairs, answers_by_title, parse_pairs, parse_score, parse_titles
from crag_assets.sources.spelling import key_of
from crag_assets.sources.titles import split_year

TITLES = [
    "12 Angry Men",
    "1917",
    "2001: A Space Odyssey",
    "3:10 to Yuma",
    "300: Rise of an Empire",
    "(500) Days of Summer",
    "Mission: Impossible - Fallout",
    "Heat (1995)",
    "1917 (2019)",
    "M*A*S*H",
    "Won't You Be My Neighbor?",
    "#Alive",
    "Sorry to Bother You",
    "Dr. Strangelove or: How I Learned to Stop Worrying and Love the Bomb",
    "Everything, Everywhere, All At Once",
]
MARKERS = ["", "{n}. ", "{n}) ", "- ", "* ", "• ", "**{n}.** ", "### {n}. "]
WRAPPERS = ["{}", "**{}**", '"{}"', "“{}”", "{}  "]
EXPLANATIONS = ["", " - a tense story with great acting", ": A moving story about friends."]
quick = settings(max_examples=200, deadline=None, derandomize=True)


@quick
@given(
    st.lists(st.sampled_from(TITLES), min_size=1, max_size=5),
    st.sampled_from(MARKERS),
    st.sampled_from(WRAPPERS),
    st.sampled_from(EXPLANATIONS),
    st.sampled_from(["", "Sure! Here are some films you may enjoy:\n\n", "## Picks\n"]),
    st.sampled_from(["", "\n\nI hope you enjoy these!"]),
    st.sampled_from(["\n", "\r\n", "\n\n"]),
)
def test_titles_survive_any_dress(titles, marker, wrapper, explanation, before, after, newline):
    lines = [marker.format(n=n) + wrapper.format(title) + explanation for n, title in enumerate(titles, 1)]
    assert parse_titles(before + newline.join(lines) + after) == titles


@quick
@given(
    st.lists(st.tuples(st.sampled_from(TITLES), st.sampled_from(["-2", "0", "1", "char"])), max_size=5),
    st.sampled_from(MARKERS),
    st.sampled_from(WRAPPERS),
    st.sampled_from(["####", " #### ", "###"]),
)
def test_pairs_survive_any_dress(pairs, marker, wrapper, separator):
    lines = [
        marker.format(n=n) + wrapper.format(left) + separator + right
        for n, (left, right) in enumerate(pairs, 1)
    ]
    assert parse_pairs("Here you are:\n```\n" + "\n".join(lines) + "\n```") == pairs


@quick
@given(st.text('#*"1.- :()a\n_[]`', max_size=40) | st.text(max_size=40))
def test_any_reply_parses_to_tidy_text(text):
    for title in [*parse_titles(text), *(left for left, _ in parse_pairs(text))]:
        assert title and "\n" not in title and "####" not in title


@pytest.mark.parametrize(
    ("reply", "titles"),
    [
        ("1: Heat\n2: 1917", ["Heat", "1917"]),
        ("Heat\n2. Alien\n3. Up", ["Heat", "Alien", "Up"]),
        ("1. **Heat** (1995) - Crime\n   - Why: the shoot-out\n2. *Alien*", ["Heat (1995)", "Alien"]),
        ("1. Heat 2. Alien 3. Apollo 13 4. Up", ["Heat", "Alien", "Apollo 13", "Up"]),
        ("I'm sorry, but I can't help with that.", []),
        (
            "Sure, here are some you might enjoy: Heat, Mad Max: Fury Road, Up, 1917, and Alien.",
            ["Heat", "Mad Max: Fury Road", "Up", "1917", "Alien"],
        ),
        ("The plot is about a failed comedian.", []),
        ("", []),
    ],
)
def test_odd_lists(reply, titles):
    assert parse_titles(reply) == titles


def test_answers_go_by_title_not_by_place():
    reply = "Heat (1986)####-1\nAmelie (2001)####2\nHeat (1995)####1\nToy Story 2####0"
    titles = ["Heat (1995)", "Amélie", "Up", "Heat (1986)", "Toy Story 3"]
    assert answers_by_title(reply, titles) == ["1", "2", "", "-1", ""]
    assert list(map(parse_score, ["+2", "-1 (dull)", "1.0", "good"])) == [2, -1, 1, None]


def _records(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def _letters(title):
    """The authors' own parser drops brackets and opening numbers."""
    return re.sub(r"\d", "", key_of(re.sub(r"\(.*?\)", "", title)))


def test_recorded_extractions(data):
    for record in _records(data / "reddit_v2/replies_extract.jsonl"):
        expected = [(_letters(title), int(score.strip('"'))) for title, score in record["parsed"]]
        assert [(_letters(title), score) for title, score in answer_pairs(record["reply"])] == expected


@pytest.mark.parametrize(
    ("name", "answers"),
    [("link_reflect", "both|fuzzy|bm25|none|"), ("retrieval_reflect", "[01]"), ("rerank", "-?[012]")],
)
def test_recorded_judgements(data, name, answers):
    for record in _records(data / f"reddit_v2/replies_{name}.jsonl"):
        pairs = parse_pairs(record["reply"])
        assert len(pairs) == len(re.findall(r"\w.*####", record["reply"]))
        assert all(re.fullmatch(answers, right.lower()) for _, right in pairs), pairs


def test_recorded_recommendations(data):
    for record in _records(data / "reddit_v2/replies_recommend.jsonl"):
        assert list(map(_letters, parse_titles(record["reply"]))) == list(map(_letters, record["parsed"]))


@pytest.mark.parametrize("model", ["gpt-4", "gpt-3.5-turbo"])
def test_he_et_al_replies(data, model):
    for record in _records(data / f"he_et_al/inspired/{model}/extracted.jsonl"):
        reply = record["resp"]["choices"][0]["message"]["content"]
        numbered = re.findall(r"^\d+[.)] *(\S.*)", reply, re.MULTILINE)
        titles = parse_titles(reply)
        if len(numbered) > 1:
            assert len(titles) == len(numbered), reply
            assert all(
                key_of(line).startswith(key_of(split_year(title)[0]))
                for line, title in zip(numbered, titles, strict=True)
            )
        assert all(len(title) < 100 for title in titles), reply
