"""An experiment's tables of memories and questions, as one index and its questions for each user."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from crag_assets.llm.embedder import Embedder
from crag_assets.memory.search.encoding import encode_memories
from crag_assets.memory.search.hybrid import index_questions
from crag_assets.memory.search.index import Document, MemoryIndex
from crag_assets.memory.search.signals import IndexedQuestion
from crag_assets.store.columns import records


def by_user(memories: pd.DataFrame, questions: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Each user's memories, in order, and questions. A user who lacks either is left out."""
    codes, users = pd.factorize(memories.user_id)
    order = np.lexsort((memories.position.to_numpy(np.int64), codes))
    if (np.diff(order) < 0).any():  # otherwise gigabytes of text are sliced and never copied
        memories = memories.take(order)
    edges = np.searchsorted(codes[order], np.arange(len(users) + 1))
    spans = dict(zip(users, map(slice, edges, edges[1:]), strict=True))
    asking = questions.groupby("user_id", sort=False)
    return ((memories.iloc[spans[user]], asked) for user, asked in asking if user in spans)


def documents(memories: pd.DataFrame) -> list[Document]:
    rows = records(memories, "text", "caption", "speaker", "session_id", "created_at")
    return [
        Document(text or "", caption or "", speaker, session, time)
        for text, caption, speaker, session, time in rows
    ]


def indexed_questions(
    own: pd.DataFrame, asked: pd.DataFrame, embedder: Embedder
) -> Iterator[IndexedQuestion]:
    index, said = MemoryIndex(), documents(own)
    index.add(said, encode_memories([one.searchable for one in said], embedder, cached=True))
    # A question with no time of its own is asked when the history ends.
    end = max((one.time for one in said if one.time), default=None)
    times = [
        time or end for _, time in records(asked.reindex(columns=["text", "asked_at"]), "text", "asked_at")
    ]
    return index_questions(index, asked.text.tolist(), times, embedder, cached=True)
