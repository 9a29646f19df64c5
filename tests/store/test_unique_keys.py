from itertools import product

import pyarrow as pa
import pytest

from crag_assets.store.parquet import write_rows
from crag_assets.store.tables.recommending import RANKINGS
from crag_assets.store.tables.results import METRICS
from crag_assets.store.unique_keys import is_in_key_order, repeated_key
from tests.support.stored import stored


def _is_in_order(keys, folder):
    rows = pa.table(list(zip(*keys, strict=True)), ["turn_id", "rank"])
    return is_in_key_order(RANKINGS, write_rows(RANKINGS, [rows[:2], rows[2:]], folder))


def test_a_list_may_go_on_in_the_next_row_group(tmp_path):
    assert _is_in_order([("b", 1), ("b", 2), ("b", 3), ("a", 0), ("c", 1)], tmp_path)


def test_rows_with_a_repeated_key_are_never_in_order(tmp_path):
    for keys in product([("a", 1), ("a", 2), ("b", 1), (None, 1)], repeat=3):
        assert len(set(keys)) == 3 or not _is_in_order(keys, tmp_path)


KEYS = [
    ("all", "recall", 1),
    ("all", "recall", None),
    ("all", None, 1),
    ("recall", "all", 1),
    ("all", "recall", -1),
]


@pytest.mark.parametrize("again", [None, *KEYS])
def test_a_repeated_key_is_found_across_row_groups_and_with_nulls(again):
    rows = [
        dict(zip(("slice", "metric", "cutoff"), key, strict=True)) for key in (*KEYS, *filter(None, [again]))
    ]
    paths = stored(METRICS, pa.Table.from_pylist(rows, METRICS.schema).to_batches(2))
    assert repeated_key(METRICS, paths) == (again and rows[-1])
