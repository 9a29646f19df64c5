"""ReDial (Li et al., 2018): crowd workers' dialogues, in which every film is marked by its id.

The seeker is a dialogue's initiator, and each `@id` is spelt out as `Title (Year)`. A film that is listed
twice stays two items, as the marks have it. A dialogue marked `"reconstructed": true`, which the official
file never has, is used for training but not for validation.
"""

import html
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import msgspec
import pandas as pd
import pyarrow as pa

from crag_assets.errors import CragError
from crag_assets.sources.catalog import add_extras
from crag_assets.sources.dialogues import (
    Mark,
    SourceDialogue,
    SourceMessage,
    marks_table,
    merge_runs,
    turns_table,
)
from crag_assets.sources.files import json_lines, read_json
from crag_assets.sources.sheet import rows_of
from crag_assets.sources.tabular import Layout, read_sheet
from crag_assets.sources.titles import item_row, read_title, with_year
from crag_assets.store.output import NOTICE, Output
from crag_assets.store.tables.sources import ITEMS, LIKED_LABELS

_MARK = re.compile(r"@(\d+)")
_STAND_IN_IDS = 9_000_000
"""A reconstructed dialogue whose `conversationId` is unknown has one above this."""
_LIKED = {0: False, 1: True}


class _RedialMessage(msgspec.Struct, rename="camel", gc=False):
    message_id: int
    sender_worker_id: int
    text: str


class _Form(msgspec.Struct, gc=False):
    liked: int


class _RedialDialogue(msgspec.Struct, rename="camel", gc=False):
    conversation_id: str | int
    initiator_worker_id: int
    messages: list[_RedialMessage]
    initiator_questions: dict[str, _Form] | list[Any]
    """A blank form is an empty list."""
    reconstructed: bool = False


class _Info(msgspec.Struct):
    genre: list[str] | None = None
    plot: str | None = None
    director: list[str] | None = None
    writer: list[str] | None = None
    star: list[str] | None = None
    imdb_id: str | None = None


def read_redial_items(
    movies: Path, train: Path, validation: int, info: Path | None = None, extras: Sequence[Path] = ()
) -> pd.DataFrame:
    """Popularity counts the training dialogues that name a film: `nbMentions` counts the test set's too.

    A film that training does not name gets nothing from `info`. Of those, the file covers just the films that
    the held-out dialogues name, so having a plot would give them away.
    """
    popularity = Counter(
        item_id
        for split, record in _training_records(train, validation)
        if split == "train"
        for item_id in set(_MARK.findall(" ".join(message.text for message in record.messages)))
    )
    known: dict[str, _Info] = read_json(info, dict[str, _Info]) if info else {}
    rows = []
    for item_id, name in _read_names(movies).items():
        more = known.get(item_id, _Info()) if popularity[item_id] else _Info()
        people = [*(more.director or ()), *(more.writer or ()), *(more.star or ())]
        details: dict[str, Any] = {
            "genres": [genre.lower() for genre in more.genre or ()],
            "people": list(dict.fromkeys(people)),
            "description": more.plot or None,
            "imdb_id": more.imdb_id or None,
        }
        rows.append(item_row(item_id, name, popularity[item_id], **details))
    return ITEMS.frame(add_extras(pa.Table.from_pylist(rows, ITEMS.schema), extras))


def read_redial_turns(movies: Path, train: Path, test: Path, validation: int) -> Output:
    records = _records(train, test, validation)
    notes: dict[str, int | str] = dict(Counter(f"{split}_dialogues" for split, _ in records))
    notes["reconstructed_dialogues"] = made = sum(record.reconstructed for _, record in records)
    if made:
        notes[NOTICE] = f"{made:,} of the training dialogues are reconstructed, not ReDial's official ones."
    return Output(turns_table(_dialogues(records, movies)), notes)


def read_redial_marks(movies: Path, train: Path, test: Path, validation: int) -> pd.DataFrame:
    return marks_table(_dialogues(_records(train, test, validation), movies))


def read_liked_labels(train: Path, test: Path, validation: int) -> pd.DataFrame:
    return LIKED_LABELS.frame(
        {
            "dialogue_id": str(record.conversation_id),
            "item_id": item_id,
            "split": split,
            "liked": _LIKED.get(form.liked),
        }
        for split, record in _records(train, test, validation)
        for item_id, form in dict(record.initiator_questions).items()
    )


def _read_names(movies: Path) -> dict[str, str]:
    sheet = read_sheet(movies, Layout.of("movieId", "movieName"))
    rows = rows_of(sheet.text("movieId", required=True), sheet.text("movieName", required=True))
    return {item_id: unquote(name) for item_id, name in rows}


def _records(train: Path, test: Path, validation: int) -> list[tuple[str, _RedialDialogue]]:
    return [*_training_records(train, validation), *(("test", record) for record in _oldest_first(test))]


def _training_records(train: Path, validation: int) -> list[tuple[str, _RedialDialogue]]:
    """The latest unchanged dialogues validate: in a reconstructed one, the order of messages is a guess."""
    records = _oldest_first(train)
    unchanged = [row for row, record in enumerate(records) if not record.reconstructed]
    if not unchanged or min(validation, len(unchanged)) == len(records):
        raise CragError(
            f"{train} holds {len(records):,} dialogues, too few to train on and to validate on {validation:,} "
            "unchanged ones. Use the whole file, or lower data.validation_dialogues."
        )
    held_out = set(unchanged[-validation:])
    return [("validation" if row in held_out else "train", record) for row, record in enumerate(records)]


def _oldest_first(path: Path) -> list[_RedialDialogue]:
    """Ids rise with time. A dialogue with a stand-in id stays behind its neighbour in the file."""
    dated, age = [], 0
    for line, record in json_lines(path, _RedialDialogue):
        if not str(record.conversation_id).isdecimal():
            raise CragError(f"{path}, line {line}: conversationId is not a number. Download the file again.")
        if int(record.conversation_id) < _STAND_IN_IDS:
            age = int(record.conversation_id)
        dated.append((age, line, record))
    return [record for _, _, record in sorted(dated)]


def _dialogues(records: list[tuple[str, _RedialDialogue]], movies: Path) -> Iterator[SourceDialogue]:
    titles = {key: with_year(*read_title(name, whole=True)[:2]) for key, name in _read_names(movies).items()}

    def spelt_out(message: _RedialMessage, seeker: int) -> SourceMessage:
        text, named = html.unescape(message.text), []
        if "@" in text:
            named = [Mark(item_id, titles[item_id]) for item_id in _MARK.findall(text) if item_id in titles]
            text = _MARK.sub(lambda found: titles.get(found[1], found[0]), text)
        return SourceMessage(
            str(message.message_id), message.sender_worker_id == seeker, " ".join(text.split()), named
        )

    taken: set[str] = set()
    # Test dialogues choose their ids first, because He et al.'s turns join on them.
    dialogues = []
    for split, record in reversed(records):
        seeker = record.initiator_worker_id
        turns = merge_runs(spelt_out(message, seeker) for message in record.messages if message.text.strip())
        for position, turn in enumerate(turns):
            if turn.id in taken:
                turns[position] = turn._replace(id=f"{record.conversation_id}:{position}")
            taken.add(turn.id)
        user_id = None if record.reconstructed else str(seeker)
        dialogues.append(SourceDialogue(str(record.conversation_id), split, turns, user_id))
    return reversed(dialogues)
