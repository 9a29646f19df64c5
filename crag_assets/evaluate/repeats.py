"""Combines the metrics of an experiment's repeats."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from crag_assets.evaluate.metrics import means_of
from crag_assets.store.output import UNNEEDED, Output
from crag_assets.store.tables.results import METRICS, SCORES


def mean_of_repeats(score: Callable[..., Output], later: Sequence[Mapping[str, Any]], **first: Any) -> Output:
    """Score every repeat, and average each unit's scores, so that intervals and paired tests are those of the mean.

    `later` holds the arguments of `score` in which each later repeat differs from the first.
    """
    outputs = [score(**{**first, **changed}) for changed in ({}, *later)]
    if UNNEEDED in outputs[0].notes:
        return outputs[0]
    scores = pd.concat(SCORES.conform(each.side_tables[SCORES]).to_pandas() for each in outputs)
    alike = scores.groupby(list(SCORES.key), sort=False, dropna=False, as_index=False)
    averaged = alike.agg({"dialogue_id": "first", "slices": "first", "value": "mean", "failed": "any"})
    mean = means_of(SCORES.conform(averaged))

    by_repeat = [{_name(row): row["value"] for row in _metrics(each)} for each in outputs]
    rows = []
    for row in _metrics(mean):
        values = [each[_name(row)] for each in by_repeat if _name(row) in each]
        spread = float(np.std(values, ddof=1)) if len(values) > 1 else None
        rows.append({**row, "repeats": len(values), "spread": spread, "repeat_values": values})
    return replace(mean, rows=pa.Table.from_pylist(rows, METRICS.schema), notes=outputs[0].notes)


def _metrics(output: Output) -> list[dict[str, Any]]:
    return METRICS.conform(output.rows).to_pylist()


def _name(row: Mapping[str, Any]) -> tuple[Any, ...]:
    return tuple(row[name] for name in METRICS.key)
