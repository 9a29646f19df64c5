"""The search fitted to labels, cross-validated by user."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crag_assets.errors import CragError
from crag_assets.llm.embedder import Embedder
from crag_assets.memory.search.config import SearchConfig
from crag_assets.memory.search.frames import indexed_questions
from crag_assets.memory.search.hybrid import shortlist, spread_out
from crag_assets.memory.search.learning import Lists, examples, fit_weights
from crag_assets.memory.search.network import fit_correction
from crag_assets.retrievers.vectors import Rows, Vectors, top

_UNFITTED = dict.fromkeys(("words_exchange", "words_nearby", "meaning", "meaning_passage", "timely"), 1.0)
"""Picks the shortlist. `hybrid`'s weights have seen labels, which may be those of a fold that is held out."""
_SHORTLIST = 100
_NETWORKS = 4


def cross_validate(
    users: Sequence[tuple[pd.DataFrame, pd.DataFrame]], embedder: Embedder, config: SearchConfig
) -> list[list[tuple[Rows, Vectors]]]:
    """For each user's memories and questions, the rows and scores found for each question."""
    seen, manners, groups = [], [], []
    for own, asked in users:
        candidates = []
        for question in indexed_questions(own, asked, embedder):
            rows, signals = shortlist(question, max(_SHORTLIST, config.depth), _UNFITTED)
            candidates.append((rows, signals))
            manners.append(question.manner)
            groups.append(question.groups(rows))
        seen += examples(own, asked, candidates)
    owner = np.repeat(np.arange(len(users)), [len(asked) for _, asked in users])
    fold, labelled = owner % config.folds, np.array([one.credit.any() for one in seen], bool)
    if len(set(fold[labelled])) < 2:
        raise CragError(
            "hybrid_fitted learns from other users' questions, so it needs two users whose questions name their "
            "evidence. Add conversations, or take it out of memory.systems."
        )
    lists = Lists.of(seen, list(seen[0].signals))
    scores = np.zeros_like(lists.credit)
    for held_out in np.unique(fold):
        training = labelled & (fold != held_out)
        scores[fold == held_out] = _scores(lists, np.array(manners, np.float32), training)[fold == held_out]
    found: list[list[tuple[Rows, Vectors]]] = [[] for _ in users]
    for user, group, one, padded in zip(owner, groups, seen, scores, strict=True):
        own_scores = spread_out(group, padded[: len(one.rows)])
        best = top(own_scores, config.depth)
        found[user].append((one.rows[best], own_scores[best]))
    return found


def _scores(lists: Lists, manners: Vectors, training: NDArray[np.bool_]) -> Vectors:
    """A weighted sum of all signals, corrected by networks that also see the question and its best matches."""
    centred, held = lists.centred(), lists.present[..., None]
    sums = centred @ fit_weights(lists.pick(training))
    own = np.dstack([centred, sums])
    best = np.dstack([lists.values, sums]).max(axis=1, where=held, initial=-np.inf)
    overall = np.hstack([manners, best])[:, None].repeat(own.shape[1], axis=1)
    inputs = np.dstack([own, overall])
    known = inputs[training][lists.present[training]]
    inputs = (inputs - known.mean(axis=0)) / (known.std(axis=0) + 1e-3)
    taught = lists._replace(values=inputs).pick(training)
    return sums + np.mean(
        [fit_correction(taught, sums[training], seed)(inputs) for seed in range(_NETWORKS)], axis=0
    )
