"""A small network that corrects the first pass, from each candidate's features."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from crag_assets.retrievers.matrix import Floats
from crag_assets.retrievers.ranker.adam import Adam, softmax

HIDDEN = 64
BATCH = 64
EPOCHS = 5
RATE = 0.01
DECAY = 0.2
LIMIT = 6.0
"""Standard deviations beyond which a feature counts no more: nothing was learnt out there."""


@dataclass(frozen=True)
class Lesson:
    """Some turns' candidates."""

    names: list[str]
    features: Floats
    """(turns, candidates, names)."""
    first: Floats
    """(turns, candidates): the first pass's log-odds."""
    labels: Floats


@dataclass(frozen=True)
class Blend:
    names: list[str]
    means: Floats
    scales: Floats
    inner: Floats
    outer: Floats
    direct: Floats
    bias: Floats
    importances: Floats

    def correct(self, features: Floats) -> Floats:
        """From (queries, candidates, names), which it uses up, what to add to each candidate's log-odds."""
        return self.centred(self.standardise(features))

    def centred(self, inputs: Floats) -> Floats:
        corrections = self.forward(inputs.reshape(-1, len(self.names)))[0].reshape(inputs.shape[:2])
        return corrections - corrections.mean(axis=1, keepdims=True)

    def standardise(self, features: Floats) -> Floats:
        """In place."""
        features -= self.means
        features *= self.scales
        return np.clip(features, -LIMIT, LIMIT, out=features)

    def forward(self, inputs: Floats) -> tuple[Floats, Floats]:
        """From standardised (rows, features), the corrections and the hidden layer."""
        hidden = inputs @ self.inner
        hidden += self.bias
        np.maximum(hidden, 0, out=hidden)
        return hidden @ self.outer + inputs @ self.direct, hidden


def train_blend(lessons: list[Lesson], random: np.random.Generator) -> Blend:
    """By softmax over each turn's candidates.

    It starts from no correction and takes steps in proportion to the turns, so few turns change little.
    """
    names = lessons[0].names
    features, first, labels = map(
        np.concatenate, zip(*((x.features, x.first, x.labels) for x in lessons), strict=True)
    )
    sample = features[:: len(features) // 1000 + 1].reshape(-1, len(names))
    spread = sample.std(axis=0, dtype=np.float64).astype(np.float32)
    blend = Blend(
        names,
        sample.mean(axis=0, dtype=np.float64).astype(np.float32),
        (spread > 1e-4) / np.maximum(spread, np.float32(0.1)),
        random.standard_normal((len(names), HIDDEN), np.float32) * np.float32(len(names) ** -0.5),
        *(np.zeros(size, np.float32) for size in (HIDDEN, len(names), HIDDEN, len(names))),
    )
    blend.standardise(features)
    adam = Adam([blend.inner, blend.outer, blend.direct, blend.bias], DECAY)
    order = np.concatenate([random.permutation(len(features)) for _ in range(EPOCHS)])
    for start in range(0, len(order), BATCH):
        rows = order[start : start + BATCH]
        inputs = features[rows].reshape(-1, len(names))
        corrections, hidden = blend.forward(inputs)
        chances = softmax(first[rows] + corrections.reshape(len(rows), -1))
        errors = (chances * labels[rows].sum(axis=1, keepdims=True) - labels[rows]).ravel()
        d_outer = errors @ hidden
        active = np.sign(hidden, out=hidden)
        d_inner = (inputs * errors[:, None]).T @ active * blend.outer
        gradients = [d_inner, d_outer, errors @ inputs, errors @ active * blend.outer]
        adam.step(gradients, RATE * (1 - start / len(order)))
    some = features[:: len(features) // 200 + 1]
    whole = blend.centred(some)
    blend.importances[:] = [
        (blend.centred(some * (1 - held)) - whole).std() for held in np.eye(len(names), dtype=np.float32)
    ]
    return blend
