"""What any search of memories found, as the table `memory_retrievals`."""

from collections.abc import Iterable, Sequence

import pandas as pd
import pyarrow as pa

from crag_assets.retrievers.vectors import Rows, Vectors
from crag_assets.store.tables.conversations import MEMORY_RETRIEVALS

Found = Iterable[tuple[Rows, Vectors]]
"""For each of some questions, the places of the memories found, best first, and their scores."""


def retrievals_frame(searches: Iterable[tuple[Sequence[str], Sequence[str], Found]]) -> pd.DataFrame:
    """Each search gives its questions' ids, the ids of the memories that it looked among, and what it found."""
    listed: dict[str, list[object]] = {name: [] for name in MEMORY_RETRIEVALS.schema.names}
    for question_ids, memory_ids, found in searches:
        for question_id, (rows, scores) in zip(question_ids, found, strict=True):
            listed["question_id"] += [question_id] * len(rows)
            listed["rank"] += range(1, len(rows) + 1)
            listed["memory_id"] += [memory_ids[row] for row in rows.tolist()]
            listed["score"] += scores.tolist()
    return MEMORY_RETRIEVALS.frame(pa.table(listed, MEMORY_RETRIEVALS.schema))
