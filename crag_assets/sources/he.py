"""The test turns and recorded replies of He et al. (2023), "LLMs as Zero-Shot Conversational Recommenders"."""

import re
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from crag_assets.errors import CragError
from crag_assets.sources.files import json_lines, read_json
from crag_assets.sources.inspired import read_conversations
from crag_assets.sources.titles import without_parentheses
from crag_assets.store.tables.outside import HE_TURNS, RECORDED_REPLIES


class _HeTurn(msgspec.Struct):
    dialog_id: str
    turn_id: int | str
    rec: list[int]
    prev_entity: list[int]


class _Recorded(msgspec.Struct):
    index: int
    resp: Any


def read_he_turns(test_jsonl: Path, entity2id: Path, inspired_test: Path | None = None) -> pd.DataFrame:
    """Their ReDial ids are ReDial's own. Their INSPIRED ids are places in its test.tsv, which must be given."""
    names = _names_by_id(entity2id)
    inspired = list(read_conversations(inspired_test).items()) if inspired_test else None
    rows = []
    for index, (line, turn) in enumerate(json_lines(test_jsonl, _HeTurn)):
        dialogue_id, turn_id = turn.dialog_id.removeprefix("test_"), str(turn.turn_id).removeprefix("test_")
        try:
            if inspired:
                dialogue_id, turns = inspired[int(dialogue_id)]
                turn_id = turns[int(turn_id)].id
            targets, seen = ([names[entity] for entity in ids] for ids in (turn.rec, turn.prev_entity))
        except (LookupError, ValueError):
            raise CragError(
                f"{test_jsonl}, line {line}: it names an entity that {entity2id} lacks, or a turn that the "
                "dialogues lack. Use the published files of one data set."
            ) from None
        rows.append(
            {"turn_id": turn_id, "index": index, "dialogue_id": dialogue_id, "targets": targets, "seen": seen}
        )
    return HE_TURNS.frame(rows)


def read_entity_names(path: Path) -> list[str]:
    """The distinct names in an entity2id.json, in its order."""
    return list(dict.fromkeys(_names_by_id(path).values()))


def read_recorded_replies(path: Path) -> pd.DataFrame:
    """`resp` is a chat completion, a text completion, or the bare text."""
    rows: dict[int, dict[str, Any]] = {}
    for line, record in json_lines(path, _Recorded):
        if record.index in rows:
            raise CragError(
                f"{path}, line {line}: index {record.index} is there twice. Keep one reply a turn."
            )
        model = record.resp.get("model") if isinstance(record.resp, dict) else None
        rows[record.index] = {
            "index": record.index,
            "model": model and str(model),
            "reply": _text(record.resp),
        }
    if not any(row["reply"] for row in rows.values()):
        raise CragError(
            f"{path}: no `resp` holds a reply. It should be a completion object, or the reply's text."
        )
    return RECORDED_REPLIES.frame(rows[index] for index in sorted(rows))


def _text(resp: Any) -> str | None:
    match resp:
        case str(text) | {"choices": [{"message": {"content": str(text)}} | {"text": str(text)}, *_]}:
            return text
    return None


def _names_by_id(path: Path) -> dict[int, str]:
    return {entity: _name(uri) for uri, entity in read_json(path, dict[str, int]).items()}


def _name(uri: str) -> str:
    return without_parentheses(re.sub(r"[_>-]", " ", uri.rpartition("/")[2]))
