import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crag_assets.crag.reflect import VERDICTS
from crag_assets.crag.rerank import SCORES
from crag_assets.crag.score_replies import parse_numbered_scores, parse_title_scores
from crag_assets.llm.usable import UnusableReply, too_many_unanswered

TITLES = ["12 Angry Men", "1917", "Rocky II", "Rocky III", "The Matrix", "Dune (1984)", "Dune (2021)"]
MANGLED = {"#", "Birdman or"}
"""Candidates that the recording pipeline had cut short."""


def passed_over(titles, scores):
    return {title for title, score in zip(titles, scores, strict=True) if score is None}


def recorded(data, name):
    return [json.loads(line) for line in (data / f"reddit_v2/replies_{name}.jsonl").read_text().splitlines()]


def test_every_recorded_reflection_keeps_what_the_authors_kept(data):
    for record in recorded(data, "retrieval_reflect"):
        scores = parse_title_scores(record["reply"], record["candidates"], VERDICTS)
        kept = {title for title, score in zip(record["candidates"], scores, strict=True) if score}
        assert passed_over(record["candidates"], scores) <= MANGLED
        assert not too_many_unanswered(scores.count(None), len(scores))
        assert kept >= set(record["parsed"]) & set(record["candidates"])
        assert len(kept) == (record["reply"].count("####1") if record["candidates"] else 0)


def test_every_recorded_rerank_gives_the_authors_order(data):
    for record in recorded(data, "rerank"):
        titles = list(dict.fromkeys(record["candidates"]))
        scores = dict(zip(titles, parse_title_scores(record["reply"], titles, SCORES), strict=True))
        assert passed_over(titles, scores.values()) <= MANGLED
        assert not too_many_unanswered([*scores.values()].count(None), len(titles))
        both = set(titles) & set(record["parsed"]) - MANGLED
        ours = [title for title in sorted(titles, key=lambda title: -(scores[title] or 0)) if title in both]
        assert ours == [title for title in dict.fromkeys(record["parsed"]) if title in both]


def test_lines_are_matched_by_title_not_by_place():
    reply = "Here:\n1. **Matrix**####2\n1917####-1  \nInvented####2\nRocky III####+1\nDune (2021)####−2\n1917####2"
    assert parse_title_scores(reply, TITLES, SCORES) == [None, -1, None, 1, 2, None, -2]


@pytest.mark.parametrize("reply", ["Rocky III####2", "Rocky 4####2", "Rocky II####", "Rocky II: 2"])
def test_a_sequel_or_a_line_with_no_score_is_not_taken(reply):
    assert parse_title_scores(reply, ["Rocky II"], SCORES) == [None]


def test_namesakes_take_their_lines_in_turn():
    assert parse_title_scores("Dune####2\nUp####0\nDune####-1", ["Dune", "Dune", "Up"], SCORES) == [2, -1, 0]


@pytest.mark.parametrize("score", ["3", "10", "-3", "100", "0.8", "1.5", "1/10", "2 out of 5"])
def test_one_score_off_the_scale_spoils_its_reply(score):
    with pytest.raises(UnusableReply, match="scale of -2 to 2"):
        parse_title_scores(f"Up####1\nHeat####{score}", ["Up", "Heat"], SCORES)
    for form in ("1:1\n2:{}", "1. Up: 1\n2. Heat: {}"):
        with pytest.raises(UnusableReply, match="scale of -2 to 2"):
            parse_numbered_scores(form.format(score), 2, SCORES)


@pytest.mark.parametrize(
    "reply",
    [
        "1:2\n2:-1\n3:0",
        "3: 0, 1: +2, 2: −1",
        '{"1": 2, "2": -1, "3": 0}',
        "**1**: **2**\n**2**: **-1**\n**3**: 0\n9:2",
        "1. 1917: 2\n2. 2001: A Space Odyssey: -1\n3. Rocky 2 - 0",
        "1. 2\n2. -1\n3. 0",
    ],
)
def test_numbered_scores_as_models_write_them(reply):
    assert parse_numbered_scores(reply, 3, SCORES) == [2, -1, 0]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text("12-:#. \nRocky", max_size=60))
def test_any_reply_gives_one_score_on_the_scale_or_none_for_each_candidate(reply):
    for parse, asked in ((parse_numbered_scores, len(TITLES)), (parse_title_scores, TITLES)):
        with suppress(UnusableReply):
            scores = parse(reply, asked, SCORES)
            assert len(scores) == len(TITLES)
            assert set(scores) <= {None, *SCORES}
