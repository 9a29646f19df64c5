"""How a table is declared."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pyarrow as pa

if TYPE_CHECKING:
    import pandas as pd

TEXT = pa.string()
TEXTS = pa.list_(TEXT)
INT = pa.int32()
ENCODED_TEXT = pa.dictionary(INT, TEXT)
LONG = pa.int64()
FLOAT = pa.float64()
BOOL = pa.bool_()
TIME = pa.timestamp("us", tz="UTC")


@dataclass(frozen=True)
class Column:
    name: str
    type: pa.DataType
    description: str


@dataclass(frozen=True)
class Table:
    name: str
    description: str
    key: tuple[str, ...]
    """The columns that are unique within one stage's output."""
    columns: tuple[Column, ...]
    labels: tuple[str, ...] = ()
    """Columns of `variants` that the warehouse repeats on each row of this table."""

    @cached_property
    def schema(self) -> pa.Schema:
        return pa.schema([(column.name, column.type) for column in self.columns])

    @cached_property
    def compact(self) -> Table:
        """The same table, with dictionary-encoded text in its lists of records, where rows repeat one another."""
        return replace(self, columns=tuple(replace(each, type=_compact(each.type)) for each in self.columns))

    def conform(self, rows: pd.DataFrame | pa.Table | pa.RecordBatch, encoded: bool = False) -> pa.Table:
        """Give `rows` this table's column order and types. A column that they lack becomes null.

        With `encoded`, dictionary-encoded text stays so.
        """
        given = list(rows.column_names if isinstance(rows, pa.Table | pa.RecordBatch) else rows.columns)
        if unknown := set(given) - set(self.schema.names):
            raise ValueError(f"{self.name} has no column {sorted(unknown)}")
        arrays = [
            _typed(rows[field.name], field.type, encoded)
            if field.name in given and len(rows)
            else pa.nulls(len(rows), field.type)
            for field in self.schema
        ]
        return pa.Table.from_arrays(arrays, self.schema.names)

    def frame(self, rows: Iterable[Mapping[str, Any]] | pd.DataFrame | pa.Table = ()) -> pd.DataFrame:
        """The DataFrame that a later stage would read back, from dicts or from some of the columns."""
        if not hasattr(rows, "columns"):
            return to_frame(pa.Table.from_pylist(list(rows), schema=self.schema))
        return to_frame(self.conform(rows))


def to_frame(rows: pa.Table) -> pd.DataFrame:
    """Convert to pandas. Integers and booleans become nullable, so that a missing year does not make floats of the
    rest.

    Lists of records stay in Arrow, since as Python objects they would take ten times the memory.
    """
    import pandas as pd

    kinds = {INT: pd.Int32Dtype(), LONG: pd.Int64Dtype(), BOOL: pd.BooleanDtype()}
    kinds |= {kind: pd.ArrowDtype(kind) for kind in rows.schema.types if _holds_records(kind)}
    return rows.to_pandas(types_mapper=kinds.get)


def _holds_records(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) and pa.types.is_struct(kind.value_type))


def _compact(kind: pa.DataType) -> pa.DataType:
    if not _holds_records(kind):
        return kind
    return pa.list_(
        pa.struct([each.with_type(ENCODED_TEXT) if each.type == TEXT else each for each in kind.value_type])
    )


def _typed(values: Any, kind: pa.DataType, encoded: bool) -> pa.Array | pa.ChunkedArray:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        stays = values.type == kind or (encoded and kind == TEXT and values.type == ENCODED_TEXT)
        return values if stays else values.cast(kind)
    if values.isna().all():
        return pa.nulls(len(values), kind)
    return pa.array(values, type=kind, from_pandas=True).cast(kind)
