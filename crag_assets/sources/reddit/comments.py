"""Merge the dumps into one copy of each post and comment."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from crag_assets.errors import CragError
from crag_assets.store.output import Output
from crag_assets.store.parquet import count_rows
from crag_assets.store.scratch import BATCH_ROWS, scratch_database
from crag_assets.store.tables.sources import COMMENTS

_COPIES = """
CREATE VIEW copies AS
SELECT *, getvariable('places')[file_index::BIGINT + 1] AS dump
FROM read_parquet(getvariable('files'), hive_partitioning = false)
"""
# Copies that disagree on the time take the earliest, so that they sort together. A deleted account loses its
# marks, so any copy may supply those.
_DISPUTES = """
CREATE TABLE disputes AS
SELECT kind, id, min(created_at) AS earliest, min(month) AS first_month,
    bool_or(is_submitter) AS ever_submitter, bool_or(is_bot) AS ever_bot
FROM copies GROUP BY kind, id
HAVING earliest != max(created_at) OR ever_submitter != bool_and(is_submitter IS true)
    OR ever_bot != bool_and(is_bot)
"""
# A sort spills to disk however many copies there are, which a window function does not. A deletion of unknown
# date wins, since keeping withdrawn text is the worse mistake. An empty text is one that `crag gc` cleared.
_BEST_COPY_FIRST = """
SELECT * EXCLUDE (dump) REPLACE (nullif(text, '') AS text) FROM (
    SELECT copies.* REPLACE (
        coalesce(earliest, created_at) AS created_at, coalesce(first_month, month) AS month,
        coalesce(if({merges}, ever_submitter, NULL), is_submitter) AS is_submitter,
        coalesce(if({merges}, ever_bot, NULL), is_bot) AS is_bot
    )
    FROM copies LEFT JOIN disputes USING (kind, id)
)
ORDER BY created_at, kind, id, {preference}, hash(*COLUMNS(*))
"""
_NEWEST = (
    "text IS NULL AND retrieved_at IS NULL DESC, retrieved_at DESC NULLS LAST, text IS NULL DESC, dump DESC"
)
_OLDEST = "text IS NULL DESC, if(text IS NULL, retrieved_at, NULL) DESC, retrieved_at NULLS FIRST, dump"


def merge_comments(dumps: list[list[Path]], keep_first: bool = False) -> Output:
    """`dumps` holds each dump's month files. Among copies of equal age, the later dump's wins.

    With `keep_first` the oldest copy wins, so that a later dump can change nothing, except by a deletion.
    """
    notes = {"posts": 0, "comments": 0, "repeats_dropped": 0}
    return Output(_merged(dumps, keep_first, notes), notes, partition_by="month")


def _merged(dumps: list[list[Path]], keep_first: bool, notes: dict[str, int]) -> Iterator[pa.Table]:
    files = [path for paths in dumps for path in paths]
    if not (copies := count_rows(files)):
        raise CragError(
            "The dumps hold nothing from the wanted subreddits. Name theirs in data.dump.subreddits, "
            "or set it to [] to keep all."
        )
    with scratch_database(files) as database:
        database.execute("SET VARIABLE places = ?", [[n for n, paths in enumerate(dumps) for _ in paths]])
        database.execute(_COPIES).execute(_DISPUTES)
        query = _BEST_COPY_FIRST.format(merges=not keep_first, preference=_OLDEST if keep_first else _NEWEST)
        for batch in _first_copies(database.sql(query).to_arrow_reader(BATCH_ROWS)):
            posts = batch["parent_id"].null_count
            notes["posts"] += posts
            notes["comments"] += len(batch) - posts
            yield COMMENTS.conform(batch)
    notes["repeats_dropped"] = copies - notes["posts"] - notes["comments"]


def _first_copies(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Drop each row whose key is that of the row before it."""
    last = pa.array([""])
    for batch in filter(len, batches):
        keys = pc.binary_join_element_wise(batch["kind"], batch["id"], " ")
        yield batch.filter(pc.not_equal(keys, pa.concat_arrays([last, keys[:-1]])))
        last = keys[-1:]
