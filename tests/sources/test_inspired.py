import json
import re

from crag_assets.sources import inspired
from crag_assets.sources.he import read_he_turns


def dialogues(*ids, film):
    rows = (
        f"{name}\tSEEKER\tI saw QUOTATION_MARKUpQUOTATION_MARK\tUp (2009)\n{name}\tSEEKER\t And you?\t\n"
        f"{name}\tRECOMMENDER\tThese\t{film};  Heat (1995); {film}\n"
        for name in ids
    )
    return "dialog_id\tspeaker\ttext\tmovies\n" + "".join(rows)


def test_turns_marks_and_items(save):
    files = [
        save(f"{n}.tsv", dialogues(n, film=film))
        for n, film in enumerate(["It (2017)", "Us (2019)", "Her (2013)"])
    ]
    turns = inspired.read_inspired_turns(*files).rows
    assert turns.head(2)[["turn_id", "text"]].values.tolist() == [
        ["0:0", 'I saw "Up" And you?'],
        ["0:1", "These"],
    ]
    assert turns["split"].unique().tolist() == ["train", "validation", "test"]
    assert inspired.read_inspired_marks(*files)["item_id"].head(3).tolist() == [
        "Up (2009)",
        "It (2017)",
        "Heat (1995)",
    ]
    items = inspired.read_inspired_items(*files)
    assert dict(zip(items["title"], items["popularity"], strict=True)) == {
        "Heat": 1,
        "Her": 0,
        "It": 1,
        "Up": 1,
        "Us": 0,
    }


def test_dev_stands_in_for_training_with_its_latest_fifth_held_out(save):
    dev, test = save("dev.tsv", dialogues(*"51234", film="It")), save("test.tsv", dialogues("9", film="It"))
    turns = inspired.read_inspired_turns(None, dev, test).rows.drop_duplicates("dialogue_id")
    assert turns["dialogue_id"].tolist() == list("123459")
    assert turns["split"].tolist() == ["train"] * 4 + ["validation", "test"]


def test_real_turns_are_those_of_he_et_al(data):
    test, folder = data / "inspired/test.tsv", data / "he_et_al/inspired"
    turns = inspired.read_inspired_turns(None, data / "inspired/dev.tsv", test).rows
    he = read_he_turns(folder / "test.jsonl", folder / "entity2id.json", test)
    ours = turns.set_index("turn_id").loc[he["turn_id"]]
    theirs = [json.loads(line) for line in (folder / "test.jsonl").read_text().splitlines()]
    assert len(ours) == 228 and set(ours["split"]) == {"test"}
    assert [re.sub(r"\W", "", text) for text in ours["text"]] == [
        re.sub(r"\W", "", turn["resp"]) for turn in theirs
    ]
