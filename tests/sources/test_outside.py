import pytest

from crag_assets.errors import CragError
from crag_assets.sources.outside import read_outside_rankings


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "turn_id,rank,item_id\nt1,10,5\nt2,,\nt1,9,007\n"),
        ("a.csv", "turn_id,rank,item_id\nt1,0,007\nt1,1,5\nt2,0,\n"),
        ("a.csv", "turn_id,score,item_id\nt1,0.2,5\nt1,0.9,007\nt2,,\n"),
        ("a.csv", "turn_id,item_id\nt1,007\nt1,5\nt2,\n"),
        ("a.csv", "turn_id,item_ids\nt1,007|5\nt2,\n"),
        ("a.jsonl", [{"turn_id": "t1", "item_ids": ["007", 5]}, {"turn_id": "t2", "item_ids": []}]),
    ],
)
def test_every_form_gives_the_same_ranking(save, name, content):
    rows = read_outside_rankings(save(name, content)).rows
    assert rows[["turn_id", "rank", "item_id"]].fillna("").values.tolist() == [
        ["t1", 1, "007"],
        ["t1", 2, "5"],
        ["t2", 0, ""],
    ]


def test_titles_stay_as_written(save):
    titles = ["I, Robot (2004)", "None", "1917", "None"]
    assert (
        read_outside_rankings(save("a.jsonl", [{"turn_id": 1, "titles": titles}])).rows["title"].tolist()
        == titles
    )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "turn_id,rank,title\nt,1,Up\nt,1,It\n", "line 3: turn 't' has rank 1 twice"),
        ("a.csv", "turn_id,rank,title\nt,,Up\n", "line 2: rank is empty"),
        ("a.csv", "turn_id,rank\nt,1\n", "no column for item_id or title"),
        ("a.jsonl", [{"turn_id": "t", "titles": ["Up"]}] * 2, "line 2: turn 't' has a second list"),
        ("a.jsonl", [{"turn_id": "t", "item_id": [1, 2]}], "Call a column of lists item_ids"),
    ],
)
def test_faults_are_named(save, name, content, message):
    with pytest.raises(CragError, match=message):
        read_outside_rankings(save(name, content))


def test_a_last_list_with_a_score_is_no_footer(save):
    rows = read_outside_rankings(save("a.csv", "turn_id,item_ids,score\nt1,1,0.5\nt2,2,0.7\n")).rows
    assert rows["turn_id"].tolist() == ["t1", "t2"]
