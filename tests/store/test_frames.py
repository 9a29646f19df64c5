import pytest

from crag_assets.dialogue.query import Query, Utterance, queries_frame, read_queries
from crag_assets.store import frames, parquet
from crag_assets.store.tables.recommending import QUERIES


@pytest.mark.parametrize("count", [0, 200])
def test_a_long_dialogue_is_stored_in_full_and_held_once(count, tmp_path, monkeypatch):
    monkeypatch.setattr(frames, "_BYTES_AT_ONCE", 200_000)
    said = [Utterance(str(n), n % 2 == 0, f"{n} " * 300, [f"item{n}"], [None]) for n in range(count)]
    queries = [Query(str(n), said[:n], ["a"], ["a"], []) for n in range(count)]
    paths = parquet.write_rows(QUERIES, frames.in_batches(QUERIES, queries_frame(queries)), tmp_path)
    stored, frame = parquet.read_rows(paths), frames.read_frame(QUERIES, paths)

    assert stored.schema == QUERIES.schema
    assert frame["context"].nbytes <= stored["context"].nbytes / 10
    assert read_queries(stored) == read_queries(frame) == queries
    assert read_queries(frame.iloc[::-7]) == queries[::-7]
