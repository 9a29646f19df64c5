"""The matrix operations that retrievers share."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

if TYPE_CHECKING:
    import pandas as pd

Floats = NDArray[np.float32]
Id = TypeVar("Id")
BAND = 512
"""Rows that are worked on together. Products of squares of this size run at the processor's full speed."""
_BUCKETS_A_PLACE = 4


def bands(rows: int) -> list[slice]:
    return [slice(start, min(start + BAND, rows)) for start in range(0, rows, BAND)]


def positions(ids: Iterable[Id]) -> dict[Id, int]:
    return {name: place for place, name in enumerate(ids)}


def indicator(lists: Sequence[Iterable[Id]], column_of: Mapping[Id, int]) -> sparse.csr_array:
    """Make a sparse matrix with a row for each list, and a 1 for each of its ids that has a column."""
    columns: list[int] = []
    starts = [0]
    for names in lists:
        columns += {column_of[name]: None for name in names if name in column_of}
        starts.append(len(columns))
    parts = np.ones(len(columns), np.float32), np.array(columns, np.int32), np.array(starts, np.int32)
    return sparse.csr_array(parts, shape=(len(lists), len(column_of)))


def like_matrix(interactions: pd.DataFrame, item_ids: Sequence[str]) -> sparse.csr_array:
    """Make a binary matrix of users, in order of first appearance, by `item_ids`. Other items are left out."""
    import pandas as pd

    rows, users = pd.factorize(interactions["user_id"])
    codes, liked = pd.factorize(interactions["item_id"])
    columns = pd.Index(item_ids).get_indexer(liked).astype(np.int32)[codes]
    known = columns >= 0
    cells = rows[known].astype(np.int32), columns[known]
    likes = sparse.csr_array((np.ones(known.sum(), np.float32), cells), shape=(len(users), len(item_ids)))
    likes.data[:] = 1
    return likes


def top_columns(scores: Floats, count: int) -> NDArray[np.intp]:
    """Find each row's `count` best columns, in no order."""
    count = min(count, scores.shape[1])
    return np.argpartition(scores, -count, axis=1)[:, -count:]


def best_cells(scores: Floats, k: int, positive_only: bool) -> tuple[NDArray[np.intp], ...]:
    """Find the row, rank and column of each row's `k` highest scores, best first. Ties go to the earlier column.

    Each row is dealt into buckets. The k-th highest of their maxima is at most the row's k-th highest score, so one
    pass finds a threshold that leaves few more than k scores to sort.
    """
    height, width = scores.shape
    buckets = min(width, max(256, _BUCKETS_A_PLACE * k))
    maxima = np.fmax.reduce(scores[:, : width - width % buckets].reshape(height, -1, buckets), axis=1)
    maxima[np.isnan(maxima)] = -np.inf
    floor = np.finfo(np.float32).tiny if positive_only else np.finfo(np.float32).min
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


def row_product(rows: Floats, matrix: Floats) -> Floats:
    """`rows @ matrix`, a row at a time, since BLAS rounds a row differently by how many are multiplied with it."""
    return (rows[:, None] @ matrix)[:, 0]


def softmax(logits: Floats) -> Floats:
    """Take the softmax of each row, in place."""
    logits -= logits.max(axis=1, keepdims=True, initial=-np.inf)
    np.exp(logits, out=logits)
    logits /= logits.sum(axis=1, keepdims=True)
    return logits


def _copy(matrix: sparse.sparray) -> sparse.csr_array:
    """Copy a matrix without SciPy's checks of a new one, which take longer than one query's arithmetic."""
    rows = copy(matrix.tocsr())
    rows.data, rows.indices, rows.indptr = (
        rows.data.astype(np.float32),
        rows.indices.copy(),
        rows.indptr.copy(),
    )
    return rows


def scaled(matrix: sparse.sparray, factors: NDArray) -> sparse.csr_array:
    """Multiply each column by its factor."""
    rows = _copy(matrix)
    rows.data *= factors[rows.indices]
    rows.eliminate_zeros()
    return rows


def unit_rows(matrix: sparse.sparray, norm: int = 2) -> sparse.csr_array:
    """Scale each row to length 1, or with `norm` 1 to a sum of 1. Empty rows stay empty."""
    rows = _copy(matrix)
    rows.eliminate_zeros()
    sizes = np.diff(rows.indptr)
    sizes, starts = sizes[sizes > 0], rows.indptr[:-1][sizes > 0]
    rows.data /= np.repeat(np.add.reduceat(rows.data**norm, starts) ** (1 / norm), sizes)
    return rows
