"""Opening the DuckDB file that covers every experiment of a home."""

from __future__ import annotations

import logging
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from crag_assets.store.atomic import holds, write_text
from crag_assets.store.digest import value_digest
from crag_assets.store.home import Home
from crag_assets.store.package import shipped
from crag_assets.store.sql import quote
from crag_assets.warehouse import declaring_files

if TYPE_CHECKING:
    import duckdb

log = logging.getLogger(__name__)


def connect(home: Home) -> duckdb.DuckDBPyConnection:
    """A read-only connection to an up-to-date warehouse. It blocks no run, and no run blocks it."""
    if _is_current(home) if home.is_read_only else refresh(home):
        return _attached(home.warehouse)
    from crag_assets.warehouse.build import build

    # The connection keeps the file open, and so outlasts the folder.
    with tempfile.TemporaryDirectory(prefix="crag-", ignore_cleanup_errors=True) as folder:
        build(home, path := Path(folder, home.warehouse.name))
        return _attached(path)


def _attached(path: Path) -> duckdb.DuckDBPyConnection:
    import duckdb

    # Attached to a private database: DuckDB would otherwise hand back a file that a run has since replaced.
    connection = duckdb.connect()
    connection.execute(f"ATTACH {quote(path)} AS crag (READ_ONLY); USE crag; SET TimeZone = 'UTC'")
    return connection


def refresh(home: Home) -> bool:
    """Rebuild the warehouse if an experiment has changed, the home has moved or the package was upgraded.

    False if it stays out of date, as on Windows while a notebook has it open.
    """
    if _is_current(home):
        return True
    from crag_assets.store.locks import lock
    from crag_assets.warehouse.build import build

    with lock(home.create(), "warehouse"):
        if not _is_current(home):
            stamp = _stamp(home)
            try:
                build(home, home.warehouse)
            except PermissionError as error:
                log.warning("%s is out of date: %s, and run `crag sql`.", home.warehouse, error.strerror)
                return False
            write_text(home.warehouse_stamp, stamp)
    return True


def _is_current(home: Home) -> bool:
    return home.warehouse.exists() and holds(home.warehouse_stamp, _stamp(home))


def _stamp(home: Home) -> str:
    sources = [
        *home.experiments.glob("*/published.json"),
        *shipped("sql").glob("views/*.sql"),
        *declaring_files(),
    ]
    return value_digest([str(home.root), *sorted((str(path), path.stat().st_mtime_ns) for path in sources)])
