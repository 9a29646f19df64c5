"""LoCoMo (Maharana et al., 2024): long conversations, questions about them, and their events.

`observation` and `session_summary` are labels that give the evidence away, so they are never read.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

import msgspec
import pandas as pd

from crag_assets.errors import CragError
from crag_assets.sources.files import read_json
from crag_assets.store.tables.conversations import EVENT_LABELS, MEMORIES, QUESTIONS

CATEGORIES = {1: "multi_hop", 2: "temporal", 3: "open_domain", 4: "single_hop", 5: "adversarial"}
_CURE = "It should have the form of data/locomo10.json in snap-research/locomo."


class _LocomoTurn(msgspec.Struct):
    speaker: str
    dia_id: str
    text: str
    blip_caption: str | None = None


class _LocomoQuestion(msgspec.Struct):
    question: str
    category: Literal[1, 2, 3, 4, 5]
    evidence: list[str] = []
    answer: str | int | float | None = None
    adversarial_answer: str | int | float | None = None


class _Sample(msgspec.Struct):
    sample_id: str
    conversation: dict[str, Any]
    qa: list[_LocomoQuestion] = []
    event_summary: dict[str, dict[str, list[str] | str]] = {}


def read_memories(path: Path) -> pd.DataFrame:
    rows = []
    for sample in _samples(path):
        said = [(number, time, turn) for number, turns, time in _sessions(sample, path) for turn in turns]
        if not said:
            raise CragError(f"{path}: {sample.sample_id} has no turns. {_CURE}")
        _refuse_repeats((turn.dia_id for _, _, turn in said), f"{path}: {sample.sample_id} has the dia_id")
        rows += [
            {
                "memory_id": f"{sample.sample_id}/{turn.dia_id}",
                "user_id": sample.sample_id,
                "session_id": f"{sample.sample_id}/D{number}",
                "position": position,
                "speaker": turn.speaker,
                "text": turn.text,
                "caption": turn.blip_caption or None,
                "created_at": time,
            }
            for position, (number, time, turn) in enumerate(said)
        ]
    return MEMORIES.frame(rows)


def read_questions(path: Path) -> pd.DataFrame:
    """Evidence that names no turn stays as it is, because the official scorer counts it as a miss."""
    return QUESTIONS.frame(
        {
            "question_id": f"{sample.sample_id}/q{number}",
            "user_id": sample.sample_id,
            "text": asked.question,
            "category": CATEGORIES[asked.category],
            "answer": _text(asked.answer),
            "adversarial_answer": _text(asked.adversarial_answer),
            "evidence": [f"{sample.sample_id}/{turn}" for turn in asked.evidence],
        }
        for sample in _samples(path)
        for number, asked in enumerate(sample.qa)
    )


def read_event_labels(path: Path) -> pd.DataFrame:
    return EVENT_LABELS.frame(
        {
            "user_id": sample.sample_id,
            "session_id": f"{sample.sample_id}/D{number}",
            "speaker": speaker,
            "position": position,
            "text": event,
            "created_at": time,
        }
        for sample in _samples(path)
        for number, _, time in _sessions(sample, path)
        for speaker, events in sample.event_summary.get(f"events_session_{number}", {}).items()
        if speaker != "date"
        for position, event in enumerate([events] if isinstance(events, str) else events)
        if event.strip()
    )


def _samples(path: Path) -> list[_Sample]:
    samples: list[_Sample] = read_json(
        path, list[_Sample], f" It is not a LoCoMo file. {_CURE} For another form, set memory.dataset."
    )
    if not samples:
        raise CragError(f"{path} holds no conversation. {_CURE}")
    _refuse_repeats((sample.sample_id for sample in samples), f"{path} has the sample_id")
    return samples


def _sessions(sample: _Sample, path: Path) -> Iterator[tuple[int, list[_LocomoTurn], datetime | None]]:
    """Each session's number, turns and time. A date that has no session is passed over."""
    keys = (key for key in sample.conversation if re.fullmatch(r"session_[0-9]{1,9}", key))
    for number, key in sorted((int(key.removeprefix("session_")), key) for key in keys):
        place = f"{path}: {sample.sample_id}, {key}"
        try:
            turns = msgspec.convert(sample.conversation[key], list[_LocomoTurn])
        except msgspec.ValidationError as error:
            raise CragError(f"{place}: {error}. {_CURE}") from error
        yield number, turns, _time(sample.conversation.get(f"{key}_date_time"), place)


def _time(written: object, place: str) -> datetime | None:
    if not written:
        return None
    try:
        return datetime.strptime(str(written).strip(), "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
    except ValueError as error:
        raise CragError(f"{place}: write the date {written!r} like '1:56 pm on 8 May, 2023'.") from error


def _refuse_repeats(ids: Iterable[str], place: str) -> None:
    for name, count in Counter(ids).items():
        if count > 1:
            raise CragError(f"{place} {name!r} {count} times. Give each its own.")


def _text(answer: str | float | None) -> str | None:
    return None if answer is None else str(answer)
