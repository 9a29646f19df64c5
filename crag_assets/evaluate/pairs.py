"""(turn, item) pairs as single integers, so that millions of them are matched without a Python loop."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crag_assets.store.schema import TEXT, TEXTS

_ENDINGS = 1 << 20


def arrow(values: Any, kind: pa.DataType = TEXT) -> pa.Array:
    """From a column of pandas or of Arrow."""
    if not isinstance(values, pa.Array | pa.ChunkedArray):
        values = pa.array(values, kind, from_pandas=True)
    return _whole(values.cast(kind))


def _whole(values: Any) -> Any:
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values


def index_in(values: Any, known: Any) -> NDArray[np.int64]:
    """Each value's place among `known`, or -1. Of a dictionary-encoded column, each value is looked up once."""
    if isinstance(values := _whole(values), pa.DictionaryArray):
        places = pc.index_in(values.dictionary, arrow(known)).take(values.indices)
    else:
        places = pc.index_in(arrow(values), arrow(known))
    return places.fill_null(-1).to_numpy().astype(np.int64)


class Places:
    """As `index_in`, for batch after batch of dictionary-encoded values among the same `known` ones."""

    def __init__(self, known: pa.ChunkedArray) -> None:
        self._place_of = dict(zip(known.to_pylist(), range(len(known)), strict=True))

    def __call__(self, values: pa.Array | pa.ChunkedArray) -> NDArray[np.int64]:
        values = _whole(values)
        places = [self._place_of.get(value, -1) for value in values.dictionary.to_pylist()]
        return np.array(places, np.int64)[values.indices.to_numpy()]


def flatten(lists: Any) -> tuple[NDArray[np.int64], pa.Array]:
    """For a column of lists: the row of each element, and the elements."""
    array = arrow(lists, TEXTS)
    return array.value_parent_indices().to_numpy().astype(np.int64), array.flatten()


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
        """Most codes are ruled out by their last bits, which is quicker than looking them up."""
        endings = np.zeros(_ENDINGS, bool)
        endings[others & (_ENDINGS - 1)] = True
        found = endings.take(codes & (_ENDINGS - 1))
        found[found] = pc.is_in(codes[found], pa.array(others[others >= 0]))
        return found
