"""The DuckDB file through which SQL sees every published table."""

from pathlib import Path

from crag_assets.store.package import PACKAGE

_DECLARED_IN = (
    "store/tables/*.py",
    "warehouse/tables.py",
    "linking/linker.py",
    "crag/*.py",
    "meminsight/*.py",
    "retrievers/*.py",
    "retrievers/*/model.py",
)


def declaring_files() -> list[Path]:
    """A table is declared beside the step or the retriever that fills it, or else in `store/tables/`."""
    return [path for pattern in _DECLARED_IN for path in PACKAGE.glob(pattern) if path.stem != "__init__"]
