"""From rankings to metrics."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crag_assets.evaluate.metrics import rank_measures, score_rows, summarise
from crag_assets.evaluate.pairs import Pairs, flatten, index_in
from crag_assets.evaluate.protocols import Family
from crag_assets.store.output import UNNEEDED, Output


def score_rankings(
    rankings: pd.DataFrame,
    queries: pd.DataFrame,
    targets: pd.DataFrame,
    family: Family,
    recency_year: int | None,
) -> Output:
    """Means are per turn, but per target under He et al.'s protocols."""
    if rankings.empty:
        return Output([], {UNNEEDED: True})
    turn_of = index_in(targets["turn_id"], queries["turn_id"])
    targets, turn_of = targets[turn_of >= 0], turn_of[turn_of >= 0]
    ranks = _target_ranks(rankings, targets, "item_id" if family == "default" else "title")

    listed = index_in(rankings["turn_id"], queries["turn_id"])
    failed = np.bincount(listed, rankings["status"] != "ok", len(queries)) > 0
    lengths = np.bincount(listed, rankings["rank"].to_numpy(np.int32) > 0, len(queries)).astype(np.int64)
    mentions = np.bincount(flatten(queries["named"])[0], minlength=len(queries)) > 0

    if family == "he":
        units, turns = np.arange(len(targets)), turn_of
        subjects = targets["turn_id"] + "#" + targets["position"].astype(str)
    else:
        units, turns, subjects = turn_of, np.arange(len(queries)), queries["turn_id"]
    newest = np.zeros(len(turns), np.int64)
    np.maximum.at(newest, units, targets["year"].to_numpy(np.int64, na_value=0))
    return summarise(
        score_rows(
            subjects,
            queries["dialogue_id"].take(turns),
            rank_measures(units, ranks, lengths=lengths if family == "crag" else None),
            failed[turns],
            _slices(mentions[turns], newest, recency_year),
        )
    )


def _target_ranks(rankings: pd.DataFrame, targets: pd.DataFrame, key: str) -> NDArray[np.int64]:
    hits = rankings[rankings["is_hit"].to_numpy(bool)]
    pairs = Pairs(targets["turn_id"].unique(), targets[key].dropna().unique())
    rank_of = dict(zip(pairs.of(hits["turn_id"], hits[key]).tolist(), hits["rank"].tolist(), strict=True))
    return np.array(
        [rank_of.get(code, 0) for code in pairs.of(targets["turn_id"], targets[key]).tolist()], np.int64
    )


def _slices(mentions: NDArray[np.bool_], newest: NDArray[np.int64], year: int | None) -> list[list[str]]:
    """A unit is `recent` if any of its targets came out after the year. Without a known year it is neither."""
    slices = []
    for has_mentions, latest in zip(mentions.tolist(), newest.tolist(), strict=True):
        kind = "with_mentions" if has_mentions else "no_mentions"
        age = "recent" if year and latest > year else "older"
        slices.append([kind, age, f"{kind}_{age}"] if year and latest else [kind])
    return slices
