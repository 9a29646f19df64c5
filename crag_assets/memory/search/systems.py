"""The search systems as stages. Each searches within one user's memories."""

from collections.abc import Iterator

import pandas as pd

from crag_assets.llm.embedder import Embedder
from crag_assets.memory.search.config import SearchConfig
from crag_assets.memory.search.frames import by_user, entries, indexed_questions, retrievals
from crag_assets.memory.search.hybrid import search
from crag_assets.memory.search.words import WordIndex
from crag_assets.retrievers.vectors import Rows, VectorIndex, Vectors, top

Found = Iterator[tuple[Rows, Vectors]]


def bm25(memories: pd.DataFrame, questions: pd.DataFrame, config: SearchConfig) -> pd.DataFrame:
    def find(own: pd.DataFrame, asked: pd.DataFrame) -> Found:
        index = WordIndex(_raw_turns(own))
        for rarity, counts in map(index.match, asked.text):
            scores = rarity @ counts
            rows = top(scores, config.depth)
            yield rows, scores[rows]

    return retrievals((*both, find(*both)) for both in by_user(memories, questions))


def dense(
    memories: pd.DataFrame, questions: pd.DataFrame, embedder: Embedder, config: SearchConfig
) -> pd.DataFrame:
    def find(own: pd.DataFrame, asked: pd.DataFrame) -> Found:
        index = VectorIndex(embedder.embed(_raw_turns(own)))
        return (index.search(vector, config.depth) for vector in embedder.embed(asked.text.tolist()))

    return retrievals((*both, find(*both)) for both in by_user(memories, questions))


def hybrid(
    memories: pd.DataFrame, questions: pd.DataFrame, embedder: Embedder, config: SearchConfig
) -> pd.DataFrame:
    """What `Memory` does. It reads no label."""

    def find(own: pd.DataFrame, asked: pd.DataFrame) -> Found:
        return (
            search(one, config.depth, config.shortlist) for one in indexed_questions(own, asked, embedder)
        )

    return retrievals((*both, find(*both)) for both in by_user(memories, questions))


def hybrid_fitted(
    memories: pd.DataFrame, questions: pd.DataFrame, embedder: Embedder, config: SearchConfig
) -> pd.DataFrame:
    """Each user's questions are ranked by a model that learnt from other users' evidence only."""
    from crag_assets.memory.search.fitted import cross_validate

    users = list(by_user(memories, questions))
    found = cross_validate(users, embedder, config)
    return retrievals((*both, results) for both, results in zip(users, found, strict=True))


def _raw_turns(memories: pd.DataFrame) -> list[str]:
    return [
        f"{one.speaker}: {one.searchable}" if one.speaker else one.searchable for one in entries(memories)
    ]
