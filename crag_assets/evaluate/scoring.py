"""Computes the metrics of a system from its rankings."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crag_assets.cores import prefetch
from crag_assets.evaluate.metrics import rank_measures, score_rows, summarise
from crag_assets.evaluate.pairs import Pairs
from crag_assets.evaluate.protocols import Family
from crag_assets.store.columns import Places, arrow, index_in
from crag_assets.store.output import UNNEEDED, Output
from crag_assets.store.parquet import count_rows, read_batches, read_rows

_SLICES = [
    [kind, age, f"{kind}_{age}"] if age else [kind]
    for kind in ("no_mentions", "with_mentions")
    for age in (None, "older", "recent")
]


def score_rankings(
    rankings: Sequence[Path],
    queries: Sequence[Path],
    targets: pd.DataFrame,
    family: Family,
    recency_year: int | None,
) -> Output:
    """Score the rankings. Means are taken over turns, but over targets under He et al.'s protocols."""
    if not count_rows(rankings):
        return Output([], {UNNEEDED: True})
    asked = read_rows(queries, ["turn_id", "dialogue_id", "named"])
    turn_of = index_in(targets["turn_id"], asked["turn_id"])
    targets, turn_of = targets[turn_of >= 0], turn_of[turn_of >= 0]
    key = "item_id" if family == "default" else "title"
    hits, lengths, failed = _read_rankings(rankings, asked["turn_id"], key)
    pairs = Pairs(targets[key].dropna().unique())
    found = pc.index_in(
        pairs.at(turn_of, targets[key]), pa.array(pairs.at(hits["turn"].to_numpy(), hits[key]))
    )
    ranks = hits["rank"].take(found).fill_null(0).to_numpy()

    if family == "he":
        units, turns = np.arange(len(targets)), turn_of
        subjects = arrow(targets["turn_id"] + "#" + targets["position"].astype(str))
    else:
        units, turns, subjects = turn_of, np.arange(len(asked)), arrow(asked["turn_id"])
    newest = np.zeros(len(turns), np.int64)
    np.maximum.at(newest, units, targets["year"].to_numpy(np.int64, na_value=0))
    mentions = pc.list_value_length(asked["named"]).fill_null(0).to_numpy() > 0
    return summarise(
        score_rows(
            subjects,
            arrow(asked["dialogue_id"]).take(turns),
            rank_measures(units, ranks, lengths=lengths if family == "crag" else None),
            failed[turns],
            _slices(mentions[turns], newest, recency_year),
        )
    )


def _read_rankings(
    rankings: Sequence[Path], turn_ids: pa.ChunkedArray, key: str
) -> tuple[pa.Table, NDArray[np.int64], NDArray[np.bool_]]:
    """Give a table of the hits, and for each turn the length of its list and whether it failed."""
    place_of, hits = Places(turn_ids), []
    lengths, failed = np.zeros(len(turn_ids), np.int64), np.zeros(len(turn_ids), bool)
    for rows in prefetch(read_batches(rankings, ["turn_id", "rank", key, "is_hit", "status"]), 2):
        ends = np.append(rows["rank"].to_numpy()[1:] <= 1, True)
        # The last row of a list gives its length and status, so the other rows matter only as hits.
        rows = rows.take(np.flatnonzero(ends | rows["is_hit"].to_numpy()))
        turns = place_of(rows["turn_id"])
        np.maximum.at(lengths, turns, rows["rank"].to_numpy().astype(np.int64))
        failed[turns] = index_in(rows["status"], ["ok"]) < 0
        hits.append(
            pa.table({"turn": turns, key: arrow(rows[key]), "rank": rows["rank"]}).filter(rows["is_hit"])
        )
    return pa.concat_tables(hits), lengths, failed


def _slices(mentions: NDArray[np.bool_], newest: NDArray[np.int64], year: int | None) -> pa.Array:
    """Name each unit's slices. It is `recent` if a target came out after `year`, and has no age if no year is known."""
    ages = np.where(newest == 0, 0, 1 + (newest > year)) if year else 0
    return pa.array(_SLICES).take(3 * mentions + ages)
