"""Learning how much each signal counts from questions whose evidence is known."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from crag_assets.memory.search.signals import Signals
from crag_assets.retrievers.vectors import Rows, Vectors

_PENALTY = 1.0


class Example(NamedTuple):
    """One question's candidates."""

    rows: Rows
    signals: Signals
    credit: Vectors
    """What each candidate would add to the question's evidence recall."""


def examples(
    own: pd.DataFrame, asked: pd.DataFrame, candidates: Iterable[tuple[Rows, Signals]]
) -> list[Example]:
    row_of = {name: row for row, name in enumerate(own.memory_id)}
    made = []
    for evidence, (rows, signals) in zip(asked.evidence, candidates, strict=True):
        named = [row_of.get(name, -1) for name in (() if evidence is None else evidence)]
        credit = (rows[:, None] == named).sum(axis=1) / max(len(named), 1)
        made.append(Example(rows, signals, credit.astype(np.float32)))
    return made


class Lists(NamedTuple):
    """Many questions' candidates, padded to one length."""

    values: Vectors
    """(questions, candidates, signals)."""
    credit: Vectors
    present: NDArray[np.bool_]

    @classmethod
    def of(cls, questions: Sequence[Example], names: Sequence[str]) -> Self:
        sizes = np.array([len(one.rows) for one in questions])
        present = np.arange(sizes.max()) < sizes[:, None]
        values, credit = (
            np.zeros((*present.shape, len(names)), np.float32),
            np.zeros(present.shape, np.float32),
        )
        values[present] = np.concatenate(
            [np.column_stack([one.signals[name] for name in names]) for one in questions]
        )
        credit[present] = np.concatenate([one.credit for one in questions])
        return cls(values, credit, present)

    def pick(self, questions: NDArray[Any]) -> "Lists":
        return Lists(*(part[questions] for part in self))

    def centred(self) -> Vectors:
        """Only how a candidate differs from its rivals can change their order."""
        held = self.present[..., None]
        return (self.values - self.values.mean(axis=1, keepdims=True, where=held)) * held

    def loss(self, scores: NDArray[Any]) -> tuple[float, NDArray[Any]]:
        """How badly each piece of evidence stands out from the candidates that are none, and the gradient."""
        wrong = np.where(self.present & (self.credit == 0), scores, -1e9)
        highest = wrong.max(axis=1, keepdims=True)
        odds = np.exp(wrong - highest)
        total = odds.sum(axis=1, keepdims=True)
        gaps = highest + np.log(total) - scores
        pulls = self.credit * expit(gaps)
        slopes = odds / total * pulls.sum(axis=1, keepdims=True) - pulls
        return (self.credit * np.logaddexp(0, gaps)).sum(), slopes


def fit_weights(lists: Lists) -> Vectors:
    """One weight a signal."""
    values = lists.centred().reshape(lists.credit.size, -1)
    spread = values.std(axis=0) + 1e-3
    values = (values / spread).astype(float)

    def loss(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        value, slopes = lists.loss((values @ weights).reshape(lists.credit.shape))
        return value + _PENALTY * float(weights @ weights), slopes.ravel() @ values + 2 * _PENALTY * weights

    best = minimize(loss, np.zeros(len(spread)), jac=True, method="L-BFGS-B").x
    return (best / spread).astype(np.float32)
