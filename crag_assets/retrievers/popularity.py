"""The same list for everyone: the most liked items."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from crag_assets.dialogue.query import Query
from crag_assets.retrievers.matrix import Floats
from crag_assets.retrievers.registry import Method


class Popularity:
    def __init__(self, catalog: Mapping[str, Any]) -> None:
        self.catalog = list(catalog["item_id"])
        self._likes = np.asarray(catalog["likes"], np.float32)

    def score(self, queries: Sequence[Query]) -> Floats:
        return np.tile(self._likes + 1, (len(queries), 1))


METHOD = Method(Popularity)
