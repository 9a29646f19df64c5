from datetime import UTC, datetime

import pandas as pd
import pytest

from crag_assets.errors import CragError
from crag_assets.sources.chats import read_memories, read_questions

TURNS = pd.DataFrame(
    [
        ("x", "h", "0", "1", datetime(2024, 1, 6, 19, 13), "user", 'I keep bees, "lots".\nThey sting.'),
        ("y", "h", "0", "1", datetime(2024, 1, 7), "user", "My cello is old."),
        ("x", "h", "1", "1", datetime(2024, 1, 8), "assistant", "NA"),
        ("y", "h", "D1:2", "2", datetime(2024, 1, 9), "user", "Soup again."),
    ],
    columns=["set", "history", "turn_id", "session", "time", "speaker", "text"],
)
QUESTIONS = pd.DataFrame(
    [
        ("x", "h", "Any bees?", ["0", "1"], "fact"),
        ("y", "h", "Soup?", ["0"], "fact"),
        ("y", "h", "Why?", [], None),
    ],
    columns=["set", "history", "question", "evidence", "kind"],
)
WRITERS = {
    "parquet": lambda table, path: table.to_parquet(path),
    "csv": lambda table, path: table.to_csv(path, index=False),
    "jsonl": lambda table, path: table.to_json(path, orient="records", lines=True, date_format="iso"),
}


def write_chats(folder, turns=TURNS, questions=QUESTIONS, ending="parquet"):
    folder.mkdir(exist_ok=True)
    for name, table in ("turns", turns), ("questions", questions):
        WRITERS[ending](table, folder / f"{name}.{ending}")
    return folder


@pytest.mark.parametrize("ending", WRITERS)
def test_every_format_gives_the_same_tables(tmp_path, ending):
    write_chats(tmp_path, questions=QUESTIONS.assign(time="2024-02-01"), ending=ending)
    memories, found = read_memories(tmp_path), read_questions(tmp_path)
    assert memories.memory_id.tolist() == ["x/h/0", "y/h/0", "x/h/1", "y/h/D1:2"]
    assert (memories.position.tolist(), memories.text.tolist()) == ([0, 0, 1, 1], TURNS.text.tolist())
    assert memories.created_at[0] == datetime(2024, 1, 6, 19, 13, tzinfo=UTC)
    assert [*map(list, found.rows.evidence)] == [["x/h/0", "x/h/1"], ["y/h/0"], []]
    assert found.rows.question_set.tolist() == ["x", "y", "y"]
    assert found.rows.asked_at[0] == datetime(2024, 2, 1, tzinfo=UTC)
    assert found.notes["notice"].startswith("1 of 3 questions have no evidence")


@pytest.mark.parametrize(
    "cell", ["['0' '1']", "['0'\n '1']", "[0 1]", "[0, 1]", "0|1", "0; 1", "0,1", "0|1|0"]
)
def test_evidence_as_programs_and_people_write_it(tmp_path, cell):
    turns = TURNS[TURNS["set"] == "x"][["history", "turn_id", "text"]]
    write_chats(tmp_path, turns, QUESTIONS[:1].assign(evidence=cell), "csv")
    assert [*read_questions(tmp_path).rows.evidence[0]] == ["h/0", "h/1"]


@pytest.mark.parametrize(
    ("turns", "questions", "message"),
    [
        (TURNS.drop(columns="text"), QUESTIONS, "turns.csv, line 1: no column for text"),
        (TURNS.assign(turn_id="0"), QUESTIONS, "turns.csv, line 5: turn_id '0' is in its history twice"),
        (TURNS.assign(time="01/02/2024"), QUESTIONS, "turns.csv, line 2: time '01/02/2024'"),
        (TURNS, QUESTIONS.assign(history="g"), "questions.csv, line 2: history 'g' has no turn"),
        (TURNS, QUESTIONS.assign(evidence="1"), "questions.csv, line 3: the evidence '1' is no turn_id"),
        (TURNS, QUESTIONS.assign(evidence=""), "questions.csv: no question has evidence"),
        (TURNS, QUESTIONS.assign(kind="all"), "questions.csv, line 2: kind 'all'"),
    ],
)
def test_a_fault_is_named_by_its_line(tmp_path, turns, questions, message):
    write_chats(tmp_path, turns, questions, "csv")
    with pytest.raises(CragError, match=message):
        read_memories(tmp_path), read_questions(tmp_path)


def test_the_folder_holds_each_table_once(tmp_path):
    with pytest.raises(CragError, match=r"has no turns\.parquet"):
        read_memories(tmp_path)
    write_chats(write_chats(tmp_path), ending="csv")
    for path, message in (
        (tmp_path, "both turns.csv and turns.parquet"),
        (tmp_path / "turns.csv", "not a folder"),
    ):
        with pytest.raises(CragError, match=message):
            read_memories(path)


def test_a_rare_id_that_names_no_turn_stays_a_miss_and_is_reported(tmp_path):
    questions = QUESTIONS.loc[[0] * 20].assign(evidence=["0"] * 19 + ["D9"])
    found = read_questions(write_chats(tmp_path, questions=questions))
    assert [*found.rows.evidence[19]] == ["x/h/D9"] and "row 20: the evidence 'D9'" in found.notes["notice"]
