"""The same list for everyone: the most liked items."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from crag_assets.dialogue.query import Query
from crag_assets.retrievers.matrix import Floats
from crag_assets.retrievers.registry import Method


class Popularity:
    is_thread_safe = True
    source_ids = ()

    def __init__(self, catalog: Mapping[str, Any]) -> None:
        self.catalog = list(catalog["item_id"])
        self._likes = np.asarray(catalog["likes"], np.float32)

    def score(self, queries: Sequence[Query]) -> Floats:
        return np.tile(self._likes + 1, (len(queries), 1))

    def score_likes(self, liked: sparse.csr_array) -> Floats:
        return np.tile(self._likes + 1, (liked.shape[0], 1))


METHOD = Method(Popularity)
