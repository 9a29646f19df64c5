"""`hybrid_fitted`: each user's questions are ranked by a model that learnt from the other users'."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crag_assets.errors import CragError
from crag_assets.memory.search.config import SearchConfig
from crag_assets.memory.search.learning import (
    CandidateLists,
    examples,
    fit_correction,
    fit_weights,
    unfitted_shortlist,
)
from crag_assets.memory.search.reordering import spread_over_groups
from crag_assets.memory.search.signals import IndexedQuestion
from crag_assets.retrievers.vectors import Rows, Vectors, top

_SHORTLIST = 50
_NETWORKS = 2


def cross_validate(
    users: Iterable[tuple[pd.DataFrame, pd.DataFrame, Iterable[IndexedQuestion]]], config: SearchConfig
) -> Iterator[tuple[Rows, Vectors]]:
    """The rows and scores found for each question in turn, by a model that learnt from the other folds' users."""
    seen, kinds, groups, folds = [], [], [], []
    for number, (own, asked, questions) in enumerate(users):
        candidates = []
        for question in questions:
            rows, signals = unfitted_shortlist(question, max(_SHORTLIST, config.depth))
            candidates.append((rows, signals))
            kinds.append(question.kind)
            groups.append(question.groups(rows, signals))
        seen += examples(own, asked, candidates)
        folds += [number % config.folds] * len(asked)
    fold, labelled = np.array(folds), np.array([one.credit.any() for one in seen], bool)
    if len(set(fold[labelled])) < 2:
        raise CragError(
            "hybrid_fitted learns from other users' questions, so it needs two users whose questions name their "
            "evidence. Add conversations, or take it out of memory.systems."
        )
    lists = CandidateLists.of(seen, list(dict.fromkeys(name for one in seen for name in one.signals)))
    scores = np.zeros_like(lists.credit)
    for test in (fold == number for number in np.unique(fold)):
        scores[test] = _scores(lists, np.array(kinds, np.float32), labelled & ~test, test)
    for one, group, padded in zip(seen, groups, scores, strict=True):
        spread = spread_over_groups(group, padded[: len(one.rows)])
        best = top(spread, config.depth)
        yield one.rows[best], spread[best]


def _scores(
    lists: CandidateLists, kinds: Vectors, training: NDArray[np.bool_], test: NDArray[np.bool_]
) -> Vectors:
    """The `test` questions' scores, from a weighted sum of all signals and from networks that correct it.

    The networks also see the kind of question, and each signal's highest value among its candidates.
    """
    centred, held = lists.centred(), lists.present[..., None]
    sums = centred @ fit_weights(lists.pick(training))
    own = np.dstack([centred, sums])
    best = np.dstack([lists.values, sums]).max(axis=1, where=held, initial=-np.inf)
    overall = np.hstack([kinds, best])[:, None].repeat(own.shape[1], axis=1)
    inputs = np.dstack([own, overall])
    known = inputs[training[:, None] & lists.present]
    inputs -= known.mean(axis=0)
    inputs /= known.std(axis=0) + 1e-3
    taught = lists._replace(values=inputs).pick(training)
    corrections = [fit_correction(taught, sums[training], seed)(inputs[test]) for seed in range(_NETWORKS)]
    return sums[test] + np.mean(corrections, axis=0)
