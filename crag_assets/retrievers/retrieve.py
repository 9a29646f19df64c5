"""The best-scored items for each dialogue, from any retriever."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from scipy import sparse

from crag_assets.cores import matrix_threads, prefetch
from crag_assets.dialogue.lists import list_columns
from crag_assets.dialogue.query import Query, Retriever, read_queries
from crag_assets.errors import CragError
from crag_assets.evaluate.pairs import Pairs, first_occurrences
from crag_assets.retrievers.matrix import Floats, best_cells, indicator, positions
from crag_assets.store.columns import arrow, flatten, index_in

_TURNS_AT_ONCE = 16_384
_SCORES_AT_ONCE = 1 << 20
"""So many scores stay in the processor's cache between scoring and picking."""


def retrieve(
    queries: Sequence[Path],
    k: int,
    fill: bool,
    retriever: Retriever | None = None,
    fit: Any = None,
    **inputs: Any,
) -> Iterator[pa.Table]:
    """Retrieve for a batch of turns at a time. Without a stored `retriever`, one is first fitted on the `inputs`."""
    model = retriever or fit(**inputs)
    of_likes = hasattr(model, "score_likes")
    needed = ["turn_id", "named", "liked", "status"] if of_likes else None
    batches = (
        rows
        for file in map(pq.ParquetFile, queries)
        for group in range(file.num_row_groups)
        for rows in file.iter_batches(_TURNS_AT_ONCE, [group], needed)
    )
    listed = (retrieval_rows(model, rows, k, fill) for rows in batches)
    return prefetch(listed, 1) if of_likes else listed


def retrieval_rows(retriever: Any, queries: pa.Table | pa.RecordBatch, k: int, fill: bool) -> pa.Table:
    """Make the rows of `retrievals`, with dictionary-encoded text. A query that has failed gets no items."""
    if hasattr(retriever, "score_likes"):
        liked = _column_indicator(queries["liked"], retriever.source_ids)
        named = _column_indicator(queries["named"], retriever.catalog)
        chosen, scores = _top(retriever, lambda rows: retriever.score_likes(liked[rows]), named, k, fill)
    else:
        chosen, scores = top_items(retriever, read_queries(queries), k, fill)
    statuses = arrow(queries["status"])
    lengths = np.count_nonzero(chosen >= 0, axis=1) * (index_in(statuses, ["ok"]) == 0)
    columns, cells = list_columns(arrow(queries["turn_id"]), statuses, lengths, k * np.arange(len(queries)))
    items = pa.DictionaryArray.from_arrays(pa.array(chosen.ravel()).take(cells), arrow(retriever.catalog))
    return pa.table({**columns, "item_id": items, "score": pa.array(scores.ravel()).take(cells)})


def _column_indicator(lists: pa.Array | pa.ChunkedArray, ids: Sequence[str]) -> sparse.csr_array:
    """Make the matrix that `indicator` would, from an Arrow column of lists and without a Python loop."""
    codes = Pairs(ids).at(*flatten(lists))
    codes = codes[codes >= 0]
    rows, columns = np.divmod(codes[first_occurrences(codes)], max(len(ids), 1))
    starts = np.searchsorted(rows, np.arange(len(lists) + 1))
    return sparse.csr_array((np.ones(len(rows), np.float32), columns, starts), (len(lists), len(ids)))


def top_items(
    retriever: Retriever, queries: Sequence[Query], k: int, fill: bool = False
) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """Columns of the catalogue and their scores, best first: shape (queries, k), padded with column -1.

    Named items are left out, and so are scores at or below zero unless `fill` asks for a full list.
    Ties go to the earlier column, which is the more popular item.
    """
    named = indicator([query.named for query in queries], positions(retriever.catalog))
    return _top(retriever, lambda rows: retriever.score(queries[rows]), named, k, fill)


def _top(
    retriever: Retriever, score: Callable[[slice], Floats], named: sparse.csr_array, k: int, fill: bool
) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    count, width = named.shape[0], len(retriever.catalog)
    columns, best = np.full((count, k), -1, np.int32), np.zeros((count, k), np.float32)
    named_cells = np.repeat(np.arange(count) * width, np.diff(named.indptr)) + named.indices
    step = max(1, _SCORES_AT_ONCE // max(width, 1))

    def pick(start: int) -> None:
        end = min(start + step, count)
        scores = np.require(score(slice(start, end)), np.float32, ["C", "W", "O"])
        if scores.shape != (end - start, width):
            raise CragError(
                f"{type(retriever).__name__}.score gave shape {scores.shape}. "
                f"It must give one row a query and one column a catalogue item: {(end - start, width)}."
            )
        scores.ravel()[named_cells[named.indptr[start] : named.indptr[end]] - start * width] = -np.inf
        rows, places, chosen = best_cells(scores, k, positive_only=not fill)
        columns[start + rows, places], best[start + rows, places] = chosen, scores[rows, chosen]

    starts = range(0, count if width and k else 0, step)
    if getattr(retriever, "is_thread_safe", False) and len(starts) > 1:
        with matrix_threads() as pool:
            list(pool.map(pick, starts))
    else:
        list(map(pick, starts))
    return columns, best
