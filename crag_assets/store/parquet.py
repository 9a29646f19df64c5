"""A table's rows to Parquet files, and back."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from crag_assets.store.output import Rows
from crag_assets.store.schema import ENCODED_TEXT, FLOAT, TEXT, TIME, Table

_HARDLY_REPEAT = {
    "score",
    "subject_id",
    "text",
    "reply",
    "description",
    "id",
    "speaker_key",
    "created_at",
    "retrieved_at",
}
"""In these columns a dictionary and statistics would only cost time."""
_ENCODINGS = {FLOAT: "BYTE_STREAM_SPLIT", TIME: "DELTA_BINARY_PACKED"}
"""Without a dictionary, columns of these types are smaller and quicker to write in these encodings."""
_GROUP_BYTES = 128 << 20
"""A column of lists can be read only while a row group holds under 2 GB of it."""


def write_rows(table: Table, rows: Rows, folder: Path, partition_by: str | None = None) -> list[Path]:
    """Stream `rows` into `folder`, one file per partition. No rows make one empty file.

    Dictionary-encoded text is much quicker to write, and is read back as plain text.
    """
    folder.mkdir(parents=True, exist_ok=True)
    writers: dict[Path, pq.ParquetWriter] = {}
    with ExitStack() as stack:
        for part, piece in _partitions(table, rows, partition_by):
            if (path := folder / f"{part}.parquet") not in writers:
                writers[path] = stack.enter_context(_writer(path, table, piece.schema))
            group_rows = len(piece) * _GROUP_BYTES // max(piece.nbytes, 1)
            schema = writers[path].schema
            writers[path].write_table(
                piece if piece.schema == schema else piece.cast(schema), min(group_rows + 1, 1 << 20)
            )
    if not writers:
        _writer(path := folder / "rows.parquet", table, table.schema).close()
    return sorted(writers) or [path]


def _writer(path: Path, table: Table, given: pa.Schema) -> pq.ParquetWriter:
    repeating = [name for name in given.names if name not in _HARDLY_REPEAT]
    return pq.ParquetWriter(
        path,
        given,
        compression="zstd",
        use_dictionary=repeating,
        column_encoding={
            field.name: _ENCODINGS.get(field.type, "PLAIN") for field in given if field.name not in repeating
        },
        # For encoded text they take several times as long as the column itself.
        write_statistics=[name for name in repeating if given.field(name).type != ENCODED_TEXT],
        store_schema=given == table.schema,
    )


def _partitions(table: Table, batches: Any, column: str | None) -> Iterator[tuple[str, pa.Table]]:
    for batch in [batches] if hasattr(batches, "columns") else batches:
        if column is None:
            yield "rows", table.conform(batch, encoded=True)
            continue
        rows = table.conform(batch.drop_columns({column} - set(table.schema.names)))
        for part in (parts := pc.unique(batch[column]).to_pylist()):
            yield part, rows if len(parts) == 1 else rows.filter(pc.equal(batch[column], part))


def read_rows(paths: Sequence[Path], columns: Sequence[str] | None = None) -> pa.Table:
    return pa.concat_tables(
        file.read_row_groups(groups, columns)
        for file in map(pq.ParquetFile, paths)
        for groups in [[group] for group in range(file.num_row_groups)] or [[]]
    )


def read_batches(paths: Sequence[Path], columns: Sequence[str]) -> Generator[pa.Table, None, None]:
    """A row group at a time, with dictionary-encoded text. Columns that the table lacks are left out."""
    for path in paths:
        held = [field for field in pq.read_schema(path) if field.name in columns]
        file = pq.ParquetFile(path, read_dictionary=[field.name for field in held if field.type == TEXT])
        for group in range(file.num_row_groups):
            if len(rows := file.read_row_group(group, [field.name for field in held])):
                yield rows


def count_rows(paths: Sequence[Path]) -> int:
    return sum(pq.read_metadata(path).num_rows for path in paths)


def first_rows(paths: Sequence[Path], n: int) -> list[dict[str, Any]]:
    batch = next(pq.ParquetFile(paths[0]).iter_batches(n), None)
    return batch.to_pylist() if batch else []
