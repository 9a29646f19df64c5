"""Choosing EASE's penalty λ, by recall on validation dialogues or on held-out likes."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
import pandas as pd

from crag_assets.dialogue.query import Query, Retriever, read_queries
from crag_assets.retrievers.retrieve import top_items
from crag_assets.store.columns import among, grouped

GRID = (1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1_000.0, 3_000.0, 10_000.0, 30_000.0)
FIRST_TRIED = 100.0
CUTOFF = 20
MAX_TURNS = 10_000
MAX_ITEMS_SEARCHED = 5_000
"""On held-out likes, λ is chosen with only the most liked items, since a fit's time grows with their cube."""

Validation = list[tuple[Query, list[str]]]
"""Queries, each with the items that it should find."""
Model = TypeVar("Model", bound=Retriever)


def from_dialogues(queries: pd.DataFrame | None, targets: pd.DataFrame | None) -> Validation:
    """Empty when no query both likes something and has a target."""
    if queries is None or targets is None:
        return []
    wanted = grouped(targets, "turn_id", "item_id")
    spread = read_queries(queries.iloc[:: len(queries) // MAX_TURNS + 1].drop(columns="context"))
    return [(query, wanted[query.turn_id]) for query in spread if query.liked and query.turn_id in wanted]


def from_held_out_likes(interactions: pd.DataFrame) -> tuple[pd.DataFrame, Validation]:
    """Holds out a fifth of the users. Up to five of a user's likes are a query, and the others are its targets."""
    random = np.random.default_rng(0)
    sizes = interactions["user_id"].value_counts().sort_index()
    users = random.permutation(sizes.index[sizes > 1].to_numpy())
    aside = among(interactions["user_id"], users[: min(len(users) // 5, MAX_TURNS)])
    validation = []
    for user_id, likes in sorted(grouped(interactions[aside], "user_id", "item_id").items()):
        random.shuffle(likes)
        given = likes[: min(5, len(likes) // 2)]
        validation.append((Query(user_id, (), named=given, liked=given), likes[len(given) :]))
    return interactions[~aside], validation


def best_fit(fit: Callable[[float], Model], validation: Validation) -> tuple[Model, dict[str, float]]:
    """Walk along the grid from its middle, for as long as recall rises. The notes hold the penalty chosen."""
    start = GRID.index(FIRST_TRIED)
    best, notes = fit(FIRST_TRIED), {"l2_penalty": FIRST_TRIED}
    if not validation:
        return best, notes
    best_recall = _recall(best, validation)
    for way in (GRID[start + 1 :], GRID[start - 1 :: -1]):
        for l2_penalty in way:
            ease = fit(l2_penalty)
            recall = _recall(ease, validation)
            if recall <= best_recall:
                del ease
                break
            best, best_recall, notes["l2_penalty"] = ease, recall, l2_penalty
        if notes["l2_penalty"] != FIRST_TRIED:
            break
    return best, notes | {
        f"validation_recall_at_{CUTOFF}": best_recall,
        "validation_queries": len(validation),
    }


def _recall(ease: Retriever, validation: Validation) -> float:
    """The mean over queries."""
    found = top_items(ease, [query for query, _ in validation], CUTOFF)[0].tolist()
    shares = (
        len({ease.catalog[column] for column in columns if column >= 0}.intersection(wanted)) / len(wanted)
        for columns, (_, wanted) in zip(found, validation, strict=True)
    )
    return sum(shares) / len(validation)
