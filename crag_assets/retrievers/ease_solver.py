"""EASE's weights (Steck, 2019), without inverting more than they need.

With P = (RᵀR + λI)⁻¹, W[i, j] = -P[i, j] / P[j, j]. Only the catalogue's columns of P are wanted. The
catalogue's items are R's first columns, the head; the others are the tail.
"""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

import numpy as np
import psutil
from scipy import linalg, sparse

from crag_assets.cores import matrix_threads
from crag_assets.errors import CragError
from crag_assets.retrievers.matrix import Floats, bands
from crag_assets.retrievers.symmetric import SymmetricMatrix, tiles_of

SOLVED_TOGETHER = 32
"""Columns in one run of conjugate gradients: few enough to stay in the processor's cache."""
TOLERANCE = 1e-5
SPARSE_COST = 500
"""Dense multiplications that take as long as one like of the tail does over a whole iterative solve."""
KEPT_ROWS = 5_120
"""So many rows of RᵀR, which take 60 MB, are kept for the next penalty."""

Precision = tuple[Callable[[slice], Floats], Floats]
"""The head's columns of P, up to a factor: a function that copies out a band of rows, and the diagonal."""


@dataclass(frozen=True)
class BandedWeights:
    """Weights that are made one of the `bands` at a time, so that storing them needs no room for them all."""

    shape: tuple[int, int]
    band: Callable[[slice], Floats]

    def __getitem__(self, rows: slice) -> Floats:
        return self.band(rows)

    def __array__(self, dtype: object = None, copy: object = None) -> Floats:
        whole = np.empty(self.shape, np.float32)
        for rows in bands(len(whole)):
            whole[rows] = self.band(rows)
        return whole


class EaseSolver:
    """Solves for one matrix of (users, items) likes, under any number of penalties."""

    def __init__(self, likes: sparse.csr_array, head: int) -> None:
        self._likes, self._head = likes[np.diff(likes.indptr) > 0], head
        (users, items), tail_likes = self._likes.shape, np.count_nonzero(likes.indices >= head)
        if users < head:
            self._solve, self._gram = EaseSolver._through_users, _Gram(self._likes.T.tocsr())
        elif 2 * SPARSE_COST * head * tail_likes < items**3 - head**3:
            self._solve, self._gram = EaseSolver._through_head, _Gram(self._likes[:, :head])
        else:
            self._solve, self._gram = EaseSolver._through_items, _Gram(self._likes)

    def weights(self, l2_penalty: float) -> BandedWeights:
        """Their shape is (items, head)."""
        shape = self._likes.shape[1], self._head
        if self._head == 0:
            return BandedWeights(shape, lambda rows: np.zeros((rows.stop - rows.start, 0), np.float32))
        try:
            with matrix_threads() as pool:
                precision, diagonal = self._solve(self, l2_penalty, pool)
        except linalg.LinAlgError:
            raise CragError(
                f"EASE has no stable solution at l2_penalty = {l2_penalty:g}: raise it."
            ) from None

        def band(rows: slice) -> Floats:
            weights = precision(rows)
            weights /= -diagonal
            np.fill_diagonal(weights[:, rows], 0)
            return weights

        return BandedWeights(shape, band)

    def _through_items(self, l2_penalty: float, pool: Executor) -> Precision:
        """Invert all of RᵀR + λI."""
        items, head = self._likes.shape[1], self._head
        _require_memory(items * max(head, items // 2), self._likes)
        inverse = _inverse(items, partial(self._gram.band, l2_penalty), pool)
        return lambda rows: inverse.band(rows)[:, :head], inverse.diagonal()[:head]

    def _through_users(self, l2_penalty: float, pool: Executor) -> Precision:
        """λP = I - Rᵀ(RRᵀ + λI)⁻¹R, which inverts a matrix of users."""
        (users, items), head, by_item = self._likes.shape, self._head, self._gram.matrix
        _require_memory(items * head + users * (users + 2 * head), self._likes)
        inverse = _inverse(users, partial(self._gram.band, l2_penalty), pool)
        solved = np.ascontiguousarray((by_item[:head] @ inverse.dense()).T)
        columns = by_item @ np.negative(solved, out=solved)
        columns[np.diag_indices(head)] += 1
        return lambda rows: columns[rows].copy(), columns.diagonal()

    def _through_head(self, l2_penalty: float, pool: Executor) -> Precision:
        """Eliminate a sparse tail, and invert only the head's Schur complement."""
        items, head = self._likes.shape[1], self._head
        _require_memory(items * head, self._likes)
        tail_likes = self._likes[:, head:]
        tail, cross = _SparseTail(tail_likes, l2_penalty), (self._gram.matrix.T @ tail_likes).tocsr()
        bottom = np.empty((items - head, head), np.float32)

        def complement(rows: slice) -> Floats:
            """A band of the Schur complement. On the way, it stores (the tail's block)⁻¹ `cross`ᵀ in `bottom`."""
            band, earlier = self._gram.band(l2_penalty, rows), cross[: rows.stop]
            for start in range(rows.start, rows.stop, SOLVED_TOGETHER):
                end = min(start + SOLVED_TOGETHER, rows.stop)
                bottom[:, start:end] = solved = tail.solve(cross[start:end].T.toarray(order="C"))
                band[start - rows.start : end - rows.start] -= (earlier @ solved).T
            return band

        def finish(rows: slice) -> None:
            bottom[rows] = -top.premultiplied(bottom[rows])

        def band(rows: slice) -> Floats:
            below = bottom[max(rows.start - head, 0) : max(rows.stop - head, 0)]
            return np.vstack([top.band(rows), below] if rows.start < head else [below])

        top = _inverse(head, complement, pool)
        list(pool.map(finish, bands(len(bottom))))
        return band, top.diagonal()


class _SparseTail:
    """Rare items seldom meet, so their block is nearly diagonal and conjugate gradients need few steps."""

    def __init__(self, likes: sparse.csr_array, l2_penalty: float) -> None:
        self.scale = (likes.sum(axis=0) + np.float32(l2_penalty))[:, None] ** np.float32(-0.5)
        # A user with one like in the tail adds to the diagonal only.
        self.shared = (likes[np.diff(likes.indptr) > 1] * self.scale.T).tocsr()
        self.by_item = self.shared.T.tocsr()
        self.diagonal = 1 - (self.shared * self.shared).sum(axis=0)[:, None]

    def solve(self, right: Floats) -> Floats:
        """All columns take the same steps, as one long system."""
        residual = right * self.scale
        solution, direction = np.zeros_like(residual), residual.copy()
        error = _dot(residual, residual)
        goal = error * TOLERANCE**2
        while error > goal:
            image = self.by_item @ (self.shared @ direction)
            image += self.diagonal * direction
            step = error / _dot(direction, image)
            solution += step * direction
            image *= step
            residual -= image
            error, before = _dot(residual, residual), error
            direction *= error / before
            direction += residual
        return solution * self.scale


def _dot(left: Floats, right: Floats) -> float:
    return float(np.einsum("ij,ij->", left, right))


class _Gram:
    """MᵀM + λI for a sparse matrix M, computed a band of rows at a time."""

    def __init__(self, matrix: sparse.csr_array) -> None:
        self.matrix, self._transposed = matrix, matrix.T.tocsr()
        self._kept: dict[int, Floats] = {}

    def band(self, l2_penalty: float, rows: slice) -> Floats:
        """A new array that ends at the diagonal."""
        if (counts := self._kept.get(rows.start)) is None:
            counts = (self._transposed[rows] @ self.matrix[:, : rows.stop]).toarray()
        if rows.stop <= KEPT_ROWS:
            self._kept[rows.start], counts = counts, counts.copy()
        counts[:, rows][np.diag_indices(len(counts))] += l2_penalty
        return counts


def _inverse(size: int, band: Callable[[slice], Floats], pool: Executor) -> SymmetricMatrix:
    matrix = SymmetricMatrix(pool.map(lambda rows: tiles_of(band(rows)), bands(size)))
    matrix.invert(pool)
    return matrix


def _require_memory(cells: int, likes: sparse.csr_array) -> None:
    needed, free = 4 * cells + 48 * likes.nnz, psutil.virtual_memory().available
    if needed > 0.8 * free:
        raise CragError(
            f"EASE needs {needed / 1e9:,.1f} GB of memory and {free / 1e9:,.1f} GB is free. "
            "Lower its setting max_items, so that fewer items are fitted."
        )
