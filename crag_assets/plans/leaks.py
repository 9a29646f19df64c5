"""The checks that no fitted model has seen a dialogue that it is scored on.

EASE, popularity and plug-ins know dialogues only through the matrix. Beyond it, EASE sees the turns that tune
it. A retriever that takes whole dialogues, as the ranker does, lists them in `dialogue_ids`.
"""

from typing import Any

import pandas as pd

from crag_assets.pipeline.stage import Check
from crag_assets.retrievers.training import leaked_dialogues

_NAME = "no_held_out_dialogue"


def _tuned_on_test(_: pd.DataFrame, queries: pd.DataFrame, targets: pd.DataFrame) -> str | None:
    leaked = [
        name for rows in (queries, targets) for name in rows.loc[rows["split"] == "test", "dialogue_id"]
    ]
    return (
        f"EASE was tuned on the test dialogue {leaked[0]}. Give each dialogue one split." if leaked else None
    )


def _scored_on_seen(_: pd.DataFrame, retriever: Any, queries: pd.DataFrame) -> str | None:
    leaked = queries.loc[queries["dialogue_id"].isin(retriever.dialogue_ids), "dialogue_id"]
    if leaked.empty:
        return None
    return (
        f"the retriever was trained on dialogue {leaked.iloc[0]}, which it is scored on. Give each one split."
    )


MATRIX = Check(
    _NAME, "No validation or test dialogue is in the training matrix.", leaked_dialogues, ("turns",)
)
TUNING = Check(_NAME, "EASE was tuned on no test dialogue.", _tuned_on_test, ("queries", "targets"))
TRAINING = Check(
    _NAME, "The retriever was trained on none of these dialogues.", _scored_on_seen, ("retriever", "queries")
)
