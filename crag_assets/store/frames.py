"""A stage's rows as a DataFrame, on their way out of the store and into it.

Each query holds its whole dialogue so far, so the table repeats a message once for every later reply. A DataFrame holds
such text once (see `Table.compact`), and only a few rows at a time are spelt out as the files have them.
"""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa

from crag_assets.store.output import Rows
from crag_assets.store.parquet import read_batches, read_rows
from crag_assets.store.schema import Table, to_frame

_BYTES_AT_ONCE = 4 << 20
"""Of compact rows, which are several times as large when spelt out."""


def read_frame(table: Table, paths: Sequence[Path]) -> pd.DataFrame:
    if table.compact == table:
        return to_frame(table.conform(read_rows(paths)))
    parts = [table.compact.conform(rows) for rows in read_batches(paths, table.schema.names)]
    return to_frame(pa.concat_tables(parts or [table.compact.schema.empty_table()]))


def in_batches(table: Table, rows: Rows) -> Rows:
    """The same rows, cut into batches if they are a DataFrame that would grow when written."""
    if table.compact == table or not isinstance(rows, pd.DataFrame):
        return rows
    compact = table.compact.conform(rows)
    step = 1 + len(compact) * _BYTES_AT_ONCE // max(compact.nbytes, 1)
    return (compact[start : start + step] for start in range(0, len(compact), step))
