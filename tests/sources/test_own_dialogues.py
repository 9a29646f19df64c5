import pandas as pd
import pytest

from crag_assets.errors import CragError
from crag_assets.plugins import Plugin
from crag_assets.sources.config import DataConfig
from crag_assets.sources.own_dialogues import read_dialogues

PAIR = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Try Up"}]


def turns(path, **settings):
    config = DataConfig(**settings)
    return read_dialogues(
        path,
        config.dialogue_columns,
        config.seeker_roles,
        config.recommender_roles,
        config.plugin and Plugin(config.plugin),
    ).rows


def splits(rows):
    return rows.groupby("split")["dialogue_id"].unique().map(list).to_dict()


def test_openai_messages_become_a_chain_of_turns(save):
    messages = [
        {"role": "system", "content": "Be kind"},
        {"role": "User", "content": [{"type": "text", "text": "Hi"}, {"type": "image_url", "image_url": {}}]},
        {"role": "user", "content": "Like Up?"},
        {"role": "assistant", "tool_calls": []},
        {"role": "tool", "content": "42"},
        {"role": "assistant", "content": "Coco"},
    ]
    rows = turns(save("a.jsonl", [{"id": name, "user": "ann", "messages": messages} for name in "abc"]))
    assert rows.fillna({"parent_id": ""}).head(2)[
        ["turn_id", "parent_id", "is_seeker", "text", "user_id"]
    ].values.tolist() == [
        ["a:2", "", True, "Hi Like Up?", "ann"],
        ["a:5", "a:2", False, "Coco", "ann"],
    ]


def test_every_form_gives_the_same_turns(save, tmp_path):
    frame = pd.DataFrame({"conversation_id": list("abc"), "messages": [PAIR] * 3})
    frame.to_csv(tmp_path / "pandas.csv")
    frame.to_parquet(tmp_path / "nested.parquet")
    shuffled = "dialog_id,turn,speaker,text\n" + "".join(
        f"{name},10,BOT,Try Up\n{name},9,seeker,Hi\n" for name in "abc"
    )
    sharegpt = [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Try Up"}]
    clean = turns(save("clean.jsonl", frame.to_dict("records")))
    assert len(clean) == 6
    for path in (
        tmp_path / "pandas.csv",
        tmp_path / "nested.parquet",
        save("rows.csv", shuffled),
        save("sharegpt.jsonl", [{"id": name, "conversations": sharegpt} for name in "abc"]),
    ):
        pd.testing.assert_frame_equal(turns(path), clean)


def test_dialogues_split_by_time_or_else_by_order(save):
    records = [{"id": day, "messages": PAIR} for day in range(20, 0, -1)]
    by_order = splits(turns(save("a.jsonl", records)))
    assert (by_order["validation"], by_order["test"]) == (["4", "3"], ["2", "1"])
    by_time = splits(turns(save("a.jsonl", [{**one, "date": f"2024-01-{one['id']:02}"} for one in records])))
    assert (len(by_time["train"]), by_time["validation"], by_time["test"]) == (16, ["17", "18"], ["19", "20"])


def test_a_split_column_is_kept_and_a_missing_validation_set_held_out(save):
    records = [{"messages": PAIR, "split": split} for split in ("TEST", "train", "train", "train")]
    assert splits(turns(save("a.jsonl", records))) == {
        "test": ["1"],
        "train": ["2", "3"],
        "validation": ["4"],
    }


def test_system_recommends_only_when_listed(save):
    path = save(
        "a.csv", "dialogue_id,role,text\n" + "".join(f"{n},User,Hi\n{n},System,Up\n" for n in range(3))
    )
    with pytest.raises(CragError, match="`system` counts only when it is listed"):
        turns(path)
    assert turns(path, recommender_roles=["system"])["is_seeker"].tolist() == [True, False] * 3


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "dialogue_id,role,text\n1,user,Hi\n1,clerk,Up\n", "line 3: unknown role 'clerk'"),
        ("a.csv", "id,role,text\n1,user,Hi\n", "no column for dialogue_id or messages"),
        (
            "a.csv",
            "dialogue_id,role,text,split\n1,user,Hi,train\n1,bot,Up,test\n",
            "line 2: dialogue '1' has 2 splits",
        ),
        ("a.jsonl", [{"messages": PAIR, "split": "holdout"}], "line 1: split 'holdout' is not train"),
        (
            "a.jsonl",
            [{"messages": PAIR}, {"messages": ["Hi"]}],
            "line 2: messages .* is not a list of messages",
        ),
        ("a.jsonl", [{"id": 1, "messages": PAIR}] * 2, "line 2: dialogue '1' is there twice"),
        ("a.jsonl", [{"messages": PAIR}] * 2, "too few training dialogues"),
    ],
)
def test_faults_are_named(save, name, content, message):
    with pytest.raises(CragError, match=message):
        turns(save(name, content))


@pytest.mark.parametrize("wrap", ["rows", "__import__('pandas').DataFrame(rows)"])
def test_a_plugin_gives_rows_from_any_format(save, wrap):
    source = f"""
def read(path):
    rows = [
        {{"dialogue_id": number, "role": role, "text": text}}
        for number, line in enumerate(path.read_text().splitlines())
        for role, text in zip(["user", "assistant"], line.split(" => "))
    ]
    return {wrap}
"""
    rows = turns(save("log.txt", "Hi => Up\n" * 3), plugin=f"{save('mine.py', source)}:read")
    assert rows["text"].tolist() == ["Hi", "Up"] * 3
