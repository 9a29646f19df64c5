"""Naive-RAG's retriever: the items whose descriptions lie nearest to the dialogue."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from crag_assets.retrievers.item_texts import describe
from crag_assets.retrievers.registry import Method

if TYPE_CHECKING:
    import pandas as pd

    from crag_assets.dialogue.query import Query
    from crag_assets.llm.embedder import Embedder
    from crag_assets.retrievers.matrix import Floats


class Descriptions:
    """The embedder keeps the vectors, so there is no model to store."""

    def __init__(self, items: pd.DataFrame, catalog: pd.DataFrame, embedder: Embedder) -> None:
        described = describe(items, catalog)
        self.catalog, self._embedder = [*described], embedder
        self._vectors = embedder.embed([*described.values()])

    def score(self, queries: Sequence[Query]) -> Floats:
        # The latest turn comes first, since an embedder reads only so far.
        texts = [" ".join(said.text for said in reversed(query.context)) or "." for query in queries]
        # Only positive scores are retrieved, so the cosines are shifted above zero.
        return self._embedder.embed(texts) @ self._vectors.T + 2


METHOD = Method(Descriptions, reads="text")
