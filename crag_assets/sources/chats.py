"""A user's own chats, for measuring memory search: a folder with a table of turns and one of questions."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crag_assets.errors import CragError
from crag_assets.sources.sheet import Sheet, rows_of
from crag_assets.sources.tabular import Layout, read_sheet
from crag_assets.store.output import NOTICE, Output
from crag_assets.store.tables.conversations import MEMORIES, QUESTIONS

_TABLE = r"\.(parquet|pq|csv|tsv|jsonl|ndjson|json|xlsx)(\.gz)?"
_BOTH = {"set": "", "history": "history_id conversation conversation_id", "time": "timestamp date"}
_TURNS = Layout(
    {**_BOTH, "turn_id": "id", "session": "session_id", "speaker": "role", "text": "content"},
    ("history", "turn_id", "text"),
)
_QUESTIONS = Layout(
    {**_BOTH, "question": "query", "evidence": "", "kind": "category"}, ("history", "question", "evidence")
)


def read_memories(path: Path) -> pd.DataFrame:
    """A history's turns are in the table's order. Those that name no session are one session."""
    turns, questions = _sheets(path)
    users, counts = _users(turns, questions), Counter[str]()
    rows = []
    said = rows_of(turns.ids("session"), turns.text("speaker"), turns.text("text"), turns.times("time"))
    for user, memory_id, (session, speaker, text, time) in zip(
        users, _memory_ids(turns, users), said, strict=True
    ):
        rows.append(
            {
                "memory_id": memory_id,
                "user_id": user,
                "session_id": f"{user}/{session or ''}",
                "position": counts[user],
                "speaker": speaker,
                "text": text or "",
                "created_at": time,
            }
        )
        counts[user] += 1
    return MEMORIES.frame(rows)


def read_questions(path: Path) -> Output:
    turns, questions = _sheets(path)
    owners, users = _users(turns, questions), _users(questions, turns)
    known, histories, counts = set(_memory_ids(turns, owners)), set(owners), Counter[str]()
    strangers = pa.array([user not in histories for user in users])
    questions.refuse("history", strangers, f"has no turn in {turns.source}. Check its name and its set.")
    kinds = questions.text("kind")
    questions.refuse("kind", pc.equal(kinds, "all"), "is the name of the slice of every question. Rename it.")
    set_of = dict(zip(owners, turns.ids("set").to_pylist(), strict=True))
    columns = questions.text("question", required=True), _evidence(questions), kinds, questions.times("time")
    rows: list[dict[str, Any]] = []
    faulty = []
    for row, (text, cited, kind, time, named) in enumerate(rows_of(*columns, questions.ids("set"))):
        user = users[row]
        evidence = [f"{user}/{turn}" for turn in dict.fromkeys(cited)]
        faulty += [(row, turn) for turn in dict.fromkeys(cited) if f"{user}/{turn}" not in known]
        rows.append(
            {
                "question_id": f"{user}/q{counts[user]}",
                "user_id": user,
                "text": text,
                "asked_at": time,
                "question_set": named or set_of[user],
                "category": kind,
                "evidence": evidence,
            }
        )
        counts[user] += 1
    return Output(QUESTIONS.frame(rows), _notes(questions, [len(row["evidence"]) for row in rows], faulty))


def _notes(questions: Sheet, counts: Sequence[int], faulty: Sequence[tuple[int, str]]) -> dict[str, str]:
    """Published labels have a few ids that name no turn. More than a tenth mean that the tables do not fit."""
    if not any(counts):
        raise CragError(f"{questions.source}: no question has evidence. List the turn_id of each answer.")
    said = []
    if faulty:
        row, turn = faulty[0]
        fault = f"{questions.place(row)}: the evidence {turn[:60]!r} is no turn_id of its history"
        if 10 * len(faulty) > sum(counts):
            raise CragError(f"{fault}. Write the ids as in the table of turns, in a list or separated by |.")
        said.append(f"{fault}. Such ids count as misses: {len(faulty):,} of {sum(counts):,}.")
    if bare := counts.count(0):
        said.append(f"{bare:,} of {len(counts):,} questions have no evidence, and are not scored.")
    return {NOTICE: " ".join(said)} if said else {}


def _sheets(folder: Path) -> tuple[Sheet, Sheet]:
    if not folder.is_dir():
        raise CragError(
            f"{folder} is not a folder. Set memory.path to one with the tables turns and questions."
        )
    return read_sheet(_file(folder, "turns"), _TURNS), read_sheet(_file(folder, "questions"), _QUESTIONS)


def _file(folder: Path, name: str) -> Path:
    found = sorted(path for path in folder.iterdir() if re.fullmatch(name + _TABLE, path.name, re.I))
    if not found:
        raise CragError(f"{folder} has no {name}.parquet, {name}.csv or {name}.jsonl. Check memory.path.")
    if len(found) > 1:
        raise CragError(f"{folder} has both {found[0].name} and {found[1].name}. Keep one.")
    return found[0]


def _users(sheet: Sheet, other: Sheet) -> list[str]:
    """Two sets may each have a history of one name, if both tables say the set."""
    histories = sheet.ids("history", required=True)
    if "set" in sheet and "set" in other:
        histories = pc.binary_join_element_wise(sheet.ids("set"), histories, "/", null_handling="skip")
    return histories.to_pylist()


def _memory_ids(turns: Sheet, users: Sequence[str]) -> list[str]:
    own = turns.ids("turn_id", required=True).to_pylist()
    ids = [f"{user}/{turn}" for user, turn in zip(users, own, strict=True)]
    repeated = pa.array(pd.Index(ids).duplicated())
    turns.refuse("turn_id", repeated, "is in its history twice. Give each turn its own.")
    return ids


def _evidence(questions: Sheet) -> pa.Array:
    """pandas writes a list from Parquet with no commas, as `['a' 'b']`, which Python would read as `['ab']`."""
    cells = pc.replace_substring_regex(questions.ids("evidence"), r"'\s+'", "', '")

    def split(cell: str) -> list[str]:
        return re.split(r"[,\s]+", cell[1:-1]) if re.fullmatch(r"(?s)\[.*\]", cell) else cell.split(",")

    return replace(questions, columns={"evidence": cells}).lists("evidence", "|;", split)
