import json

import pytest

from crag_assets.errors import CragError
from crag_assets.sources.he import read_entity_names, read_he_turns, read_recorded_replies

ENTITIES = {"<http://x/Spider-Man_(2002_film)>": 0, "<http://x/Face/Off>": 1, "<http://x/Spider-Man>": 2}


def test_names_and_targets_keep_their_order_and_repeats(save):
    entities = save("entity2id.json", json.dumps(ENTITIES))
    assert read_entity_names(entities) == ["Spider Man", "Off"]
    turn = {"dialog_id": "test_20", "turn_id": 94, "rec": [1, 0, 2], "prev_entity": [1]}
    row = read_he_turns(save("test.jsonl", [turn]), entities).iloc[0]
    assert (row["turn_id"], row["dialogue_id"], list(row["targets"])) == (
        "94",
        "20",
        ["Off", "Spider Man", "Spider Man"],
    )
    with pytest.raises(CragError, match=r"test.jsonl, line 1: it names an entity"):
        read_he_turns(save("test.jsonl", [{**turn, "rec": [9]}]), entities)


def test_recorded_replies_in_each_form(save):
    forms = [
        {"model": "m", "choices": [{"message": {"content": "a"}}]},
        {"choices": [{"text": "b"}]},
        "c",
        {"error": 1},
    ]
    records = [{"index": index, "resp": resp} for index, resp in enumerate(forms)]
    replies = read_recorded_replies(save("a.jsonl", records[::-1])).fillna("")
    assert replies.values.tolist() == [[0, "m", "a"], [1, "", "b"], [2, "", "c"], [3, "", ""]]
    with pytest.raises(CragError, match="line 5: index 0 is there twice"):
        read_recorded_replies(save("a.jsonl", records * 2))
    with pytest.raises(CragError, match="no `resp` holds a reply"):
        read_recorded_replies(save("a.jsonl", records[3:]))


def test_real_names_equal_those_that_their_scorer_recorded(data):
    folder = data / "he_et_al/inspired"
    recorded = [json.loads(line) for line in (folder / "gpt-4/extracted.jsonl").read_text().splitlines()]
    turns = read_he_turns(folder / "test.jsonl", folder / "entity2id.json", data / "inspired/test.tsv")
    assert turns["targets"].map(list).tolist() == [one["gt_list"] for one in recorded]
    assert turns["seen"].map(list).tolist() == [one["prev_list"] for one in recorded]
    replies = read_recorded_replies(folder / "gpt-4/extracted.jsonl")
    assert (replies["reply"].count(), set(replies["model"])) == (228, {"gpt-4-0314"})
