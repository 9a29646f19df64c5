"""Writes the files of `crag export`, and moves them into the user's folder."""

import json
import tempfile
from collections import Counter, defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from crag_assets.errors import CragError
from crag_assets.export.card import SplitCounts, data_card
from crag_assets.export.records import tree_records
from crag_assets.export.rows import SIDE_TABLES, DataSet, Turn
from crag_assets.sources.exported import LABELLED_TURNS, MANIFEST, Manifest, split_path
from crag_assets.sources.reddit.threads import SPLITS
from crag_assets.store.home import Home
from crag_assets.store.published import Published
from crag_assets.store.schema import Table
from crag_assets.store.scratch import scratch_database
from crag_assets.store.tables.outside import RELEASE_TURNS

_CARD, _EXPERIMENT = "README.md", "experiment.toml"
_TURNS_AT_ONCE = 8192
_CARRIED_SETTINGS = ("note", "item_kind", "positive", "recency_year", "protocols", "catalog", "linker")
"""The settings that decide what is learnt from the data and scored on it. None holds a path or an endpoint."""


def export_data_set(home: Home, published: Published, folder: Path, overwrite: bool = False) -> SplitCounts:
    """Export the data set, and give the counts of each split. The folder changes only once every file is written."""
    if not overwrite and folder.exists() and any(folder.iterdir()):
        raise CragError(
            f"{folder} is not empty. Name a new folder, or add --overwrite to replace the files of an export "
            "there and leave any others."
        )
    with scratch_database([]) as database:
        data = DataSet(home, published, database)
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".draft-", dir=folder) as name:
            counts = _write(data, Path(name))
            for draft, path in zip(_own_files(Path(name)), _own_files(folder), strict=True):
                path.unlink(missing_ok=True)
                if draft.exists():
                    path.parent.mkdir(exist_ok=True)
                    draft.replace(path)
    return counts


def _own_files(folder: Path) -> list[Path]:
    """List every file that an export may hold, so that none of an earlier export stays among the new ones."""
    splits = [split_path(folder, split, as_records) for split in SPLITS for as_records in (False, True)]
    tables = [folder / f"{table.name}.parquet" for table in SIDE_TABLES]
    return [*splits, *tables, folder / _CARD, folder / _EXPERIMENT, folder / MANIFEST]


def _write(data: DataSet, folder: Path) -> SplitCounts:
    sizes = {table: size for table in SIDE_TABLES if (size := _write_table(data, table, folder))}
    counts = _write_turns(data, folder, leaves_only=RELEASE_TURNS in sizes)
    manifest = Manifest(1, data.extractor, [*counts], [table.name for table in sizes])
    (folder / MANIFEST).write_bytes(msgspec.json.encode(manifest))
    (folder / _CARD).write_text(data_card(data, manifest, counts, sizes), encoding="utf-8")
    (folder / _EXPERIMENT).write_text(_experiment_file(data.published), encoding="utf-8")
    return counts


def _write_table(data: DataSet, table: Table, folder: Path) -> int:
    """Write a side table, and give its number of rows. An empty table gets no file."""
    size, path = 0, folder / f"{table.name}.parquet"
    with pq.ParquetWriter(path, table.schema, compression="zstd") as writer:
        for rows in data.side_table(table):
            writer.write_table(rows)
            size += len(rows)
    if not size:
        path.unlink()
    return size


def _write_turns(data: DataSet, folder: Path, leaves_only: bool) -> SplitCounts:
    counts: SplitCounts = defaultdict(Counter)
    held: dict[str, list[Turn]] = defaultdict(list)
    writers: dict[str, pq.ParquetWriter] = {}
    dialogue_ids, files = set(), {}
    encoder, line = msgspec.json.Encoder(), bytearray()

    def flush(split: str) -> None:
        writers[split].write_table(pa.Table.from_pylist(held.pop(split), LABELLED_TURNS))

    with ExitStack() as stack:
        for tree in data.trees():
            if (split := tree[0]["split"]) not in writers:
                table, records = split_path(folder, split), split_path(folder, split, as_records=True)
                for path in (table, records):
                    path.parent.mkdir(exist_ok=True)
                writers[split] = stack.enter_context(
                    pq.ParquetWriter(table, LABELLED_TURNS, compression="zstd")
                )
                files[split] = stack.enter_context(records.open("wb"))
            for record in tree_records(tree, leaves_only):
                encoder.encode_into(record, line)
                files[split].writelines((line, b"\n"))
            counts[split].update(turns=len(tree), dialogues=tree[0]["dialogue_id"] not in dialogue_ids)
            dialogue_ids.add(tree[0]["dialogue_id"])
            for turn in tree:
                counts[split].update(each["labelled_by"] for each in turn["mentions"] if each["item_id"])
                counts[split]["withdrawn"] += turn["is_withdrawn"]
                counts[split]["failed"] += any(each["status"] != "ok" for each in turn["mentions"])
            held[split] += tree
            if len(held[split]) >= _TURNS_AT_ONCE:
                flush(split)
        for split in [*held]:
            flush(split)
    return {split: counts[split] for split in SPLITS if split in counts}


def _experiment_file(published: Published) -> str:
    """Write settings as TOML, whose strings, numbers and lists are those of JSON.

    He et al.'s protocols are left out, since they need files that the export lacks.
    """
    carried = (name for name in _CARRIED_SETTINGS if name in published.experiment)
    given = {name: "none" if (value := published.experiment[name]) is None else value for name in carried}
    protocols = [name for name in given.get("protocols", ()) if not name.startswith("he")]
    given["protocols"] = protocols or ["default"]
    settings: dict[str, Any] = {"name": f"{published.name[:53]}_export"}
    for name, value in {**given, "data": {"kind": "export", "export": "."}}.items():
        settings |= (
            {f"{name}.{key}": part for key, part in value.items()}
            if isinstance(value, dict)
            else {name: value}
        )
    return "".join(f"{name} = {json.dumps(value, ensure_ascii=False)}\n" for name, value in settings.items())
