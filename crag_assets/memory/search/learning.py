"""Learning how much each signal counts, and when, from questions whose evidence is known."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import Bounds, minimize
from scipy.special import expit

from crag_assets.memory.search.hybrid import shortlist
from crag_assets.memory.search.signals import IndexedQuestion, Signals
from crag_assets.retrievers.ranker.adam import Adam
from crag_assets.retrievers.vectors import Rows, Vectors

_PENALTY = 1.0
_HIDDEN = 32
_STEPS = 200
_BATCH = 32
_RATE = 0.01
_DECAY = 2.0

_UNFITTED = {
    **dict.fromkeys(("words_exchange", "words_nearby", "meaning_stretch"), (1, 0.25)),
    **{"timely": (1, 1), "words": (0, 1), "meaning": (1, 2), "assistant": (0, -0.5)},
}
"""These weights pick the candidates to learn from. `hybrid`'s own were fitted to labels that may now be held out."""


class Example(NamedTuple):
    """One question's candidates."""

    rows: Rows
    signals: Signals
    credit: Vectors
    """What each candidate would add to the question's evidence recall."""
    evidence: Sequence[int] = ()
    """The rows that hold the answer, or -1 for an id that names none."""


def unfitted_shortlist(question: IndexedQuestion, size: int) -> tuple[Rows, Signals]:
    return shortlist(question, size, _UNFITTED)


def examples(
    own: pd.DataFrame, asked: pd.DataFrame, candidates: Iterable[tuple[Rows, Signals]]
) -> list[Example]:
    row_of = {name: row for row, name in enumerate(own.memory_id)}
    made = []
    for evidence, (rows, signals) in zip(asked.evidence, candidates, strict=True):
        named = [row_of.get(name, -1) for name in (() if evidence is None else evidence)]
        credit = (rows[:, None] == named).sum(axis=1) / max(len(named), 1)
        made.append(Example(rows, signals, credit.astype(np.float32), named))
    return made


class CandidateLists(NamedTuple):
    """Many questions' candidates, padded to one length."""

    values: Vectors
    """(questions, candidates, signals)."""
    credit: Vectors
    present: NDArray[np.bool_]

    @classmethod
    def of(cls, questions: Sequence[Example], names: Sequence[str]) -> Self:
        sizes = np.array([len(one.rows) for one in questions])
        present = np.arange(sizes.max()) < sizes[:, None]
        values = np.zeros((*present.shape, len(names)), np.float32)
        credit = np.zeros(present.shape, np.float32)
        values[present] = np.concatenate(
            [np.column_stack([one.signals.get(name, 0 * one.credit) for name in names]) for one in questions]
        )
        credit[present] = np.concatenate([one.credit for one in questions])
        return cls(values, credit, present)

    def pick(self, questions: NDArray[Any]) -> "CandidateLists":
        return CandidateLists(*(part[questions] for part in self))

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
        question, place = np.nonzero(self.credit)
        credit, gaps = (
            self.credit[question, place],
            (highest + np.log(total))[question, 0] - scores[question, place],
        )
        pulls = np.zeros_like(odds)
        pulls[question, place] = credit * expit(gaps)
        slopes = odds / total * pulls.sum(axis=1, keepdims=True) - pulls
        return (credit * np.logaddexp(0, gaps)).sum(dtype=float), slopes


def fit_weights(lists: CandidateLists, least: Sequence[float] | float = -np.inf) -> Vectors:
    """One weight a signal, which is no less than its entry in `least`."""
    values = lists.centred().reshape(lists.credit.size, -1)
    spread = values.std(axis=0) + 1e-3
    values /= spread

    def loss(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        value, slopes = lists.loss((values @ weights.astype(np.float32)).reshape(lists.credit.shape))
        return value + _PENALTY * float(weights @ weights), slopes.ravel() @ values + 2 * _PENALTY * weights

    bounds = Bounds(np.multiply(least, spread))
    best = minimize(loss, np.zeros(len(spread)), jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-6).x
    return (best / spread).astype(np.float32)


def fit_correction(lists: CandidateLists, scores: Vectors, seed: int) -> Callable[[Vectors], Vectors]:
    """One hidden layer, trained by Adam, from a candidate's standardised values to what to add to its score."""
    random, width = np.random.default_rng(seed), lists.values.shape[2]
    inner = random.standard_normal((width, _HIDDEN), np.float32) / (2 * width**0.5)
    bias = np.zeros(_HIDDEN, np.float32)
    outer = random.standard_normal(_HIDDEN, np.float32) / np.float32(20)
    adam = Adam([inner, bias, outer], _DECAY)
    for step in range(_STEPS):
        picked = random.integers(len(scores), size=_BATCH)
        batch = lists.pick(picked)
        values = batch.values.reshape(-1, width)
        hidden = np.maximum(values @ inner + bias, 0)
        slopes = batch.loss(scores[picked] + (hidden @ outer).reshape(_BATCH, -1))[1].ravel() / _BATCH
        back = slopes[:, None] * outer * (hidden > 0)
        adam.step((values.T @ back, back.sum(axis=0), slopes @ hidden), _RATE * (1 - step / _STEPS))
    return lambda values: np.maximum(values @ inner + bias, 0) @ outer
