"""Gradient descent for the networks that are written in NumPy."""

from collections.abc import Sequence

import numpy as np

from crag_assets.retrievers.matrix import Floats


class Adam:
    """Kingma and Ba (2015), with decoupled weight decay. It changes the weights in place."""

    def __init__(self, weights: Sequence[Floats], decay: float) -> None:
        self.weights, self.decay, self.steps = weights, decay, 0
        self.moments = [(np.zeros_like(part), np.zeros_like(part)) for part in weights]

    def step(self, gradients: Sequence[Floats], rate: float) -> None:
        """The gradients are used up as scratch space."""
        self.steps += 1
        size = rate * (1 - 0.99**self.steps) ** 0.5 / (1 - 0.9**self.steps)
        for part, gradient, (mean, square) in zip(self.weights, gradients, self.moments, strict=True):
            mean *= 0.9
            mean += gradient
            square *= 0.99
            square += np.square(gradient, out=gradient)
            change = np.sqrt(square, out=gradient)
            change += 1e-6
            np.divide(mean, change, out=change)
            change *= size
            part *= 1 - rate * self.decay
            part -= change
