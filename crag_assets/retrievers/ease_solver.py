"""EASE's weights (Steck, 2019), without inverting more than they need.

With P = (RᵀR + λI)⁻¹, W[i, j] = -P[i, j] / P[j, j]. Only the catalogue's columns of P are wanted. The
catalogue's items are R's first columns, the head; the others are the tail.
"""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
from scipy import linalg, sparse

from crag_assets.errors import CragError
from crag_assets.retrievers.matrix import Floats

BLOCK = 512
SOLVED_TOGETHER = 32
"""Columns in one run of conjugate gradients: few enough to stay in the processor's cache."""
INVERTED_EXACTLY = 1024
"""Little data is full of ties. In single precision the number of threads would order them, and so change prompts."""
TOLERANCE = 1e-5
SPARSE_COST = 500
"""Dense multiplications that take as long as one like of the tail does over a whole iterative solve."""


def ease_weights(likes: sparse.csr_array, head: int, l2_penalty: float) -> Floats:
    """From (users, items) likes, the (items, `head`) weights."""
    likes = likes[np.diff(likes.indptr) > 0]
    users, items = likes.shape
    if head == 0:
        return np.zeros((items, 0), np.float32)
    try:
        weights = (_through_users if users < head else _through_items)(likes, head, l2_penalty)
    except linalg.LinAlgError:
        raise CragError(f"EASE has no stable solution at l2_penalty = {l2_penalty:g}: raise it.") from None
    weights /= -weights.diagonal().copy()
    np.fill_diagonal(weights, 0)
    return weights


def _through_users(likes: sparse.csr_array, head: int, l2_penalty: float) -> Floats:
    """λP = I - Rᵀ(RRᵀ + λI)⁻¹R, which inverts a matrix of users."""
    users, items = likes.shape
    _require_memory(items * head + users * (users + 2 * head), likes)
    by_item = likes.T.tocsr()
    kernel = _gram(by_item, l2_penalty)
    _invert(kernel)
    solved = np.ascontiguousarray((by_item[:head] @ kernel).T)
    columns = by_item @ np.negative(solved, out=solved)
    columns[np.diag_indices(head)] += 1
    return columns


def _through_items(likes: sparse.csr_array, head: int, l2_penalty: float) -> Floats:
    """Eliminate the tail, and invert only the head's Schur complement."""
    items = likes.shape[1]
    _require_memory(items * head, likes)
    columns = np.empty((items, head), np.float32)
    top, bottom = columns[:head], columns[head:]
    head_likes, tail_likes = likes[:, :head], likes[:, head:]
    _gram(head_likes, l2_penalty, out=top)
    if items > head:
        _eliminate(tail_likes, (head_likes.T @ tail_likes).tocsr(), l2_penalty, top, bottom)
    _invert(top)
    for start in range(0, len(bottom), 4 * BLOCK):
        rows = bottom[start : start + 4 * BLOCK]
        np.negative(rows @ top, out=rows)
    return columns


def _eliminate(
    tail_likes: sparse.csr_array, cross: sparse.csr_array, l2_penalty: float, top: Floats, bottom: Floats
) -> None:
    """Put X = (the tail's block)⁻¹ `cross`ᵀ in `bottom`, and take `cross` X from `top`."""
    head, tail = cross.shape
    is_dense = tail_likes.nnz * SPARSE_COST > tail**2
    if is_dense:
        _require_memory(tail * tail + tail * head, tail_likes)
        factor = linalg.cho_factor(_gram(tail_likes, l2_penalty).T, overwrite_a=True, check_finite=False)
    else:
        system = _SparseTail(tail_likes, l2_penalty)
    width = BLOCK if is_dense else SOLVED_TOGETHER

    def solve(start: int) -> None:
        part = slice(start, start + width)
        right = cross[part].T.toarray(order="C")
        solved = linalg.cho_solve(factor, right, check_finite=False) if is_dense else system.solve(right)
        bottom[:, part] = solved
        # `_invert` reads the lower triangle alone.
        top[start:, part] -= cross[start:] @ solved

    with ThreadPoolExecutor(1 if is_dense else os.cpu_count()) as pool:
        list(pool.map(solve, range(0, head, width)))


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
    """Not through BLAS, whose own threads would fight the pool's."""
    return float(np.einsum("ij,ij->", left, right))


def _gram(likes: sparse.csr_array, l2_penalty: float, out: Floats | None = None) -> Floats:
    """RᵀR + λI, a block at a time so that no second copy of it exists."""
    size = likes.shape[1]
    gram = np.empty((size, size), np.float32) if out is None else out
    by_item = likes.T.tocsr()
    for start in range(0, size, BLOCK):
        (by_item[start : start + BLOCK] @ likes).toarray(out=gram[start : start + BLOCK])
    gram[np.diag_indices(size)] += l2_penalty
    return gram


def _invert(matrix: Floats) -> None:
    """In place, from the lower triangle of a positive definite matrix."""
    work = matrix.astype(np.float64) if len(matrix) <= INVERTED_EXACTLY else matrix
    factorise, invert = linalg.get_lapack_funcs(("potrf", "potri"), (work,))
    _, failed = factorise(work.T, overwrite_a=True, clean=False)
    if failed:
        raise linalg.LinAlgError
    invert(work.T, overwrite_c=True)
    if work is not matrix:
        matrix[:] = work
    for start in range(0, len(matrix), BLOCK):
        end = start + BLOCK
        corner = matrix[start:end, start:end]
        corner[:] = np.tril(corner) + np.tril(corner, -1).T
        matrix[start:end, end:] = matrix[end:, start:end].T


def _require_memory(cells: int, likes: sparse.csr_array) -> None:
    needed, free = 4 * cells + 48 * likes.nnz, psutil.virtual_memory().available
    if needed > 0.8 * free:
        raise CragError(
            f"EASE needs {needed / 1e9:,.1f} GB of memory and {free / 1e9:,.1f} GB is free. "
            "Lower its setting max_items, so that fewer items are fitted."
        )
