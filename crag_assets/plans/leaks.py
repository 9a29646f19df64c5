"""Checks that no fitted model was trained on a dialogue that it is scored on.

EASE, popularity and plug-ins see dialogues only through the interaction matrix, and EASE also through the turns on
which it is tuned. A retriever that trains on whole dialogues, as the ranker does, lists them in `dialogue_ids`.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from crag_assets.pipeline.stage import Check
from crag_assets.store.columns import index_in
from crag_assets.store.parquet import read_rows

_NAME = "no_held_out_dialogue"


def _held_out_in_matrix(matrix: Sequence[Path], turns: pd.DataFrame | None) -> str | None:
    held_out = [] if turns is None else turns.loc[turns["split"] != "train", "dialogue_id"]
    if leaked := _first_among(matrix, held_out):
        return f"dialogue {leaked} is both held out and in the training matrix. Give each dialogue one split."
    return None


def _first_among(paths: Sequence[Path], dialogue_ids: Any) -> str | None:
    given = read_rows(paths, ["dialogue_id"])["dialogue_id"]
    return next((each.as_py() for each in given.filter(index_in(given, dialogue_ids) >= 0)), None)


def _tuned_on_test(_: Sequence[Path], queries: pd.DataFrame, targets: pd.DataFrame) -> str | None:
    leaked = [
        name for rows in (queries, targets) for name in rows.loc[rows["split"] == "test", "dialogue_id"]
    ]
    return (
        f"EASE was tuned on the test dialogue {leaked[0]}. Give each dialogue one split." if leaked else None
    )


def _scored_on_seen(_: Sequence[Path], retriever: Any, queries: Sequence[Path]) -> str | None:
    if leaked := _first_among(queries, retriever.dialogue_ids):
        return f"the retriever was trained on dialogue {leaked}, which it is scored on. Give each one split."
    return None


MATRIX = Check(
    _NAME, "No validation or test dialogue is in the training matrix.", _held_out_in_matrix, ("turns",)
)
TUNING = Check(_NAME, "EASE was tuned on no test dialogue.", _tuned_on_test, ("queries", "targets"))
TRAINING = Check(
    _NAME,
    "The retriever was trained on none of these dialogues.",
    _scored_on_seen,
    ("retriever",),
    ("queries",),
)
