"""Between the tables and the searches, which know one user's memories by row number."""

from collections.abc import Iterable, Iterator

import pandas as pd

from crag_assets.llm.embedder import Embedder
from crag_assets.memory.search.encoding import encode_memories
from crag_assets.memory.search.hybrid import put_questions
from crag_assets.memory.search.index import Entry, MemoryIndex
from crag_assets.memory.search.signals import Question
from crag_assets.retrievers.vectors import Rows, Vectors
from crag_assets.store.tables.conversations import MEMORIES, MEMORY_RETRIEVALS


def by_user(memories: pd.DataFrame, questions: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Each user's memories, in order, and questions. A user who lacks either is left out."""
    owned = dict(list(memories.sort_values("position", kind="stable").groupby("user_id")))
    return ((owned[user], asked) for user, asked in questions.groupby("user_id", sort=False) if user in owned)


def entries(memories: pd.DataFrame) -> list[Entry]:
    return [
        Entry(
            row["text"] or "",
            row["caption"] or "",
            row["speaker"],
            row["session_id"],
            row["created_at"],
            bool(row["caption"]),
        )
        for row in MEMORIES.conform(memories).to_pylist()
    ]


def indexed_questions(own: pd.DataFrame, asked: pd.DataFrame, embedder: Embedder) -> Iterator[Question]:
    index, said = MemoryIndex(), entries(own)
    index.add(said, encode_memories([one.searchable for one in said], embedder))
    return put_questions(index, asked.text.tolist(), embedder)


def retrievals(
    found: Iterable[tuple[pd.DataFrame, pd.DataFrame, Iterable[tuple[Rows, Vectors]]]],
) -> pd.DataFrame:
    """From each user's memories and questions, and the rows and scores found for each question."""
    listed = []
    for own, asked, results in found:
        ids = own.memory_id.tolist()
        for question_id, (rows, scores) in zip(asked.question_id, results, strict=True):
            listed += [
                {"question_id": question_id, "rank": rank, "memory_id": ids[row], "score": score}
                for rank, (row, score) in enumerate(zip(rows, scores.tolist(), strict=True), 1)
            ]
    return MEMORY_RETRIEVALS.frame(listed)
