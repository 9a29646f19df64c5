"""Every table. Each is declared beside the step or the retriever that fills it, or else in `store/tables/`."""

from __future__ import annotations

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from crag_assets.store.sql import PACKAGE

if TYPE_CHECKING:
    from crag_assets.store.schema import Table

_DECLARED_IN = (
    "store/tables/*.py",
    "crag/*.py",
    "meminsight/*.py",
    "retrievers/*.py",
    "retrievers/*/model.py",
)


def declaring_files() -> list[Path]:
    return [path for pattern in _DECLARED_IN for path in PACKAGE.glob(pattern) if path.stem != "__init__"]


def all_tables() -> dict[str, Table]:
    from crag_assets.store.schema import Table

    names = (".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts) for path in declaring_files())
    values = (value for name in names for value in vars(import_module(name)).values())
    return dict(sorted({value.name: value for value in values if isinstance(value, Table)}.items()))
