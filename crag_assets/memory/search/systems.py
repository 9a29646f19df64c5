"""The search systems as stages. Each searches within one user's memories, which it knows by row number."""

from collections.abc import Callable
from itertools import islice

import numpy as np
import pandas as pd

from crag_assets.cores import matrix_threads
from crag_assets.llm.embedder import Embedder
from crag_assets.meminsight.retrievals import Found, retrievals_frame
from crag_assets.memory.search.config import SearchConfig
from crag_assets.memory.search.histories import by_user, documents, indexed_questions
from crag_assets.memory.search.hybrid import search
from crag_assets.memory.search.words import Bm25Index
from crag_assets.retrievers.vectors import VectorIndex, top
from crag_assets.store.tables.conversations import MEMORY_RETRIEVALS

_FUSION_OFFSET = 60


def bm25(
    memories: pd.DataFrame, questions: pd.DataFrame, config: SearchConfig, neighbours: float = 0
) -> pd.DataFrame:
    """A turn gains `neighbours` times the scores of the turns before and after it in its session."""

    def find(own: pd.DataFrame, asked: pd.DataFrame) -> Found:
        index, sessions = Bm25Index(_raw_turns(own)), own.session_id.to_numpy()
        share = neighbours * (sessions[1:] == sessions[:-1]).astype(np.float32)
        for words in map(index.match, asked.text):
            alone = words.rarity @ words.counts
            scores = alone + np.pad(share * alone[:-1], (1, 0)) + np.pad(share * alone[1:], (0, 1))
            rows = top(scores, config.depth)
            yield rows, scores[rows]

    return _for_each_user(memories, questions, find)


def bm25_neighbours(memories: pd.DataFrame, questions: pd.DataFrame, config: SearchConfig) -> pd.DataFrame:
    return bm25(memories, questions, config, neighbours=0.5)


def rank_fusion(bm25: pd.DataFrame, dense: pd.DataFrame, config: SearchConfig) -> pd.DataFrame:
    """Reciprocal rank fusion (Cormack et al., 2009) of two searches' lists. A turn with no word of the question
    has no rank by BM25, and of two that tie, the one that `dense` prefers is first."""
    both = pd.concat([dense, bm25[bm25.score > 0]])
    both["score"] = 1 / (_FUSION_OFFSET + both["rank"].astype(float))
    fused = both.groupby(["question_id", "memory_id"], sort=False, as_index=False)["score"].sum()
    fused = fused.sort_values(["question_id", "score"], ascending=[True, False], kind="stable")
    fused["rank"] = fused.groupby("question_id").cumcount() + 1
    return MEMORY_RETRIEVALS.frame(fused[fused["rank"] <= config.depth])


def dense(
    memories: pd.DataFrame, questions: pd.DataFrame, embedder: Embedder, config: SearchConfig
) -> pd.DataFrame:
    def find(own: pd.DataFrame, asked: pd.DataFrame) -> Found:
        index = VectorIndex(embedder.embed(_raw_turns(own)))
        return (index.search(vector, config.depth) for vector in embedder.embed(asked.text.tolist()))

    return _for_each_user(memories, questions, find)


def hybrid(
    memories: pd.DataFrame, questions: pd.DataFrame, embedder: Embedder, config: SearchConfig
) -> pd.DataFrame:
    """The search that `Memory` uses, with its fixed weights. It never reads the questions' evidence."""

    def find(own: pd.DataFrame, asked: pd.DataFrame) -> Found:
        return (
            search(one, config.depth, config.shortlist)[:2] for one in indexed_questions(own, asked, embedder)
        )

    return _for_each_user(memories, questions, find)


def hybrid_fitted(
    memories: pd.DataFrame, questions: pd.DataFrame, embedder: Embedder, config: SearchConfig
) -> pd.DataFrame:
    """Each user's questions are ranked by a model that learnt from other users' evidence only."""
    from crag_assets.memory.search.fitted import cross_validate

    users = ((*both, indexed_questions(*both, embedder)) for both in by_user(memories, questions))
    found = cross_validate(users, config)
    return _for_each_user(memories, questions, lambda _, asked: islice(found, len(asked)))


def _raw_turns(memories: pd.DataFrame) -> list[str]:
    return [
        f"{one.speaker}: {one.searchable}" if one.speaker else one.searchable for one in documents(memories)
    ]


def _for_each_user(
    memories: pd.DataFrame, questions: pd.DataFrame, find: Callable[..., Found]
) -> pd.DataFrame:
    """`find` gets one user's memories and questions."""
    with matrix_threads():  # The products are so small that BLAS's own threads would only spin.
        return retrievals_frame(
            (asked.question_id.tolist(), own.memory_id.tolist(), find(own, asked))
            for own, asked in by_user(memories, questions)
        )
