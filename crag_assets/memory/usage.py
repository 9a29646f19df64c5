"""How much of the memory a system's prompts held, as measures beside its accuracy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pyarrow as pa

from crag_assets.dialogue.contexts import column
from crag_assets.evaluate.metrics import score_rows

if TYPE_CHECKING:
    import pandas as pd


def usage_scores(subject_ids: Sequence[str], dialogue_ids: Sequence[str], rows: pd.DataFrame) -> pa.Table:
    """`memories_omitted` appears only when a prompt was cut, where it warns that the system saw less."""
    measures = {("memories_used", None): column(rows, "memories")}
    if rows["omitted"].any():
        measures["memories_omitted", None] = column(rows, "omitted")
    return score_rows(subject_ids, dialogue_ids, measures, [False] * len(rows), [[]] * len(rows))
