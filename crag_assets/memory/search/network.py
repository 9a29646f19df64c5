"""A small network that learns when to trust which signal."""

from collections.abc import Callable

import numpy as np

from crag_assets.memory.search.learning import Lists
from crag_assets.retrievers.vectors import Vectors

_HIDDEN = 32
_STEPS = 500
_BATCH = 32
_RATE = 0.005
_DECAY = 0.02


def fit_correction(lists: Lists, scores: Vectors, seed: int) -> Callable[[Vectors], Vectors]:
    """One hidden layer, trained by Adam, from a candidate's standardised values to what to add to its score."""
    random, width = np.random.default_rng(seed), lists.values.shape[2]
    inner = random.standard_normal((width, _HIDDEN), np.float32) / (2 * width**0.5)
    bias = np.zeros(_HIDDEN, np.float32)
    outer = random.standard_normal(_HIDDEN, np.float32) / 20
    moments = [(weights, np.zeros_like(weights), np.zeros_like(weights)) for weights in (inner, bias, outer)]
    for step in range(_STEPS):
        picked = random.integers(len(scores), size=_BATCH)
        batch = lists.pick(picked)
        values = batch.values.reshape(-1, width)
        hidden = np.maximum(values @ inner + bias, 0)
        slopes = batch.loss(scores[picked] + (hidden @ outer).reshape(_BATCH, -1))[1].ravel() / _BATCH
        back = slopes[:, None] * outer * (hidden > 0)
        gradients = values.T @ back, back.sum(axis=0), slopes @ hidden
        for (weights, mean, square), gradient in zip(moments, gradients, strict=True):
            gradient += _DECAY * weights
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            weights -= (
                _RATE * (1 - step / _STEPS) * mean / (np.sqrt(square / (1 - 0.99 ** (step + 1))) + 1e-8)
            )
    return lambda values: np.maximum(values @ inner + bias, 0) @ outer
