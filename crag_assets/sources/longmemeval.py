"""LongMemEval (Wu et al., 2025): questions that each come with their own history of chats with an assistant.

A file is read a question at a time, since the largest is over 2 GB.
"""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec
import pandas as pd
import pyarrow as pa

from crag_assets.errors import CragError
from crag_assets.sources.files import json_items
from crag_assets.sources.sheet import parse_time
from crag_assets.store.tables.conversations import ABSTENTION_CATEGORY, MEMORIES, QUESTIONS

_CURE = "It should have the form of LongMemEval's longmemeval_s.json."
_QUESTIONS_AT_ONCE = 10


class _HaystackTurn(msgspec.Struct, gc=False):
    role: str
    content: str | None = None
    has_answer: bool | None = None


class _Instance(msgspec.Struct):
    question_id: str
    question_type: str
    question: str
    haystack_session_ids: list[str]
    haystack_dates: list[str]
    haystack_sessions: Annotated[list[list[_HaystackTurn]], msgspec.Meta(min_length=1)]
    answer: str | int | float | None = None
    answer_session_ids: list[str] = []
    question_date: str | None = None


class _PlacedTurn(NamedTuple):
    memory_id: str
    session_id: str
    time: datetime
    turn: _HaystackTurn


def read_memories(path: Path) -> Iterator[pa.Table]:
    """Each question is a user."""
    rows = []
    for number, (asked, place) in enumerate(_instances(path), 1):
        rows += [
            {
                "memory_id": memory_id,
                "user_id": asked.question_id,
                "session_id": session_id,
                "position": position,
                "speaker": turn.role,
                "text": turn.content or "",
                "created_at": time,
            }
            for position, (memory_id, session_id, time, turn) in enumerate(_turns(asked, place))
        ]
        if number % _QUESTIONS_AT_ONCE == 0:
            yield pa.Table.from_pylist(rows, MEMORIES.schema)
            rows = []
    yield pa.Table.from_pylist(rows, MEMORIES.schema)


def read_questions(path: Path) -> pd.DataFrame:
    """A question that the history cannot answer has no evidence, whatever the file marks."""
    rows = []
    for asked, place in _instances(path):
        name, abstains = asked.question_id, asked.question_id.endswith("_abs")
        marked = [one.memory_id for one in _turns(asked, place) if one.turn.has_answer]
        sessions = [f"{name}/{session}" for session in asked.answer_session_ids]
        rows.append(
            {
                "question_id": name,
                "user_id": name,
                "text": asked.question,
                "asked_at": _time(asked.question_date, place) if asked.question_date else None,
                "category": ABSTENTION_CATEGORY if abstains else asked.question_type.replace("-", "_"),
                "answer": None if asked.answer is None else str(asked.answer),
                "evidence": [] if abstains else marked,
                "evidence_sessions": [] if abstains else sessions,
            }
        )
    return QUESTIONS.frame(rows)


def _instances(path: Path) -> Iterator[tuple[_Instance, str]]:
    seen = set()
    for asked in json_items(path, _Instance, f" {_CURE}"):
        if asked.question_id in seen:
            raise CragError(f"{path} has the question_id {asked.question_id!r} twice. Give each its own.")
        seen.add(asked.question_id)
        yield asked, f"{path}, question {asked.question_id}"
    if not seen:
        raise CragError(f"{path} holds no question. {_CURE}")


def _turns(asked: _Instance, place: str) -> Iterator[_PlacedTurn]:
    """By date, which is not the order of every file. A session that is repeated gets `#2` after its id."""
    ids, dates, sessions = asked.haystack_session_ids, asked.haystack_dates, asked.haystack_sessions
    if not len(ids) == len(dates) == len(sessions):
        raise CragError(
            f"{place} has {len(sessions)} sessions, {len(ids)} haystack_session_ids and {len(dates)} "
            "haystack_dates. Give each session one id and one date."
        )
    if not any(sessions):
        raise CragError(f"{place} has no turns. {_CURE}")
    times, seen = [_time(written, place) for written in dates], Counter[str]()
    for at in sorted(range(len(ids)), key=times.__getitem__):
        seen[ids[at]] += 1
        session_id = f"{asked.question_id}/{ids[at]}" + (f"#{seen[ids[at]]}" if seen[ids[at]] > 1 else "")
        for number, turn in enumerate(sessions[at], 1):
            yield _PlacedTurn(f"{session_id}:{number}", session_id, times[at], turn)


def _time(written: str, place: str) -> datetime:
    try:
        return parse_time(re.sub(r" \(\w+\)", "", written.strip()))
    except ValueError:
        raise CragError(f"{place}: write the date {written[:60]!r} like '2023/05/20 (Sat) 02:21'.") from None
