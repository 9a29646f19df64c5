"""Request threads become dialogues."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import date
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from crag_assets.errors import CragError
from crag_assets.sources.reddit.config import ThreadConfig
from crag_assets.sources.reddit.trees import TreeNode, TreeTurn, walk
from crag_assets.store.output import MONTHS, NOTICE, Output
from crag_assets.store.schema import INT, LONG, TEXT
from crag_assets.store.scratch import BATCH_ROWS, scratch_database
from crag_assets.store.tables.sources import TURNS

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

SPLITS = ("train", "validation", "test")
TURN_ID = "if(kind = 'post', 't3_', 't1_') || id"
"""In SQL, the id of the turn that a row of `comments` or `dumps` becomes."""
_PATTERNS = ("request_flair", "other_flair", "request_wording")
_COMMENTS = """
CREATE VIEW comments AS FROM read_parquet(getvariable('files'), hive_partitioning = false)
WHERE coalesce(make_timestamp(epoch_us(created_at)) < getvariable('until')::DATE, true)
"""
_REQUESTS = """
CREATE TABLE requests AS
SELECT thread_id, created_at, speaker_key FROM comments
WHERE kind = 'post' AND text IS NOT NULL AND NOT coalesce(is_bot, false) AND CASE
    WHEN $request_flair != '' AND regexp_matches(flair, $request_flair, 'i') THEN true
    WHEN $other_flair != '' AND regexp_matches(flair, $other_flair, 'i') THEN false
    ELSE $request_wording != '' AND regexp_matches(text, $request_wording, 'i')
END
"""
# Reddit's editor pads paragraphs with entities for invisible spaces. Some bots are known only by their footer.
_NODES = rf"""
CREATE TABLE nodes AS
WITH seekers AS (
    SELECT thread_id, coalesce(any_value(requests.speaker_key), min(c.speaker_key)) AS seeker_key
    FROM requests JOIN comments c USING (thread_id) WHERE c.is_submitter GROUP BY thread_id
)
SELECT
    thread_id, {TURN_ID} AS turn_id, parent_id, c.created_at,
    coalesce(kind = 'post' OR is_submitter OR c.speaker_key = seeker_key, false) AS is_seeker,
    trim(
        if(contains(text, '&'), regexp_replace(text, '(?i)(&#x200B;|&nbsp;)\s*', '', 'g'), text), E' \n\r\t'
    ) AS said,
    kind = 'post' OR coalesce(
        said != '' AND is_bot IS NOT true
        AND NOT regexp_matches(said, '(?i)\bI(\W{{1,3}}am|''m)\W{{1,3}}a\W{{1,3}}bot\s*([.,!|)*]|$)'),
        false
    ) AS is_kept
FROM comments c SEMI JOIN requests USING (thread_id) LEFT JOIN seekers USING (thread_id)
"""
_THREADS = """
CREATE TABLE threads AS
SELECT thread_id, make_timestamp(epoch_us(created_at))::DATE AS day,
    row_number() OVER (ORDER BY created_at, thread_id) - 1 AS number
FROM requests WHERE thread_id IN (SELECT thread_id FROM nodes WHERE is_kept AND NOT is_seeker)
"""
_IN_ORDER = """
SELECT number, strftime(day, '%Y-%m') AS month, nodes.* FROM nodes JOIN threads USING (thread_id)
ORDER BY number, parent_id IS NOT NULL, created_at, turn_id
"""


def build_turns(comments: list[Path], config: ThreadConfig) -> Output:
    """Threads come in order of posting, in a file for each month. Only a batch is in memory at a time."""
    notes: dict[str, Any] = {}
    return Output(_with_digests(_turns(comments, config, notes), notes), notes, partition_by="month")


def _with_digests(batches: Iterable[pa.Table], notes: dict[str, Any]) -> Iterator[pa.Table]:
    """A month's digest leaves out the split, which a later month moves and labelling does not read."""
    digests: dict[str, xxhash.xxh3_128] = defaultdict(xxhash.xxh3_128)
    for batch in batches:
        said = pc.binary_join_element_wise(
            batch["turn_id"], batch["created_at"].cast(TEXT), batch["text"], "", "\0"
        )
        for month in pc.unique(batch["month"]).to_pylist():
            digests[month].update("".join(said.filter(pc.equal(batch["month"], month)).to_pylist()).encode())
        yield batch
    notes[MONTHS] = {month: digest.hexdigest() for month, digest in digests.items()}


def _turns(comments: list[Path], config: ThreadConfig, notes: dict[str, Any]) -> Iterator[pa.Table]:
    counts: Counter[str] = Counter(threads_too_deep=0)
    with scratch_database(comments) as database:
        days = _select_threads(database, config, counts)
        starts = _split_starts(days, config)
        _refuse_empty_split(np.diff([0, *starts, len(days)]).tolist(), days, config.test_until)
        for nodes in _whole_threads(database.sql(_IN_ORDER).to_arrow_reader(BATCH_ROWS)):
            yield _to_turns(nodes, starts, config.max_depth, counts)
    too_deep = counts["threads_too_deep"]
    _refuse_empty_split([counts[f"{split}_threads"] for split in SPLITS], days, config.test_until, too_deep)
    notes |= counts
    notices = []
    if config.test_until:
        notices.append(
            f"The test threads were posted from {days[starts[1]]} to {days[-1]}. Whatever was written from "
            f"{config.test_until} on is left out (data.threads.test_until)."
        )
    if too_deep:
        notices.append(f"Threads left out, since they are deeper than data.threads.max_depth: {too_deep:,}.")
    if notices:
        notes[NOTICE] = " ".join(notices)


def _select_threads(database: DuckDBPyConnection, config: ThreadConfig, counts: Counter[str]) -> np.ndarray:
    """Fill the tables of answered requests, and give the days on which they were posted."""
    patterns = {name: getattr(config, name) for name in _PATTERNS}
    for name, pattern in patterns.items():
        try:
            pc.match_substring_regex(pa.array([""]), pattern)
        except pa.ArrowInvalid as error:
            raise CragError(f"data.threads.{name} is not an RE2 pattern. {error}") from None
    database.execute("SET VARIABLE until = ?", [config.test_until])
    database.execute(_COMMENTS).execute(_REQUESTS, patterns).execute(_NODES).execute(_THREADS)
    [(posts, requests, answered)] = database.execute(
        "SELECT (SELECT count(*) FROM comments WHERE kind = 'post'), (SELECT count(*) FROM requests), "
        "(SELECT count(*) FROM threads)"
    ).fetchall()
    if not answered and config.test_until:
        raise CragError(
            f"The dumps hold no answered request from before data.threads.test_until, {config.test_until} "
            f"({posts:,} posts, {requests:,} requests). Set a later day, or add earlier posts and comments."
        )
    if not posts:
        raise CragError(
            "The dumps hold comments but no posts from the wanted subreddits. "
            "Add the submissions (RS_YYYY-MM.zst or NAME_submissions.zst) to the dumps folder."
        )
    if not requests:
        raise CragError(
            f"None of the {posts:,} posts is a request. Widen data.threads.request_flair or "
            'data.threads.request_wording; request_wording = "." takes every post.'
        )
    if not answered:
        raise CragError(
            f"None of the {requests:,} requests has an answer. "
            "Add the same months' comments (RC_YYYY-MM.zst or NAME_comments.zst) to the dumps folder."
        )
    counts.update(posts=posts, requests=requests, requests_unanswered=requests - answered)
    days = database.execute("SELECT day FROM threads ORDER BY number").fetchnumpy()["day"]
    return days.astype("datetime64[D]")


def _split_starts(days: np.ndarray, config: ThreadConfig) -> tuple[int, int]:
    """From the sorted days of posting: the positions of the first validation and the first test thread."""
    validation, test = _position(days, config.validation_from), _position(days, config.test_from)
    if test is None:
        if validation is None:
            by_month = len(np.unique(days.astype("datetime64[M]"))) >= 3
            test = _last_part(days, 10, by_month)
            return _last_part(days[:test], 9, by_month), test
        return validation, validation + _last_part(days[validation:], 2)
    return _last_part(days[:test], 9) if validation is None else validation, test


def _position(days: np.ndarray, day: date | None) -> int | None:
    return None if day is None else int(np.searchsorted(days, np.datetime64(day)))


def _last_part(days: np.ndarray, parts: int, by_month: bool = True) -> int:
    """Where the last month starts; failing a second month, the last of `parts` equal parts."""
    months = days.astype("datetime64[M]")
    if by_month and len(days) and months[0] != months[-1]:
        return int(np.searchsorted(months, months[-1]))
    return max(0, len(days) - max(1, round(len(days) / parts)))


def _refuse_empty_split(sizes: list[int], days: np.ndarray, until: date | None, too_deep: int = 0) -> None:
    if all(sizes):
        return
    cure = "Add more dumps, or set data.threads.validation_from and data.threads.test_from within those days."
    if until:
        cure = f"Those from data.threads.test_until, {until}, on do not count. {cure}"
    if too_deep:
        cure = f"Of those, {too_deep:,} are deeper than data.threads.max_depth: raise it, or add more dumps."
    raise CragError(
        f"The {SPLITS[sizes.index(0)]} split is empty: the dumps hold {len(days):,} answered requests, "
        f"posted from {days[0]} to {days[-1]}. {cure}"
    )


def _whole_threads(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Recut the batches so that each thread lies in one."""
    held: list[pa.RecordBatch] = []
    for batch in batches:
        posts = np.flatnonzero(batch["parent_id"].is_null())
        if held and len(posts):
            yield pa.Table.from_batches([*held, batch[: posts[-1]]])
            held, batch = [], batch[posts[-1] :]
        held.append(batch)
    yield pa.Table.from_batches(held)


def _to_turns(rows: pa.Table, starts: tuple[int, int], max_depth: int, counts: Counter[str]) -> pa.Table:
    nodes = list(
        map(TreeNode._make, zip(*(rows[name].to_numpy().tolist() for name in TreeNode._fields), strict=True))
    )
    splits = np.searchsorted(starts, rows["number"].to_numpy(), side="right")
    posts = [index for index, node in enumerate(nodes) if node.parent_id is None]
    turns: list[TreeTurn] = []
    chosen: list[int] = []
    for start, end in pairwise([*posts, len(nodes)]):
        thread = walk(nodes[start:end], max_depth, counts)
        if len(thread) > 1:
            counts[f"{SPLITS[splits[start]]}_threads"] += 1
            turns += thread
            chosen += [start + turn.node for turn in thread]
    kept = rows.take(pa.array(chosen, LONG))
    return TURNS.conform(
        pa.table(
            {
                "turn_id": kept["turn_id"],
                "dialogue_id": kept["thread_id"],
                "parent_id": pa.array([turn.parent_id for turn in turns], TEXT),
                "position": pa.array([turn.position for turn in turns], INT),
                "is_seeker": kept["is_seeker"],
                "text": kept["said"],
                "split": pa.array(SPLITS).take(splits[chosen]),
                "created_at": kept["created_at"],
            }
        )
    ).append_column("month", kept["month"])
