"""The best-scored items for each dialogue, from any retriever."""

from __future__ import annotations

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from crag_assets.dialogue.query import Query, Retriever, read_queries
from crag_assets.errors import CragError
from crag_assets.retrievers.matrix import positions
from crag_assets.store.tables.recommending import RETRIEVALS

if TYPE_CHECKING:
    import pandas as pd

_SCORES_AT_ONCE = 1 << 20
"""Few enough to stay in the processor's cache between scoring and picking."""
_BUCKETS_A_PLACE = 4


def retrieve(
    queries: pd.DataFrame,
    k: int,
    fill: bool,
    retriever: Retriever | None = None,
    fit: Any = None,
    **inputs: Any,
) -> pa.Table:
    """From a stored `retriever`, or else from what `fit` makes of the `inputs`."""
    asked, model = read_queries(queries), retriever or fit(**inputs)
    columns, scores = top_items(model, asked, k, fill)
    columns[[query.status != "ok" for query in asked]] = -1
    kept = columns >= 0
    kept[:, 0] = True
    turns, places = np.nonzero(kept)
    empty = columns[kept] < 0
    return RETRIEVALS.conform(
        pa.table(
            {
                "turn_id": pa.array([query.turn_id for query in asked], pa.string()).take(turns),
                "rank": np.where(empty, 0, places + 1).astype(np.int32),
                "item_id": pa.array(model.catalog, pa.string()).take(pa.array(columns[kept], mask=empty)),
                "score": pa.array(scores[kept].astype(np.float64), mask=empty),
                "status": pa.array([query.status for query in asked], pa.string()).take(turns),
            }
        )
    )


def top_items(
    retriever: Retriever, queries: Sequence[Query], k: int, fill: bool = False
) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """Columns of the catalogue and their scores, best first: shape (queries, k), padded with column -1.

    Named items are left out, and so are scores at or below zero unless `fill` asks for a full list.
    Ties go to the earlier column, which is the more popular item.
    """
    column_of = positions(retriever.catalog)
    width = len(retriever.catalog)
    columns, best = np.full((len(queries), k), -1, np.int32), np.zeros((len(queries), k), np.float32)
    step = max(1, _SCORES_AT_ONCE // max(width, 1))

    def pick(start: int) -> None:
        batch = queries[start : start + step]
        scores = np.require(retriever.score(batch), np.float32, ["C", "W", "O"])
        if scores.shape != (len(batch), width):
            raise CragError(
                f"{type(retriever).__name__}.score gave shape {scores.shape}. "
                f"It must give one row a query and one column a catalogue item: {(len(batch), width)}."
            )
        named = [
            row * width + column_of[item]
            for row, query in enumerate(batch)
            for item in query.named
            if item in column_of
        ]
        scores.ravel()[named] = -np.inf
        rows, places, chosen = _best(
            scores, k, np.finfo(np.float32).min if fill else np.finfo(np.float32).tiny
        )
        columns[start + rows, places], best[start + rows, places] = chosen, scores[rows, chosen]

    starts = range(0, len(queries) if width and k else 0, step)
    in_threads = getattr(retriever, "is_thread_safe", False) and len(starts) > 1
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        list(pool.map(pick, starts) if in_threads else map(pick, starts))
    return columns, best


def _best(scores: NDArray[np.float32], k: int, floor: np.floating) -> tuple[NDArray[np.intp], ...]:
    """The row, place and column of each row's `k` highest scores that reach `floor`.

    The k-th highest of some buckets' maxima is at most the row's k-th highest score, so one pass finds a
    bar that leaves few more than k scores to sort.
    """
    height, width = scores.shape
    buckets = min(width, max(256, _BUCKETS_A_PLACE * k))
    maxima = np.fmax.reduce(scores[:, : width - width % buckets].reshape(height, -1, buckets), axis=1)
    maxima[np.isnan(maxima)] = -np.inf
    bar = np.maximum(np.sort(maxima, axis=1)[:, -min(k, buckets)], floor)
    flat = np.flatnonzero(scores >= bar[:, None])

    # One sort of integers that order as (row, falling score, column) does.
    bits = (scores.ravel()[flat] + np.float32(0)).view(np.int32).astype(np.int64)
    falling = 0x7FFFFFFF - np.where(bits < 0, -(bits & 0x7FFFFFFF), bits)
    shift = width.bit_length()
    rows, columns = np.divmod(flat, width)
    keys = np.sort(rows << (32 + shift) | falling << shift | columns)
    places = np.arange(len(rows)) - np.searchsorted(rows, np.arange(height))[rows]
    kept = places < k
    return rows[kept], places[kept], keys[kept] & ((1 << shift) - 1)
