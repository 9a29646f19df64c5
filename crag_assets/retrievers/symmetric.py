"""A large symmetric matrix in half the memory, and its inverse on every core."""

import itertools
from collections.abc import Iterable
from concurrent.futures import Executor

import numpy as np
from scipy import linalg

from crag_assets.retrievers.matrix import Floats, bands

INVERTED_EXACTLY = 1024
"""A matrix up to this size is inverted in double precision. Small data sets have many tied scores, which rounding
would otherwise order differently on each machine, and so change the prompts."""


def tiles_of(band: Floats) -> list[Floats]:
    """Cuts a band of rows, which ends at the diagonal, into square tiles."""
    return [band[:, columns].copy() for columns in bands(band.shape[1])]


class SymmetricMatrix:
    """Only the square tiles on and below the diagonal are held."""

    def __init__(self, lower: Iterable[list[Floats]]) -> None:
        """`lower` holds the tiles of each band of rows, from the top down."""
        self.tiles = list(lower)
        self.size = sum(len(row[0]) for row in self.tiles)

    def tile(self, row: int, column: int) -> Floats:
        """A view of the tile, through which it can be changed."""
        return self.tiles[row][column] if column <= row else self.tiles[column][row].T

    def band(self, rows: slice) -> Floats:
        """A copy of one of the `bands`."""
        row = rows.start // len(self.tiles[0][0])
        return np.hstack([self.tile(row, column) for column in range(len(self.tiles))])

    def dense(self) -> Floats:
        return np.vstack([self.band(rows) for rows in bands(self.size)])

    def diagonal(self) -> Floats:
        return np.concatenate([row[-1].diagonal() for row in self.tiles])

    def premultiplied(self, left: Floats) -> Floats:
        """The product of `left` and this matrix."""
        product = np.zeros_like(left)
        for (row, rows), (column, columns) in itertools.product(enumerate(bands(self.size)), repeat=2):
            product[:, columns] += left[:, rows] @ self.tile(row, column)
        return product

    def invert(self, pool: Executor) -> None:
        """Replaces the matrix by its inverse. Raises LinAlgError unless it is positive definite."""
        if self.size <= INVERTED_EXACTLY:
            root = _inverse_root(self.dense())
            inverse = (root.T @ root).astype(np.float32)
            self.tiles = [tiles_of(inverse[rows, : rows.stop]) for rows in bands(self.size)]
            return
        for pivot in range(len(self.tiles)):
            self._sweep(pivot, pool)
        for tile in (tile for row in self.tiles for tile in row):
            np.negative(tile, out=tile)

    def _sweep(self, pivot: int, pool: Executor) -> None:
        """The sweep operator (Goodnight, 1979) on a tile. Once all are swept, the matrix is minus its inverse.

        Through the pivot's Cholesky factor, it is as accurate as LAPACK's inverse and takes as many operations.
        """
        root = _inverse_root(self.tile(pivot, pivot)).astype(np.float32)
        others = [row for row in range(len(self.tiles)) if row != pivot]
        scaled = dict(zip(others, pool.map(lambda row: self.tile(row, pivot) @ root.T, others), strict=True))

        def update(row: int) -> None:
            self.tile(row, pivot)[:] = scaled[row] @ root
            for column, tile in enumerate(self.tiles[row]):
                if column != pivot:
                    tile -= scaled[row] @ scaled[column].T

        list(pool.map(update, reversed(others)))  # the longest rows first, so that the threads end together
        self.tiles[pivot][pivot] = -(root.T @ root)


def _inverse_root(matrix: Floats) -> np.ndarray:
    """L⁻¹ in double precision, where LLᵀ is the matrix."""
    factor = linalg.cholesky(matrix.astype(np.float64), lower=True, check_finite=False)
    return linalg.lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
