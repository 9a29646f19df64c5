"""A table's rows to Parquet files, and back."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from crag_assets.store.output import Rows
from crag_assets.store.schema import Table

_FREE_TEXT = {"text", "reply", "description", "id", "speaker_key"}
"""Columns whose values hardly repeat: a dictionary and statistics would only cost time."""


def write_rows(table: Table, rows: Rows, folder: Path, partition_by: str | None = None) -> list[Path]:
    """Stream `rows` into `folder`, one file per partition. No rows make one empty file."""
    folder.mkdir(parents=True, exist_ok=True)
    repeating = [name for name in table.schema.names if name not in _FREE_TEXT]
    options = {"compression": "zstd", "use_dictionary": repeating, "write_statistics": repeating}
    writers: dict[Path, pq.ParquetWriter] = {}
    with ExitStack() as stack:
        for part, piece in _partitions(table, rows, partition_by):
            if (path := folder / f"{part}.parquet") not in writers:
                writers[path] = stack.enter_context(pq.ParquetWriter(path, table.schema, **options))
            writers[path].write_table(piece)
    if not writers:
        pq.ParquetWriter(path := folder / "rows.parquet", table.schema, **options).close()
    return sorted(writers) or [path]


def _partitions(table: Table, batches: Any, column: str | None) -> Iterator[tuple[str, pa.Table]]:
    for batch in [batches] if hasattr(batches, "columns") else batches:
        if column is None:
            yield "rows", table.conform(batch)
            continue
        rows = table.conform(batch.drop_columns({column} - set(table.schema.names)))
        for part in (parts := pc.unique(batch[column]).to_pylist()):
            yield part, rows if len(parts) == 1 else rows.filter(pc.equal(batch[column], part))


def read_rows(paths: Sequence[Path], columns: Sequence[str] | None = None) -> pa.Table:
    return pa.concat_tables(pq.ParquetFile(path).read(columns) for path in paths)


def count_rows(paths: Sequence[Path]) -> int:
    return sum(pq.read_metadata(path).num_rows for path in paths)


def first_rows(paths: Sequence[Path], n: int) -> list[dict[str, Any]]:
    batch = next(pq.ParquetFile(paths[0]).iter_batches(n), None)
    return batch.to_pylist() if batch else []


def repeated_key(table: Table, paths: Sequence[Path]) -> dict[str, Any] | None:
    """A key that occurs twice in one partition, if there is one."""
    for path in paths if table.key else ():
        counts = read_rows([path], table.key).group_by(table.key).aggregate([([], "count_all")])
        repeats = counts.filter(pc.greater(counts["count_all"], 1))
        if len(repeats):
            return repeats.select(table.key).slice(0, 1).to_pylist()[0]
    return None
