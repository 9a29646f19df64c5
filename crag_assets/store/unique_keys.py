"""Checks that no two stored rows share their table's key, in far less memory than the rows take."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crag_assets.store.parquet import count_rows, read_batches, read_rows
from crag_assets.store.schema import INT, TEXT, Table

_MIXER = 0x5851F42D4C957F2D
"""Any large odd number."""


def repeated_key(table: Table, paths: Sequence[Path]) -> dict[str, Any] | None:
    """A key that occurs twice in one partition, if there is one."""
    if not table.key or is_in_key_order(table, paths):
        return None
    for path in (path for path in paths if _hashes_repeat(path, table.key)):
        counts = read_rows([path], table.key).group_by(table.key).aggregate([([], "count_all")])
        repeats = counts.filter(pc.greater(counts["count_all"], 1))
        if len(repeats):
            return repeats.select(table.key).slice(0, 1).to_pylist()[0]
    return None


def _hashes_repeat(path: Path, key: Sequence[str]) -> bool:
    """It takes 8 bytes a row, where grouping by the keys themselves takes over a hundred."""
    hashes, start = np.zeros(count_rows([path]), np.int64), 0
    for rows in read_batches([path], key):
        part = hashes[start : (start := start + len(rows))]
        for column in rows.columns:
            part *= _MIXER
            if pa.types.is_integer(column.type):
                part += column.fill_null(-1).to_numpy()
            else:
                values = pc.dictionary_encode(column).combine_chunks()
                of_value = np.array([*map(hash, values.dictionary.to_pylist()), 0], np.int64)
                part += of_value.take(values.indices.fill_null(-1))
    hashes.sort()
    return bool((hashes[1:] == hashes[:-1]).any())


def is_in_key_order(table: Table, paths: Sequence[Path]) -> bool:
    """Tell whether the key is an id and a number, and the rows of each id lie together with rising numbers.

    Tables of lists are written so, and then no key occurs twice. False says nothing about the key.
    """
    if [table.schema.field(name).type for name in table.key] != [TEXT, INT]:
        return False
    run_ids, last_id, last_number = [], None, 0
    for rows in read_batches(paths, table.key):
        ids, numbers = (rows[name].combine_chunks() for name in table.key)
        if ids.null_count or numbers.null_count:
            return False
        codes, numbers = ids.indices.to_numpy(), numbers.to_numpy()
        starts_a_run = np.append(
            ids[0].as_py() != last_id or numbers[0] <= last_number,
            (codes[1:] != codes[:-1]) | (numbers[1:] <= numbers[:-1]),
        )
        run_ids.append(ids.dictionary.take(codes[starts_a_run]))
        last_id, last_number = ids[-1].as_py(), numbers[-1]
    every = pa.chunked_array(run_ids, TEXT)
    return len(pc.unique(every)) == len(every)
