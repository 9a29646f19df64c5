import pyarrow.parquet as pq

from crag_assets.store import parquet
from crag_assets.store.tables.sources import TURNS


def test_a_large_table_is_cut_into_row_groups_and_read_back_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_GROUP_BYTES", 10_000)
    turns = TURNS.conform(TURNS.frame({"turn_id": str(n), "text": "x" * 1000} for n in range(100)))
    [path] = parquet.write_rows(TURNS, turns, tmp_path)
    assert pq.read_metadata(path).num_row_groups >= 10
    assert parquet.read_rows([path]).equals(turns)


def test_a_file_without_rows_keeps_its_columns(tmp_path):
    paths = parquet.write_rows(TURNS, iter(()), tmp_path)
    assert parquet.read_rows(paths, ["text"]).equals(TURNS.schema.empty_table().select(["text"]))
