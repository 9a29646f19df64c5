"""A table's columns as Python values or Arrow arrays, and their values' places in other columns."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crag_assets.store.schema import TEXT, TEXTS

if TYPE_CHECKING:
    import pandas as pd


def column(rows: pd.DataFrame, name: str) -> list[Any]:
    """A column as plain Python values, with None for what is missing."""
    return pa.array(rows[name], from_pandas=True).to_pylist()


def records(rows: pd.DataFrame, *names: str) -> Iterator[tuple[Any, ...]]:
    return zip(*(column(rows, name) for name in names), strict=True)


def grouped(rows: pd.DataFrame, by: str, name: str) -> defaultdict[str, list[Any]]:
    """One column's values, in order, for each value of another."""
    groups = defaultdict(list)
    for key, value in records(rows, by, name):
        groups[key].append(value)
    return groups


def among(values: pd.Series, known: Collection[str | None]) -> NDArray[np.bool_]:
    """Tell which texts are known. `Series.isin` does the same, but takes microseconds for each known text."""
    return pc.is_in(arrow(values), arrow(known)).to_numpy(zero_copy_only=False)


def arrow(values: Any, kind: pa.DataType = TEXT) -> pa.Array:
    """Convert a column of pandas or of Arrow to one Arrow array."""
    if not isinstance(values, pa.Array | pa.ChunkedArray):
        values = pa.array(values, kind, from_pandas=True)
    return _whole(values.cast(kind))


def _whole(values: Any) -> Any:
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values


def index_in(values: Any, known: Any) -> NDArray[np.int64]:
    """Each value's place among `known`, or -1. Of a dictionary-encoded column, each value is looked up once."""
    if isinstance(values := _whole(values), pa.DictionaryArray):
        return _decoded(values, index_in(values.dictionary, known))
    return pc.index_in(arrow(values), arrow(known)).fill_null(-1).to_numpy().astype(np.int64)


def _decoded(values: pa.DictionaryArray, places: NDArray[np.int64]) -> NDArray[np.int64]:
    """Give the place of each value, from the `places` of its dictionary's entries."""
    return np.append(places, -1).take(values.indices.fill_null(-1).to_numpy())


class Places:
    """Does what `index_in` does, for many batches of dictionary-encoded values among the same distinct `known` ones.

    A batch usually holds the next values of `known` in order, and then nothing needs looking up.
    """

    def __init__(self, known: pa.ChunkedArray) -> None:
        self._known, self._end = arrow(known), 0

    @cached_property
    def _place_of(self) -> dict[str, int]:
        return dict(zip(self._known.to_pylist(), count()))

    def __call__(self, values: pa.Array | pa.ChunkedArray) -> NDArray[np.int64]:
        values = _whole(values)
        places = self._end + np.arange(len(values.dictionary))
        if not self._known.slice(self._end, len(places)).equals(values.dictionary):
            places[:] = [self._place_of.get(value, -1) for value in values.dictionary.to_pylist()]
        self._end = places.max(initial=-1) + 1
        return _decoded(values, places)


def flatten(lists: Any) -> tuple[NDArray[np.int64], pa.Array]:
    """Give the row of each element in a column of lists, and the elements themselves."""
    array = arrow(lists, TEXTS)
    return array.value_parent_indices().to_numpy().astype(np.int64), array.flatten()
