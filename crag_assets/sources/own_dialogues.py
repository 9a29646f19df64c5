"""A user's dialogues: a row per utterance, or a row per dialogue with OpenAI-style `messages`."""

import ast
import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd

from crag_assets.errors import CragError
from crag_assets.plugins import Plugin
from crag_assets.sources.config import DialogueColumns
from crag_assets.sources.dialogues import SourceDialogue, SourceMessage, counted_turns, merge_runs
from crag_assets.sources.headers import has_word, header_key
from crag_assets.sources.interactions import TIME_NAMES, USER_ID_NAMES
from crag_assets.sources.message_order import UNSPOKEN_ROLES, MessageRow, order_messages
from crag_assets.sources.sheet import Sheet
from crag_assets.sources.tabular import Layout, read_records, read_sheet
from crag_assets.store.output import NOTICE, Output

_USUAL = {
    "dialogue_id": "dialog_id conversation_id conv_id session_id thread_id chat_id",
    "id": "",
    "messages": "conversations conversation",
    "role": "speaker sender from",
    "text": "content utterance message body",
    "position": "turn_index turn_number turn turn_idx message_index seq sequence",
    "user_id": USER_ID_NAMES,
    "time": f"sent_at {TIME_NAMES}",
    "split": "",
}
_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def read_dialogues(
    path: Path,
    columns: DialogueColumns,
    seeker_roles: Sequence[str],
    recommender_roles: Sequence[str],
    plugin: Plugin | None = None,
) -> Output:
    layout = Layout(
        _USUAL,
        ["text|messages", "role|messages", "dialogue_id|messages"],
        "data.dialogue_columns",
        columns.model_dump(exclude={"newest_first"}),
        {"id": "dialogue_id"},
    )
    sheet = _read_plugin(plugin, path, layout) if plugin else read_sheet(path, layout)
    roles = {role.casefold(): False for role in recommender_roles} | {
        role.casefold(): True for role in seeker_roles
    }
    if "time" not in sheet:
        sheet.refuse_ambiguous("time", Sheet.holds_times)
    if "split" not in sheet:
        sheet.refuse_ambiguous("split", _holds_splits)
    dialogues = list(_dialogues(sheet, roles, columns.newest_first))
    if not dialogues:
        raise CragError(f"{path}: no message of a seeker or a recommender has any text. Export it again.")
    if len({turn.is_seeker for dialogue in dialogues for turn in dialogue.turns}) < 2:
        raise CragError(
            f"{path} lacks a seeker's or a recommender's messages. List their roles in data.seeker_roles and "
            "data.recommender_roles; `system` counts only when it is listed."
        )
    dialogues = _with_splits(sorted(dialogues, key=_start), path)
    output, sizes = counted_turns(dialogues), Counter(dialogue.split for dialogue in dialogues)
    by = "as the file says" if "split" in sheet else "by time" if "time" in sheet else "in the file's order"
    said = (
        f"Dialogues: read {sheet.described()}; kept {len(dialogues):,} dialogues of {len(sheet):,} rows, split {by} "
        f"into {sizes['train']:,} for training, {sizes['validation']:,} for validation and "
        f"{sizes['test']:,} for testing."
    )
    return replace(output, notes={**output.notes, NOTICE: said})


def _start(dialogue: SourceDialogue) -> datetime:
    """A dialogue with no time counts as the earliest, so that the latest are still the ones held out."""
    times = (turn.created_at for turn in dialogue.turns if turn.created_at)
    return next(times, datetime.min.replace(tzinfo=UTC))


def _holds_splits(sheet: Sheet, header: str) -> bool:
    values = {value.lower() for value in sheet.distinct(header).to_pylist()}
    return len(values & _SPLITS.keys()) > 1 or (
        has_word(header, frozenset({"train", "test"})) and len(values) == 2
    )


def _splits(sheet: Sheet) -> list[Any]:
    """By name, or by yes and no under a header such as `is_test`."""
    names, sets = dict(_SPLITS), {"train", "test"}
    if len(yes := {one for one in sets if one in header_key(sheet.headers.get("split", ""))}) == 1:
        names |= dict.fromkeys(("1", "true", "yes"), *yes) | dict.fromkeys(("0", "false", "no"), *sets - yes)
    return sheet.parsed("split", lambda name: names[name.lower()], "is not train, validation or test.")


def _read_plugin(plugin: Plugin, path: Path, layout: Layout) -> Sheet:
    rows = plugin.load()(path)
    if isinstance(rows, pd.DataFrame):
        rows = rows.astype(object).where(rows.notna(), None).to_dict("records")
    records = list(rows or ())
    if not records or not all(isinstance(record, Mapping) for record in records):
        raise CragError(
            f"The plug-in {plugin.spec} must give a DataFrame or dicts, one for each dialogue or utterance."
        )
    return read_records(records, layout, plugin.spec, lambda row: f"{plugin.spec}, record {row + 1}")


def _dialogues(
    sheet: Sheet, roles: Mapping[str, bool], newest_first: bool | None
) -> Iterator[SourceDialogue]:
    """With no `split` column, their split is empty."""
    times, users = sheet.times("time").to_pylist(), sheet.text("user_id").to_pylist()
    splits = _splits(sheet)
    found = (
        _from_messages(sheet) if "messages" in sheet else _from_utterances(sheet, times, roles, newest_first)
    )
    for dialogue_id, said in found.items():
        messages, user_id = [], None
        for number, (row, role, text) in enumerate(said):
            is_seeker = roles.get(role.casefold())
            if is_seeker is None and role.casefold() not in UNSPOKEN_ROLES:
                raise sheet.error(
                    row, f"unknown role {role[:40]!r}. Add it to data.seeker_roles or data.recommender_roles."
                )
            if is_seeker is not None and text:
                messages.append(
                    SourceMessage(f"{dialogue_id}:{number}", is_seeker, text, created_at=times[row])
                )
                user_id = user_id or (users[row] if is_seeker else None)
        if messages:
            named = {splits[row] for row, _, _ in said} - {None}
            if "split" in sheet and len(named) != 1:
                raise sheet.error(
                    said[0].row, f"dialogue {dialogue_id!r} has {len(named)} splits. Give it one."
                )
            yield SourceDialogue(dialogue_id, named.pop() if named else "", merge_runs(messages), user_id)


def _from_utterances(
    sheet: Sheet, times: list[datetime | None], roles: Mapping[str, bool], newest_first: bool | None
) -> dict[str, list[MessageRow]]:
    ids, speakers = (sheet.text(name, required=True).to_pylist() for name in ("dialogue_id", "role"))
    if not header_key(sheet.headers["dialogue_id"]).startswith(("dialog", "conv")):
        sheet.refuse_ambiguous("dialogue_id", _groups_otherwise)
    found = defaultdict(list)
    for row, text in enumerate(sheet.text("text").to_pylist()):
        found[ids[row]].append(MessageRow(row, speakers[row], text))
    order_messages(found.values(), sheet, times, roles, newest_first)
    return found


def _groups_otherwise(sheet: Sheet, header: str) -> bool:
    """Whether a second usual column of ids, such as `chat_id` beside `session_id`, makes other dialogues."""
    if not sheet.is_usual("dialogue_id", header):
        return False
    ours, other = sheet.text("dialogue_id"), sheet.cells(header)
    return not ours.dictionary_encode().indices.equals(other.dictionary_encode().indices)


def _from_messages(sheet: Sheet) -> dict[str, list[MessageRow]]:
    sheet.text("messages", required=True)
    cure = 'is not a list of messages like [{"role": "user", "content": "Hi"}].'
    ids = sheet.text("dialogue_id" if "dialogue_id" in sheet else "id").to_pylist()
    found: dict[str, list[MessageRow]] = {}
    for row, messages in enumerate(sheet.parsed("messages", _messages, cure)):
        dialogue_id = ids[row] or str(row + 1)
        if dialogue_id in found:
            raise sheet.error(row, f"dialogue {dialogue_id!r} is there twice. Give each row its own id.")
        found[dialogue_id] = [MessageRow(row, role, text) for role, text in messages]
    return found


def _messages(cell: str) -> list[tuple[str, str]]:
    """JSON, or the Python list that pandas writes into a CSV cell."""
    try:
        messages = ast.literal_eval(cell) if cell.startswith("[{'") else json.loads(cell)
        return [_message(message) for message in messages]
    except (TypeError, AttributeError, SyntaxError, MemoryError) as error:
        raise ValueError from error


def _message(message: Mapping[str, Any]) -> tuple[str, str]:
    if "from" in message:  # ShareGPT's names
        return message["from"].strip(), _content(message["value"])
    return message["role"].strip(), _content(
        message.get("content") if "tool_calls" in message else message["content"]
    )


def _content(content: Any) -> str:
    if isinstance(content, list):
        return " ".join(filter(None, (_content(part.get("text")) for part in content)))
    return (content or "").strip()


def _with_splits(dialogues: list[SourceDialogue], path: Path) -> list[SourceDialogue]:
    """The last tenth is test and the tenth before it validation, unless the file names such dialogues."""
    splits = [dialogue.split or "train" for dialogue in dialogues]
    for wanted in ("test", "validation"):
        if wanted not in splits:
            training = [row for row, split in enumerate(splits) if split == "train"]
            if len(training) < 2:
                raise CragError(
                    f"{path} has too few training dialogues to hold some out for {wanted}. Add more."
                )
            for row in training[-min(max(1, round(len(splits) / 10)), len(training) - 1) :]:
                splits[row] = wanted
    return [replace(dialogue, split=split) for dialogue, split in zip(dialogues, splits, strict=True)]
