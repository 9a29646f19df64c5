import json
import re

import pytest

from crag_assets.errors import CragError
from crag_assets.sources import redial
from crag_assets.sources.he import read_he_turns

MOVIES = "movieId,movieName,nbMentions\r\n1,Heat  (1995),50\r\n2, Why Him%3F ,60\r\n3,Up (2009),70\r\n"


def record(conversation, *messages, form=(), **more):
    return {
        "conversationId": str(conversation),
        "initiatorWorkerId": 7,
        "initiatorQuestions": {film: {"liked": liked} for film, liked in form} or [],
        "messages": [
            {"messageId": n, "senderWorkerId": worker, "text": text} for n, worker, text in messages
        ],
        **more,
    }


@pytest.fixture
def files(save):
    train = [
        record(5, (50, 7, "@1 and @1"), form=[("1", 1)], reconstructed=True),
        record(9_000_002, (93, 7, "@1"), reconstructed=True),
        record(8, (80, 7, "@2"), form=[("2", 0)]),
        record(6, (60, 7, "Hi")),
        record(9, (70, 7, "Hi"), reconstructed=True),
    ]
    said = [
        (90, 8, "Hello"),
        (91, 7, "I like @2 &amp; @3"),
        (92, 7, " "),
        (93, 7, "@3 at @999"),
        (94, 8, "@1"),
    ]
    test = [record(20, *said, form=[("3", 2)])]
    return save("movies.csv", MOVIES), save("train.jsonl", train), save("test.jsonl", test), 1


def test_runs_of_messages_are_merged_with_titles_spelt_out(files):
    turns = redial.read_redial_turns(*files).rows
    assert turns[turns["split"] == "test"][["turn_id", "is_seeker", "text", "user_id"]].values.tolist() == [
        ["90", False, "Hello", "7"],
        ["93", True, "I like Why Him? & Up (2009) Up (2009) at @999", "7"],
        ["94", False, "Heat (1995)", "7"],
    ]
    assert turns["turn_id"].is_unique
    marks = redial.read_redial_marks(*files)
    assert marks[marks["turn_id"] == "93"][["position", "item_id"]].values.tolist() == [[0, "2"], [1, "3"]]


def test_the_latest_unchanged_dialogues_validate(files):
    output = redial.read_redial_turns(*files)
    dialogues = output.rows.drop_duplicates("dialogue_id")
    assert dialogues["dialogue_id"].tolist() == ["5", "9000002", "6", "8", "9", "20"]
    assert dialogues["split"].tolist() == ["train", "train", "train", "validation", "train", "test"]
    assert dialogues["user_id"].notna().tolist() == [False, False, True, True, False, True]
    assert output.notes["reconstructed_dialogues"] == 3


def test_popularity_counts_training_dialogues_only(files, save):
    info = save(
        "info.json", json.dumps({"1": {"genre": ["Crime"], "director": ["Mann"], "writer": ["Mann"]}})
    )
    items = redial.read_redial_items(files[0], files[1], 1, info)
    assert items[["title", "popularity"]].values.tolist() == [["Heat", 2], ["Why Him?", 0], ["Up", 0]]
    assert (list(items["genres"][0]), list(items["people"][0])) == (["crime"], ["Mann"])


def test_an_entry_tells_nothing_of_a_film_that_training_does_not_name(files, save):
    entry = {"genre": ["Drama"], "plot": "A plot.", "star": ["A Name"], "imdb_id": "tt0000001"}
    full, least = (json.dumps(dict.fromkeys(ids, entry)) for ids in ("123", "1"))
    items = redial.read_redial_items(*files[:2], 1, save("full.json", full))
    assert items.equals(redial.read_redial_items(*files[:2], 1, save("least.json", least)))
    assert items["description"].notna().tolist() == [True, False, False]


def test_liked_labels(files):
    labels = redial.read_liked_labels(*files[1:])
    assert labels["split"].tolist() == ["train", "validation", "test"]
    assert labels["liked"].to_numpy(object, na_value=None).tolist() == [True, False, None]


def test_a_cut_or_foreign_file_is_named(files, save):
    with pytest.raises(CragError, match=r"cut.jsonl, line 5: not whole JSON"):
        redial.read_liked_labels(save("cut.jsonl", files[1].read_bytes()[:-20]), files[2], 1)
    with pytest.raises(CragError, match=r"other.jsonl, line 1: .*conversationId"):
        redial.read_liked_labels(save("other.jsonl", [{"a": 1}]), files[2], 1)


def test_real_turns_are_those_of_he_et_al(data):
    names = ("movies_with_mentions.csv", "train_data.jsonl", "test_data.jsonl")
    output = redial.read_redial_turns(*(data / "redial" / name for name in names), 1000)
    assert [output.notes[f"{split}_dialogues"] for split in ("train", "validation", "test")] == [
        9006,
        1000,
        1342,
    ]
    source = data / "he_et_al/redial/test.jsonl"
    he = read_he_turns(source, source.with_name("entity2id.json"))
    ours = output.rows.set_index("turn_id").loc[he["turn_id"]]
    theirs = [json.loads(line) for line in source.read_text().splitlines()]
    assert len(ours) == 3552 and not ours["is_seeker"].any()
    assert ours["dialogue_id"].tolist() == he["dialogue_id"].tolist()
    letters = re.compile(r"%\w\w|\W")
    assert [letters.sub("", text) for text in ours["text"]] == [
        letters.sub("", turn["resp"]) for turn in theirs
    ]
    new = [
        target not in list(seen)
        for targets, seen in zip(he["targets"], he["seen"], strict=True)
        for target in targets
    ]
    assert (len(new), sum(new)) == (4778, 4288)
