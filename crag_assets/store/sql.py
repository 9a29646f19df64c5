"""Writing statements for DuckDB, and stopping them."""

import glob
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


def quote(text: object) -> str:
    """An SQL string literal."""
    return "'" + str(text).replace("'", "''") + "'"


def read_parquet(paths: Iterable[Path]) -> str:
    """An SQL table of exactly these files, whatever characters their paths hold."""
    files = ", ".join(quote(glob.escape(str(path))) for path in paths)
    return f"read_parquet([{files}], hive_partitioning = false)"


@contextmanager
def interruptible() -> Iterator[None]:
    """Ctrl-C leaves the block as a `KeyboardInterrupt`, also when DuckDB has made another error of it."""
    try:
        yield
    except RuntimeError as error:
        if str(error) == "Query interrupted":
            raise KeyboardInterrupt from None
        raise
