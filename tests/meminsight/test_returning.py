import json
import math
import re
from datetime import UTC, datetime

import pytest

from crag_assets.dialogue.contexts import build_queries
from crag_assets.dialogue.query import queries_frame, read_queries
from crag_assets.meminsight.cases import returning_cases
from crag_assets.meminsight.histories import SeekerHistories
from crag_assets.meminsight.recommend import MEMORY_RECOMMENDATIONS
from crag_assets.meminsight.returning import ReturningConfig, remember_users
from crag_assets.meminsight.samples import sample_cases
from crag_assets.meminsight.scores import score_recommendations
from crag_assets.sources.dialogues import Mark, SourceDialogue, SourceMessage, marks_table, turns_table
from crag_assets.sources.redial import read_redial_marks, read_redial_turns
from crag_assets.store.tables.conversations import MEMORY_CASES
from crag_assets.store.tables.sources import ITEMS

ITEM_ROWS = ITEMS.frame({"item_id": name, "title": name.upper()} for name in "abcdefgh")


def dialogue(name, seeker, reply="h", user="u", days=(None, None)):
    """The seeker names items with attitudes, and the recommender answers with one."""
    asked, answered = (day and datetime(2020, 1, day, tzinfo=UTC) for day in days)
    marks = [Mark(item, item, attitude) for item, attitude in seeker.items()]
    turns = [
        SourceMessage(f"{name}s", True, f"asks in {name}", marks, asked),
        SourceMessage(f"{name}r", False, f"replies in {name}", [Mark(reply, reply)], answered),
    ]
    return SourceDialogue(name, "test", turns, user)


def tables(*dialogues):
    return turns_table(dialogues), marks_table(dialogues)


def remembered(turns, mentions, turn_id, **settings):
    queries = queries_frame(build_queries(turns, mentions, [turn_id]))
    return read_queries(remember_users(queries, turns, mentions, ITEM_ROWS, ReturningConfig(**settings)))[0]


def test_only_this_seekers_own_earlier_words_are_remembered():
    turns, mentions = tables(
        dialogue("100", {"e": 2}),
        dialogue("9", {"a": 2, "b": -2, "c": -1}),
        dialogue("8", {"f": 2}, user="other"),
        dialogue("7", {"g": 2}, user=None),
        dialogue("10", {"c": 2, "d": 1}),
    )
    assert remembered(turns, mentions, "10r", join_below=2).liked == ["c", "d"]
    query = remembered(turns, mentions, "10r", join_below=3)
    assert (query.liked, query.seeds, query.named) == (["c", "d", "a"], ["a"], ["c", "d", "b"])
    assert query.notes == "They liked: A. They disliked: B."
    first = remembered(turns, mentions, "9r")
    assert (first.liked, first.seeds, first.notes) == (["a"], [], None)


def test_the_newest_opinion_stands_and_the_newest_likes_are_kept():
    turns, mentions = tables(
        dialogue("1", {"a": 2, "b": -2, "c": 2}),
        dialogue("2", {"a": -2, "b": None, "d": None}),
        dialogue("3", {}),
    )
    query = remembered(turns, mentions, "3r", max_items=1)
    assert (query.liked, query.named) == (["d"], ["a", "b"])


def test_times_overrule_ids_and_an_overlapping_dialogue_is_not_earlier():
    histories = SeekerHistories(
        *tables(
            dialogue("1", {"a": 2}, days=(5, 6)),
            dialogue("2", {"b": 2}, days=(1, 2)),
            dialogue("3", {"c": 2}, days=(3, 5)),
        )
    )
    assert (list(histories.before("1")), list(histories.before("2"))) == (["b"], [])


def test_a_case_holds_nothing_from_the_cut_onward():
    cases = returning_cases(
        *tables(dialogue("1", {"a": 2}), dialogue("2", {"b": 2}, "g"), dialogue("3", {"c": 2}))
    )
    rows = MEMORY_CASES.conform(cases).to_pylist()
    assert [(row["case_id"], row["history"], row["targets"]) for row in rows] == [
        ("2r", ["a"], ["g"]),
        ("3r", ["a", "b"], ["h"]),
    ]
    assert [said["text"] for said in rows[0]["context"]] == ["asks in 2"]
    assert [list(history) for history in sample_cases(cases, None, 0, 1).history] == [["a"], ["b"]]


def test_real_histories_come_from_the_seekers_earlier_test_dialogues_alone(data):
    files = [
        data / "redial" / name for name in ("movies_with_mentions.csv", "train_data.jsonl", "test_data.jsonl")
    ]
    cases = returning_cases(read_redial_turns(*files, 100).rows, read_redial_marks(*files, 100))
    first_named = {}
    for record in map(json.loads, files[2].read_text().splitlines()):
        seeker, number = record["initiatorWorkerId"], int(record["conversationId"])
        own = " ".join(each["text"] for each in record["messages"] if each["senderWorkerId"] == seeker)
        for item in re.findall(r"@(\d+)", own):
            first_named[str(seeker), item] = min(number, first_named.get((str(seeker), item), number))
    assert len(cases) > 1000
    for case in cases.itertuples():
        assert all(first_named[case.user_id, item] < int(case.dialogue_id) for item in case.history)
        assert not {item for said in case.context for item in said["item_ids"]} & set(case.targets)


def test_unmatched_repeated_and_named_titles_give_up_their_places():
    cases = MEMORY_CASES.frame([{"case_id": "x", "dialogue_id": "d", "named": ["n"], "targets": ["a", "z"]}])
    listed = {
        "case_id": "x",
        "item_ids": [None, "n", "b", "b", "a"],
        "status": "ok",
        "memories": 3,
        "omitted": 0,
    }
    rows = score_recommendations(MEMORY_RECOMMENDATIONS.frame([listed]), cases).rows.to_pylist()
    scores = {(row["metric"], row["cutoff"]): row["value"] for row in rows}
    assert (scores["recall", 1], scores["recall", 5], scores["memories_used", None]) == (0, 0.5, 3)
    assert scores["ndcg", 5] == pytest.approx((1 / math.log2(3)) / (1 + 1 / math.log2(3)))
