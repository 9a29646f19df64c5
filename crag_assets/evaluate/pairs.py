"""Codes pairs of a turn and an item as integers, so that millions are matched without a Python loop."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crag_assets.store.columns import arrow, index_in

_ENDINGS = 1 << 20


def first_occurrences(codes: NDArray[np.int64]) -> NDArray[np.bool_]:
    # Few lists repeat anything, and a sort of values is several times as fast as one of places.
    if np.diff(np.sort(codes)).all():
        return np.ones(len(codes), bool)
    first = np.zeros(len(codes), bool)
    first[np.unique(codes, return_index=True)[1]] = True
    return first


class Pairs:
    """A pair with an unknown turn or key has the code -1, and matches nothing."""

    def __init__(self, keys: Any) -> None:
        self.keys = arrow(keys)

    def at(self, turns: NDArray[np.int64], keys: Any) -> NDArray[np.int64]:
        places = index_in(keys, self.keys)
        return np.where((turns < 0) | (places < 0), -1, turns * len(self.keys) + places)

    @staticmethod
    def among(codes: NDArray[np.int64], others: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Tell which codes are among the others.

        Most are ruled out by their last bits, which is quicker than a lookup.
        """
        endings = np.zeros(_ENDINGS, bool)
        endings[others & (_ENDINGS - 1)] = True
        found = endings.take(codes & (_ENDINGS - 1))
        found[found] = pc.is_in(codes[found], pa.array(others[others >= 0]))
        return found
