"""Chooses the turns to score when rankings that were made elsewhere cover only a sample.

Only the data tells whether they do, and planning reads no data. A plan therefore holds the stages for both cases, and
the stages of the case that does not apply come out marked `UNNEEDED`.
"""

from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd

from crag_assets.errors import CragError
from crag_assets.evaluate.turn_sets import sample_turns
from crag_assets.store.columns import among
from crag_assets.store.output import NOTICE, UNNEEDED, Output
from crag_assets.store.parquet import read_rows

_FEW = 0.1
"""A file that lacks no more than this share of the turns, or one or two up to a quarter, was meant to cover all."""


def find_sample(lists: pd.DataFrame, queries: pd.DataFrame, name: str, is_sample: bool) -> Output:
    """Find the evaluated turns that a file covers.

    There are no rows if the file is taken to cover all turns. Those that it lacks then count as its failures.
    """
    covered = queries.loc[among(queries["turn_id"], lists["turn_id"]), ["turn_id"]]
    total, lacking = len(queries), len(queries) - len(covered)
    if covered.empty:
        raise CragError(
            f"outside.{name} has lists for {lists['turn_id'].nunique():,} turns, but for none of the {total:,} that "
            f"are evaluated, which are of the {queries['split'].iloc[0]} split. Is it of another split? "
            '`crag sql "FROM queries"` shows the turns to answer.'
        )
    if not lacking:
        return Output(covered[:0])
    if not is_sample and lacking <= max(_FEW * total, min(2, total / 4)):
        said = f"{name} lacks {lacking:,} of the {total:,} evaluated turns, which count as its failures."
        return Output(covered[:0], {NOTICE: said})
    said = (
        f"{name} covers a sample, {len(covered):,} of the {total:,} evaluated turns, so it has no 'full' row. The "
        "other systems are scored on that sample too. The comparison is fair only if it was drawn at random."
    )
    return Output(covered, {NOTICE: said})


def common_sample(rows: pd.DataFrame, samples: Sequence[pd.DataFrame], n: int | None, seed: int) -> Output:
    """Find the turns that every sample holds.

    With `n`, so many of them are drawn for the LLM stages, or of all turns if the samples share none.
    """
    given, common = [each for each in samples if len(each)], rows
    for each in given:
        common = common[among(common["turn_id"], each["turn_id"])]
    notes = {}
    if common.empty:
        notes[NOTICE] = "The outside samples have no turn in common, so each has a turn_set of its own."
    elif given and n:
        notes[NOTICE] = (
            f"The LLM stages' sample is drawn from the {len(common):,} turns that the outside rankings cover."
        )
    if n is None and (common.empty or not given):
        return Output(rows[:0], {**notes, UNNEEDED: True})
    return Output(sample_turns(common if len(common) else rows, n, seed), notes)


def own_sample(rows: pd.DataFrame, sample: pd.DataFrame, earlier: Sequence[pd.DataFrame]) -> Output:
    """Give the turns of one file's sample, unless an `earlier` turn set is the same."""
    turn_ids = set(sample["turn_id"])
    if not turn_ids or any(turn_ids == set(each["turn_id"]) for each in earlier):
        return Output(rows[:0], {UNNEEDED: True})
    return Output(rows[among(rows["turn_id"], turn_ids)])


def rank_if_covered(rank: Callable[..., Any], sample: pd.DataFrame | None, **args: Any) -> Any:
    """A system that has lists for a `sample` is ranked only on the turn sets within it."""
    turn_ids = read_rows(args["queries"], ["turn_id"])["turn_id"].to_pandas()
    if turn_ids.empty or (
        sample is not None and len(sample) and not among(turn_ids, sample["turn_id"]).all()
    ):
        return Output([], {UNNEEDED: True})
    return rank(**args)
