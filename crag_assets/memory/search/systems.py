"""The search systems as stages. Each searches within one user's memories, which it knows by row number."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice

import pandas as pd

from crag_assets.dialogue.contexts import records
from crag_assets.llm.embedder import Embedder
from crag_assets.memory.search.config import SearchConfig
from crag_assets.memory.search.encoding import encode_memories
from crag_assets.memory.search.hybrid import put_questions, search
from crag_assets.memory.search.index import Document, MemoryIndex
from crag_assets.memory.search.signals import IndexedQuestion
from crag_assets.memory.search.words import Bm25Index
from crag_assets.retrievers.vectors import Rows, VectorIndex, Vectors, top
from crag_assets.store.tables.conversations import MEMORY_RETRIEVALS

Found = Iterable[tuple[Rows, Vectors]]
"""For each of a user's questions, the rows found and their scores."""


def bm25(memories: pd.DataFrame, questions: pd.DataFrame, config: SearchConfig) -> pd.DataFrame:
    def find(own: pd.DataFrame, asked: pd.DataFrame) -> Found:
        index = Bm25Index(_raw_turns(own))
        for rarity, counts in map(index.match, asked.text):
            scores = rarity @ counts
            rows = top(scores, config.depth)
            yield rows, scores[rows]

    return _retrievals(memories, questions, find)


def dense(
    memories: pd.DataFrame, questions: pd.DataFrame, embedder: Embedder, config: SearchConfig
) -> pd.DataFrame:
    def find(own: pd.DataFrame, asked: pd.DataFrame) -> Found:
        index = VectorIndex(embedder.embed(_raw_turns(own)))
        return (index.search(vector, config.depth) for vector in embedder.embed(asked.text.tolist()))

    return _retrievals(memories, questions, find)


def hybrid(
    memories: pd.DataFrame, questions: pd.DataFrame, embedder: Embedder, config: SearchConfig
) -> pd.DataFrame:
    """What `Memory` does. It reads no label."""

    def find(own: pd.DataFrame, asked: pd.DataFrame) -> Found:
        return (
            search(one, config.depth, config.shortlist) for one in indexed_questions(own, asked, embedder)
        )

    return _retrievals(memories, questions, find)


def hybrid_fitted(
    memories: pd.DataFrame, questions: pd.DataFrame, embedder: Embedder, config: SearchConfig
) -> pd.DataFrame:
    """Each user's questions are ranked by a model that learnt from other users' evidence only."""
    from crag_assets.memory.search.learning import cross_validate

    users = ((*both, indexed_questions(*both, embedder)) for both in by_user(memories, questions))
    found = cross_validate(users, config)
    return _retrievals(memories, questions, lambda _, asked: islice(found, len(asked)))


def _raw_turns(memories: pd.DataFrame) -> list[str]:
    return [
        f"{one.speaker}: {one.searchable}" if one.speaker else one.searchable for one in documents(memories)
    ]


def by_user(memories: pd.DataFrame, questions: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Each user's memories, in order, and questions. A user who lacks either is left out."""
    owned = dict(list(memories.sort_values("position", kind="stable").groupby("user_id")))
    return ((owned[user], asked) for user, asked in questions.groupby("user_id", sort=False) if user in owned)


def documents(memories: pd.DataFrame) -> list[Document]:
    rows = records(memories, "text", "caption", "speaker", "session_id", "created_at")
    return [
        Document(text or "", caption or "", speaker, session, time, bool(caption))
        for text, caption, speaker, session, time in rows
    ]


def indexed_questions(
    own: pd.DataFrame, asked: pd.DataFrame, embedder: Embedder
) -> Iterator[IndexedQuestion]:
    index, said = MemoryIndex(), documents(own)
    index.add(said, encode_memories([one.searchable for one in said], embedder))
    return put_questions(index, asked.text.tolist(), embedder)


def _retrievals(memories: pd.DataFrame, questions: pd.DataFrame, find: Callable[..., Found]) -> pd.DataFrame:
    listed = []
    for own, asked in by_user(memories, questions):
        ids = own.memory_id.tolist()
        for question_id, (rows, scores) in zip(asked.question_id, find(own, asked), strict=True):
            listed += [
                {"question_id": question_id, "rank": rank, "memory_id": ids[row], "score": score}
                for rank, (row, score) in enumerate(zip(rows, scores.tolist(), strict=True), 1)
            ]
    return MEMORY_RETRIEVALS.frame(listed)
