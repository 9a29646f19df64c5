"""Items, as people see them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from crag_assets.sources.titles import with_year
from crag_assets.store.parquet import read_rows


@dataclass(frozen=True)
class Item:
    item_id: str
    title: str
    year: int | None
    genres: list[str]

    @property
    def label(self) -> str:
        """Title and year, on one line."""
        return _label(self.title, self.year)


def fields_of(item: Item) -> dict[str, Any]:
    """Its fields for an answer. The genres are copied, since all requests share the item."""
    return {**vars(item), "genres": [*item.genres]}


class Items:
    """A stored `items` table. Only the rows that are asked for become Python objects."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._rows = read_rows(paths, ["item_id", "title", "year", "genres", "people", "description"])
        self._row_of = {item_id: row for row, item_id in enumerate(self._rows["item_id"].to_pylist())}
        self._item = lru_cache(1 << 14)(self._read)

    def __contains__(self, item_id: object) -> bool:
        return item_id in self._row_of

    def __getitem__(self, item_id: str) -> Item:
        return self._item(item_id)

    def _read(self, item_id: str) -> Item:
        row = self._row_of[item_id]
        title, year, genres = (self._rows[name][row].as_py() for name in ("title", "year", "genres"))
        return Item(item_id, title, year, genres or [])

    def labels(self, item_ids: Sequence[str]) -> list[str]:
        return list(map(_label, self.column("title", item_ids), self.column("year", item_ids)))

    def column(self, name: str, item_ids: Sequence[str]) -> list[Any]:
        # Arrow imports pandas to convert a list or a NumPy array, but not to wrap a buffer.
        rows = np.array([self._row_of[item_id] for item_id in item_ids], np.int64)
        return (
            self._rows[name]
            .take(pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(rows)]))
            .to_pylist()
        )


@lru_cache(1 << 14)
def _label(title: str, year: int | None) -> str:
    return with_year(" ".join(title.split()), year)
