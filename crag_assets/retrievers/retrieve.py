"""The best-scored items for each dialogue, from any retriever."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from crag_assets.cores import matrix_threads
from crag_assets.dialogue.query import Query, Retriever, read_queries
from crag_assets.errors import CragError
from crag_assets.retrievers.matrix import best_cells, positions
from crag_assets.store.tables.recommending import RETRIEVALS

if TYPE_CHECKING:
    import pandas as pd

_SCORES_AT_ONCE = 1 << 20
"""Few enough to stay in the processor's cache between scoring and picking."""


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
        rows, places, chosen = best_cells(scores, k, positive_only=not fill)
        columns[start + rows, places], best[start + rows, places] = chosen, scores[rows, chosen]

    starts = range(0, len(queries) if width and k else 0, step)
    if getattr(retriever, "is_thread_safe", False) and len(starts) > 1:
        with matrix_threads() as pool:
            list(pool.map(pick, starts))
    else:
        list(map(pick, starts))
    return columns, best
