"""What a stage's function may return."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, runtime_checkable

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from crag_assets.store.schema import Table

NOTICE = "notice"
"""A note of this name is shown with the experiment's results."""
UNNEEDED = "unneeded"
"""A note of this name marks a stage that the data turned out not to call for. It has no rows, and is not published."""
MONTHS = "months"
"""A note of this name holds a digest for each month's file, of what a later stage may read of it."""

Rows: TypeAlias = "pd.DataFrame | pa.Table | Iterable[pd.DataFrame | pa.Table | pa.RecordBatch]"


@dataclass(frozen=True)
class Output:
    """Rows, with more to say than a bare DataFrame can."""

    rows: Rows
    notes: Mapping[str, Any] = field(default_factory=dict)
    """Counts and choices for the asset's metadata. Read after `rows` is spent, so a stream may fill it in."""
    side_tables: Mapping[Table, pd.DataFrame | pa.Table] = field(default_factory=dict)
    partition_by: str | None = None
    """A text column whose values each get a Parquet file of their own. The table need not keep it."""


@runtime_checkable
class Fitted(Protocol):
    """An object that is built once and stored. Its stage's `load` reads it back from the folder."""

    def save(self, folder: Path) -> Output:
        """Write its own files (never pickles) into the folder, and give the rows of its table."""
