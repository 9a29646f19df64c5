"""A table's columns as Python values or Arrow arrays, and their values' places in other columns."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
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


def among(values: pd.Series, known: pd.Series) -> pd.Series:
    """As `values.isin(known)`, which on text takes several microseconds for each known value."""
    return values.astype(object).isin(known.to_numpy(object))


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
