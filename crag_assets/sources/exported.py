"""The layout of what `crag export` writes, and its readers: one for the Parquet files, one for the records."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Literal

import msgspec
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from crag_assets.errors import CragError
from crag_assets.sources.crag_release import ReleaseTurn, record_turns
from crag_assets.sources.dialogues import SourceDialogue, SourceMessage, marks_table, turns_table
from crag_assets.sources.files import json_lines, read_json
from crag_assets.store.schema import INT, LONG, TEXT, Table
from crag_assets.store.tables.sources import MENTIONS, TURNS

MANIFEST = "export.json"
RECORDS = "crag"
"""The folder of the records in the CRAG authors' format."""
_STORED = [field for field in MENTIONS.schema if field.name not in ("turn_id", "position")]
MENTION = pa.struct([("title", TEXT), ("year", INT), ("labelled_by", TEXT), *_STORED])
LABELLED_TURNS = pa.schema([*TURNS.schema, ("mentions", pa.list_(MENTION)), ("row", LONG)])
"""`row` keeps the order across the splits' files, on which training depends."""


class Manifest(msgspec.Struct):
    format: Literal[1]
    extractor: str
    """As in `variants`."""
    splits: list[str]
    tables: list[str]
    """Those beside the turns, each in a Parquet file of its name."""


class TurnFacts(msgspec.Struct):
    """What the authors' format has no place for. Its lists run parallel to the turn's labels."""

    turn_id: str
    row: int
    created_at: datetime | None
    item_ids: list[str]
    judged: list[bool]


class _ExportedRecord(ReleaseTurn, kw_only=True):
    split: str
    user_id: str | None
    turns: list[TurnFacts]


def read_manifest(folder: Path) -> Manifest:
    if not (folder / MANIFEST).is_file():
        raise CragError(f"{folder} has no {MANIFEST}. Set data.export to a folder that `crag export` wrote.")
    manifest: Manifest = read_json(folder / MANIFEST, Manifest)
    return manifest


def split_path(folder: Path, split: str, as_records: bool = False) -> Path:
    return folder / RECORDS / f"{split}.jsonl" if as_records else folder / "turns" / f"{split}.parquet"


def read_table(path: Path, table: Table) -> pa.Table:
    return _read(path, table.schema)


def read_turns(files: list[Path]) -> pa.Table:
    return _in_order(files, *TURNS.schema.names)


def read_labels(files: list[Path]) -> pa.Table:
    turns = _in_order(files, "turn_id", "mentions")
    lists = turns["mentions"].combine_chunks()
    parents, flat = lists.value_parent_indices().to_numpy(), lists.flatten()
    columns = {field.name: flat.field(field.name) for field in _STORED}
    positions = pd.RangeIndex(len(flat)).to_numpy() - lists.offsets.to_numpy()[parents]
    return pa.table({"turn_id": turns["turn_id"].take(parents), "position": positions, **columns})


def read_record_turns(files: list[Path]) -> pd.DataFrame:
    rows: dict[str, int] = {}
    return turns_table(_dialogues(files, rows)).sort_values("turn_id", key=lambda ids: ids.map(rows))


def read_record_labels(files: list[Path]) -> pd.DataFrame:
    return marks_table(_dialogues(files, {}))


def _read(path: Path, schema: pa.Schema) -> pa.Table:
    try:
        return pq.ParquetFile(path).read(schema.names).select(schema.names).cast(schema)
    except (pa.ArrowException, KeyError) as error:
        raise CragError(
            f"{path} is not as `crag export` wrote it ({error}). Copy or export it again."
        ) from None


def _in_order(files: list[Path], *names: str) -> pa.Table:
    schema = pa.schema(map(LABELLED_TURNS.field, (*names, "row")))
    return pa.concat_tables(_read(path, schema) for path in files).sort_by("row").drop_columns("row")


def _dialogues(files: list[Path], rows: dict[str, int]) -> Iterator[SourceDialogue]:
    """Notes each turn's row in `rows`."""

    def restored(turn: SourceMessage, facts: TurnFacts) -> SourceMessage:
        rows[facts.turn_id] = facts.row
        marks = [
            mark._replace(item_id=item_id, attitude=mark.attitude if judged else None)
            for mark, item_id, judged in zip(turn.marks, facts.item_ids, facts.judged, strict=True)
        ]
        return turn._replace(id=facts.turn_id, created_at=facts.created_at, marks=marks)

    for path in files:
        for line, record in json_lines(path, _ExportedRecord):
            try:
                turns = [
                    restored(*pair) for pair in zip(record_turns(record, path), record.turns, strict=True)
                ]
            except ValueError:
                raise CragError(
                    f"{path}, line {line}: `turns` does not match the record's turns and labels. Export it again."
                ) from None
            yield SourceDialogue(record.old.dialog_id, record.split, turns, record.user_id)
