"""Recall and NDCG, and the means of any scores, with bootstrap intervals."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from crag_assets.errors import CragError
from crag_assets.evaluate.protocols import CUTOFFS
from crag_assets.store.output import Output
from crag_assets.store.schema import TEXTS
from crag_assets.store.tables.results import METRICS, RESAMPLES, SCORES

DRAWS = 1000
_WEIGHTS_AT_ONCE = 2_000_000

Measures = dict[tuple[str, int], NDArray[np.float64]]
"""One value per unit, for each metric and cut-off."""


def rank_measures(
    units: NDArray[np.integer],
    ranks: NDArray[np.integer],
    cutoffs: Sequence[int] = CUTOFFS,
    lengths: NDArray[np.integer] | None = None,
) -> Measures:
    """Each target gives its unit's index and its rank there, from 1, or 0 for a miss.

    Every unit has a target. With `lengths`, one a unit, the ideal list is no longer than the real one.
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
    """Rows of `scores`, from one value per unit for each (metric, cut-off)."""
    units = pa.table(
        {
            "subject_id": pa.array(subject_ids, pa.string()),
            "dialogue_id": pa.array(dialogue_ids, pa.string()),
            "slices": pa.array(slices or [[]] * len(subject_ids), TEXTS),
            "failed": pa.array([False] * len(subject_ids) if failed is None else failed, pa.bool_()),
        }
    )
    return pa.concat_tables(
        SCORES.conform(
            units.append_column("metric", pa.repeat(metric, len(units)))
            .append_column("cutoff", pa.repeat(pa.scalar(cutoff, pa.int32()), len(units)))
            .append_column("value", pa.array(values, pa.float64()))
        )
        for (metric, cutoff), values in measures.items()
    )


def summarise(scores: pd.DataFrame | pa.Table) -> Output:
    """One metric per slice and measure, with failed units as 0."""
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
    """From rows of `scores`. Whole dialogues are resampled, since their turns are not independent.

    The resamples depend only on which dialogues are scored, so two systems on the same turns share them.
    """
    dialogue_ids = pc.unique(rows["dialogue_id"]).sort()
    cells = _cells(rows, pc.index_in(rows["dialogue_id"], dialogue_ids).to_numpy(), len(dialogue_ids))
    names = sorted(cells, key=lambda name: (name[0] != "all", name[0], name[1], name[2] or 0))
    sums, counts, failures = (np.stack([cells[name][part] for name in names], axis=1) for part in range(3))
    draws = _widened(_resample(sums, counts), sums, counts)
    ordered = np.sort(draws, axis=0)

    metrics, resamples = [], []
    for column, (slice_name, metric, cutoff) in enumerate(names):
        name = {"slice": slice_name, "metric": metric, "cutoff": cutoff}
        n, dialogues = counts[:, column].sum(), int(np.count_nonzero(counts[:, column]))
        most = np.inf if metric.startswith("memories") else 1.0  # those are counts, and the others shares
        low, high = _interval(ordered[:, column].clip(0, most)) if dialogues > 1 else (None, None)
        value, lost = sums[:, column].sum() / n, int(failures[:, column].sum())
        counted = {"n": int(n), "failed": lost, "repeats": 1}
        metrics.append({**name, "value": value, "ci_low": low, "ci_high": high, **counted})
        resamples.append({**name, "dialogues": dialogues})
    flat = pa.array(draws.T.astype(np.float32).ravel(), from_pandas=True)
    drawn = pa.Table.from_pylist(resamples).append_column(
        "draws", pa.FixedSizeListArray.from_arrays(flat, DRAWS)
    )
    return Output(pa.Table.from_pylist(metrics, METRICS.schema), side_tables={SCORES: rows, RESAMPLES: drawn})


def _cells(
    rows: pa.Table, dialogues: NDArray[np.int32], size: int
) -> dict[tuple[str, str, int | None], list[NDArray[Any]]]:
    """For each slice and measure: every dialogue's sum of values, count of units and count of failures."""
    metrics = rows["metric"].combine_chunks().dictionary_encode()
    cutoffs = rows["cutoff"].combine_chunks().dictionary_encode(null_encoding="encode")
    measure = metrics.indices.to_numpy() * len(cutoffs.dictionary) + cutoffs.indices.to_numpy()
    names = [
        (metric, cutoff)
        for metric in metrics.dictionary.to_pylist()
        for cutoff in cutoffs.dictionary.to_pylist()
    ]
    cell = measure.astype(np.int64) * size + dialogues
    values, failed = rows["value"].to_numpy(), rows["failed"].to_numpy()

    listed = rows["slices"].combine_chunks()
    slices, parents = listed.flatten().dictionary_encode(), listed.value_parent_indices().to_numpy()
    members: dict[str, Any] = {"all": slice(None)}
    for code, name in enumerate(slices.dictionary.to_pylist()):
        members[name] = parents[slices.indices.to_numpy() == code]

    cells = {}
    for slice_name, chosen in members.items():
        parts = [
            np.bincount(cell[chosen], weights, len(names) * size).reshape(len(names), size)
            for weights in (values[chosen], None, failed[chosen])
        ]
        for index in np.flatnonzero(parts[1].any(axis=1)):
            cells[slice_name, *names[index]] = [part[index] for part in parts]
    return cells


def _resample(sums: NDArray[np.float64], counts: NDArray[np.float64]) -> NDArray[np.float64]:
    """From (dialogues, metrics) totals to (draws, metrics) means; NaN where a draw misses a whole slice."""
    size, random = len(sums), np.random.default_rng(0)
    totals = np.hstack([sums, counts]).astype(np.float64)
    step = max(1, _WEIGHTS_AT_ONCE // size)
    drawn = []
    for start in range(0, DRAWS, step):
        picks = random.integers(size, size=(min(step, DRAWS - start), size), dtype=np.int32)
        cells = picks + size * np.arange(len(picks))[:, None]
        drawn.append(np.bincount(cells.ravel(), minlength=picks.size).reshape(picks.shape) @ totals)
    value, count = np.hsplit(np.vstack(drawn), 2)
    return np.divide(value, count, out=np.full_like(value, np.nan), where=count > 0)


def _widened(
    draws: NDArray[np.float64], sums: NDArray[np.float64], counts: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Resamples of few dialogues lie too close together, so they are spread as Student's t is (Hesterberg, 2015).

    The factor depends on the number of dialogues alone, so the differences of two systems' draws get it too.
    """
    from scipy.special import ndtri, stdtrit

    size = np.maximum(np.count_nonzero(counts, axis=0), 2)
    factor = np.sqrt(size / (size - 1)) * stdtrit(size - 1, 0.975) / ndtri(0.975)
    means = sums.sum(axis=0) / counts.sum(axis=0)
    return np.round(means + factor * (draws - means), 9)


def _interval(ordered: NDArray[np.float64]) -> tuple[float, float]:
    """The middle 95% of sorted draws, whose NaNs come last."""
    last = np.count_nonzero(~np.isnan(ordered)) - 1
    tail = int(0.025 * last)
    return float(ordered[tail]), float(ordered[last - tail])
