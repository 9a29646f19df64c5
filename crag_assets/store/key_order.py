"""Proves a key unique from the order of the rows, in one pass that holds only a value for each list."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crag_assets.store.parquet import read_batches
from crag_assets.store.schema import INT, TEXT, Table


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
