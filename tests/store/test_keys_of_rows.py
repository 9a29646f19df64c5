import pyarrow as pa
import pytest

from crag_assets.store.parquet import repeated_key
from crag_assets.store.tables.results import METRICS
from tests.support.stored import stored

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
