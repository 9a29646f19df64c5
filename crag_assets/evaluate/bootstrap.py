"""Confidence intervals for means, by resampling whole dialogues."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from crag_assets.cores import matrix_threads, prefetch

DRAWS = 1000
_WEIGHTS_AT_ONCE = 2_000_000

Totals = NDArray[np.float64]
"""A number for each dialogue."""


def resampled_means(sums: Sequence[Totals], counts: Sequence[Totals]) -> NDArray[np.float64]:
    """Resample means that are given as sums and counts. The result has shape (draws, means).

    It is NaN where a draw holds none of a mean's units. Resamples of few dialogues lie too close together, so they
    are spread as Student's t is (Hesterberg, 2015). The factor depends on the number of dialogues alone, so the
    differences of two systems' draws get it too.
    """
    from scipy.special import ndtri, stdtrit

    # Measures share their counts, and each array is summed once.
    arrays = {id(array): array for array in (*sums, *counts)}
    drawn = dict(zip(arrays, _resampled_sums([*arrays.values()]), strict=True))
    above, below = (np.column_stack([drawn[id(each)] for each in part]) for part in (sums, counts))
    draws = np.divide(above, below, out=np.full_like(above, np.nan), where=below > 0)
    size = np.maximum([np.count_nonzero(each) for each in counts], 2)
    factor = np.sqrt(size / (size - 1)) * stdtrit(size - 1, 0.975) / ndtri(0.975)
    means = np.array([each.sum() / count.sum() for each, count in zip(sums, counts, strict=True)])
    return np.round(means + factor * (draws - means), 9)


def _resampled_sums(arrays: Sequence[Totals]) -> NDArray[np.float64]:
    """Sum each array over each draw of dialogues. Drawing, counting and multiplying each have a thread."""
    totals, random = np.stack(arrays), np.random.default_rng(0)
    size = totals.shape[1]
    step = max(1, _WEIGHTS_AT_ONCE // size)

    def times_drawn(draws: NDArray[np.int32]) -> NDArray[np.float64]:
        weights = np.empty(draws.shape)
        for row, dialogues in zip(weights, draws, strict=True):
            row[:] = np.bincount(dialogues, minlength=size)
        return weights

    shapes = ((min(step, DRAWS - start), size) for start in range(0, DRAWS, step))
    drawn = prefetch((random.integers(size, size=shape, dtype=np.int32) for shape in shapes), 1)
    counted = prefetch((times_drawn(draws) for draws in drawn), 1)
    with matrix_threads():
        return np.hstack([totals @ weights.T for weights in counted])


def interval(ordered: NDArray[np.float64]) -> tuple[float, float]:
    """Give the ends of the middle 95% of sorted draws, whose NaNs come last."""
    last = np.count_nonzero(~np.isnan(ordered)) - 1
    tail = int(0.025 * last)
    return float(ordered[tail]), float(ordered[last - tail])
