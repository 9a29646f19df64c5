"""Recall and NDCG, and the means of any scores within each slice."""

import operator
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from crag_assets.errors import CragError
from crag_assets.evaluate.bootstrap import DRAWS, interval, resampled_means
from crag_assets.evaluate.protocols import CUTOFFS
from crag_assets.store.columns import flatten, index_in
from crag_assets.store.output import Output
from crag_assets.store.schema import INT, TEXT, TEXTS
from crag_assets.store.tables.results import METRICS, RESAMPLES, SCORES

Measures = dict[tuple[str, int], NDArray[np.float64]]
"""One value per unit, for each metric and cut-off."""


def rank_measures(
    units: NDArray[np.integer],
    ranks: NDArray[np.integer],
    cutoffs: Sequence[int] = CUTOFFS,
    lengths: NDArray[np.integer] | None = None,
) -> Measures:
    """Compute Recall and NDCG for each unit, which is a turn or a single target.

    For each target, `units` holds the index of its unit and `ranks` its rank from 1, or 0 for a miss. Every unit must
    have a target. With the `lengths` of the units' lists, the ideal list is no longer than the real one.
    """
    targets = np.bincount(units)
    reachable = targets if lengths is None else np.minimum(targets, lengths)
    discounts = 1 / np.log2(np.arange(max(cutoffs)) + 2)
    ideal_gain = np.concatenate([[np.inf], np.cumsum(discounts)])
    measures: Measures = {}
    for cutoff in cutoffs:
        hit = (ranks > 0) & (ranks <= cutoff)
        gain = np.bincount(units[hit], discounts[ranks[hit] - 1], len(targets))
        measures["recall", cutoff] = np.bincount(units[hit], minlength=len(targets)) / targets
        measures["ndcg", cutoff] = gain / ideal_gain[np.minimum(reachable, cutoff)]
    return measures


def score_rows(
    subject_ids: Sequence[str],
    dialogue_ids: Sequence[str],
    measures: Mapping[tuple[str, Any], ArrayLike],
    failed: ArrayLike | None = None,
    slices: Sequence[Sequence[str]] | None = None,
) -> pa.Table:
    """Make the rows of `scores` from one value per unit for each metric and cut-off."""
    units = pa.table(
        {
            "subject_id": pa.array(subject_ids, pa.string()),
            "dialogue_id": pa.array(dialogue_ids, pa.string()),
            "slices": pa.array([[]] * len(subject_ids) if slices is None else slices, TEXTS),
            "failed": pa.array([False] * len(subject_ids) if failed is None else failed, pa.bool_()),
        }
    )
    constant = cache(lambda value, kind: pa.repeat(pa.scalar(value, kind), len(units)))
    return pa.concat_tables(
        SCORES.conform(
            units.append_column("metric", constant(metric, TEXT))
            .append_column("cutoff", constant(cutoff, INT))
            .append_column("value", pa.array(values, pa.float64()))
        )
        for (metric, cutoff), values in measures.items()
    )


def summarise(scores: pd.DataFrame | pa.Table) -> Output:
    """Average the scores for each slice and measure. A unit that has failed counts as 0."""
    rows = SCORES.conform(scores)
    if not len(rows):
        raise CragError("Nothing is left to score: no evaluated turn has a target.")
    failed = rows["failed"].fill_null(False)
    values = pc.if_else(failed, 0.0, rows["value"])
    rows = (
        rows.drop_columns(["value", "failed"]).append_column("value", values).append_column("failed", failed)
    )
    return means_of(rows)


def means_of(rows: pa.Table) -> Output:
    """Average rows of `scores`, and give each mean a bootstrap interval.

    Whole dialogues are resampled, since their turns are not independent. The resamples depend only on which dialogues
    are scored, so two systems on the same turns share them.
    """
    cells = _cells(rows)
    names = sorted(cells, key=lambda name: (name[0] != "all", name[0], name[1], name[2] or 0))
    draws = resampled_means([cells[name].sums for name in names], [cells[name].counts for name in names])
    ordered = np.sort(draws, axis=0)

    metrics, resamples = [], []
    for column, (slice_name, metric, cutoff) in enumerate(names):
        name = {"slice": slice_name, "metric": metric, "cutoff": cutoff}
        sums, counts, lost = cells[slice_name, metric, cutoff]
        n, dialogues = counts.sum(), int(np.count_nonzero(counts))
        most = np.inf if metric.startswith("memories") else 1.0  # those are counts, and the others shares
        low, high = interval(ordered[:, column].clip(0, most)) if dialogues > 1 else (None, None)
        counted = {"n": int(n), "failed": lost, "repeats": 1}
        metrics.append({**name, "value": sums.sum() / n, "ci_low": low, "ci_high": high, **counted})
        resamples.append({**name, "dialogues": dialogues})
    flat = pa.array(draws.T.astype(np.float32).ravel(), from_pandas=True)
    drawn = pa.Table.from_pylist(resamples).append_column(
        "draws", pa.FixedSizeListArray.from_arrays(flat, DRAWS)
    )
    return Output(pa.Table.from_pylist(metrics, METRICS.schema), side_tables={SCORES: rows, RESAMPLES: drawn})


class _Cell(NamedTuple):
    """One measure within one slice."""

    sums: NDArray[np.float64]
    """The sum of the scores in each dialogue."""
    counts: NDArray[np.float64]
    """The number of units in each dialogue."""
    failures: int


def _cells(rows: pa.Table) -> dict[tuple[str, str, int | None], _Cell]:
    """Add up the scores by slice, metric and cut-off.

    The rows are cut wherever the measure changes. Successive parts mostly score the same units, whose dialogues and
    slices are then worked out once.
    """
    changes = (pc.not_equal(name[1:], name[:-1]) for name in (rows["metric"], rows["cutoff"].fill_null(-1)))
    parts = (
        rows[start:end] for start, end in pairwise([0, *np.flatnonzero(pc.or_(*changes)) + 1, len(rows)])
    )
    groups = [
        (units, [*same])
        for units, same in groupby(parts, lambda part: part.select(["dialogue_id", "slices"]))
    ]
    dialogue_ids = pc.unique(pa.concat_tables(units for units, _ in groups)["dialogue_id"]).sort()
    cells: dict[tuple[str, str, int | None], _Cell] = {}
    for units, same in groups:
        for slice_name, (members, counts) in _members(units, dialogue_ids).items():
            for part in same:
                name = slice_name, part["metric"][0].as_py(), part["cutoff"][0].as_py()
                cell = _Cell(
                    members @ part["value"].to_numpy(), counts, members[:, np.flatnonzero(part["failed"])].nnz
                )
                cells[name] = _Cell(*map(operator.add, cells[name], cell)) if name in cells else cell
    return cells


def _members(
    units: pa.Table, dialogue_ids: pa.Array
) -> dict[str, tuple[sparse.csc_array, NDArray[np.float64]]]:
    """Give each slice a binary matrix of dialogues by units, and the sums of its rows."""
    dialogue_of = index_in(units["dialogue_id"], dialogue_ids)
    unit_of, names = flatten(units["slices"])
    names = names.dictionary_encode()
    chosen = {
        name: unit_of[names.indices.to_numpy() == code]
        for code, name in enumerate(names.dictionary.to_pylist())
    }
    members = {
        name: sparse.csc_array((np.ones(len(at)), (dialogue_of[at], at)), (len(dialogue_ids), len(units)))
        for name, at in {"all": np.arange(len(units)), **chosen}.items()
    }
    return {name: (matrix, matrix.sum(axis=1)) for name, matrix in members.items()}
