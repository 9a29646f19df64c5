"""Choosing EASE's penalty."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
import pandas as pd

from crag_assets.dialogue.query import Query, Retriever, read_queries
from crag_assets.retrievers.matrix import indicator, positions, top_columns

GRID = (1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1_000.0, 3_000.0, 10_000.0, 30_000.0)
FIRST_TRIED = 100.0
CUTOFF = 20
MAX_TURNS = 10_000

Trial = list[tuple[Query, list[str]]]
"""Queries, each with the items that it should find."""
Model = TypeVar("Model", bound=Retriever)


def dialogue_trial(queries: pd.DataFrame | None, targets: pd.DataFrame | None) -> Trial:
    """Empty when no query both likes something and has a target."""
    if queries is None or targets is None:
        return []
    wanted = targets.groupby("turn_id")["item_id"].agg(list).to_dict()
    spread = read_queries(
        queries.iloc[:: len(queries) // MAX_TURNS + 1].assign(context=lambda rows: [[]] * len(rows))
    )
    return [(query, wanted[query.turn_id]) for query in spread if query.liked and query.turn_id in wanted]


def held_out_trial(interactions: pd.DataFrame) -> tuple[pd.DataFrame, Trial]:
    """Set a fifth of the users aside. A few of each one's likes ask, as in a dialogue, for the others."""
    random = np.random.default_rng(0)
    sizes = interactions["user_id"].value_counts().sort_index()
    users = random.permutation(sizes.index[sizes > 1].to_numpy())
    aside = interactions["user_id"].isin(users[: min(len(users) // 5, MAX_TURNS)])
    trial = []
    for user_id, item_ids in interactions[aside].groupby("user_id")["item_id"]:
        likes = random.permutation(item_ids.to_numpy()).tolist()
        given = likes[: min(5, len(likes) // 2)]
        trial.append((Query(str(user_id), (), named=given, liked=given), likes[len(given) :]))
    return interactions[~aside], trial


def best_fit(fit: Callable[[float], Model], trial: Trial) -> tuple[Model, dict[str, float]]:
    """Walk along the grid from its middle, for as long as recall rises. The notes hold the penalty chosen."""
    start = GRID.index(FIRST_TRIED)
    best, notes = fit(FIRST_TRIED), {"l2_penalty": FIRST_TRIED}
    if not trial:
        return best, notes
    best_recall = _recall(best, trial)
    for way in (GRID[start + 1 :], GRID[start - 1 :: -1]):
        for l2_penalty in way:
            ease = fit(l2_penalty)
            recall = _recall(ease, trial)
            if recall <= best_recall:
                del ease
                break
            best, best_recall, notes["l2_penalty"] = ease, recall, l2_penalty
        if notes["l2_penalty"] != FIRST_TRIED:
            break
    return best, notes | {f"validation_recall_at_{CUTOFF}": best_recall, "validation_queries": len(trial)}


def _recall(ease: Retriever, trial: Trial) -> float:
    """The mean over queries."""
    column_of = positions(ease.catalog)
    total = 0.0
    for start in range(0, len(trial), 1024):
        queries, wanted = zip(*trial[start : start + 1024], strict=True)
        scores = ease.score(queries)
        scores[indicator([query.named for query in queries], column_of).nonzero()] = 0
        found = (scores > 0) & (indicator(wanted, column_of).toarray() > 0)
        hits = np.take_along_axis(found, top_columns(scores, CUTOFF), axis=1).sum(axis=1)
        total += (hits / [len(item_ids) for item_ids in wanted]).sum()
    return float(total / len(trial))
