"""DuckDB for sorts and joins that may not fit in memory."""

from __future__ import annotations

import glob
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crag_assets.errors import CragError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

BATCH_ROWS = 65_536
_MEMORY = "1GB"
_THREADS = 4
"""Each thread needs a share of that memory, so a large machine must not start one per core."""
_PREFIX = "crag-sort-"
_REMOVE_AT_END = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1], ignore_errors=True)"


@contextmanager
def scratch_database(files: list[Path]) -> Iterator[DuckDBPyConnection]:
    """Open a database whose variable `files` lists these paths. What exceeds its memory spills to `TMPDIR`."""
    import duckdb

    with _spill_folder() as folder:
        settings: dict[str, Any] = {"memory_limit": _MEMORY, "temp_directory": folder, "threads": _THREADS}
        with duckdb.connect(config=settings) as database:
            database.execute("SET enable_progress_bar = false")
            database.execute("SET VARIABLE files = ?", [[glob.escape(str(path)) for path in files]])
            try:
                yield database
            except PermissionError:  # which names its own file
                raise
            except (duckdb.IOException, duckdb.OutOfMemoryException, OSError) as error:
                raise CragError(
                    f"Sorting on disk failed: {str(error).splitlines()[0]} If {folder} ran out of "
                    "space, point TMPDIR at a larger disk."
                ) from None


@contextmanager
def _spill_folder() -> Iterator[str]:
    """Make a temporary folder. It will hold users' text, so another process removes it even if this one is killed."""
    from filelock import FileLock

    from crag_assets.store.locks import is_held

    # A sort may have ended with its watcher, as in a power cut. A live one holds its lock.
    for spill in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/spill"):
        with suppress(OSError):
            if not is_held(spill.with_name("lock")):
                shutil.rmtree(spill.parent)
    with tempfile.TemporaryDirectory(prefix=_PREFIX) as folder, FileLock(Path(folder, "lock")):
        watch = [sys.executable, "-I", "-S", "-c", _REMOVE_AT_END, folder]
        with subprocess.Popen(watch, stdin=subprocess.PIPE, start_new_session=True) as watcher:
            try:
                yield str(Path(folder, "spill"))
            finally:
                watcher.kill()
