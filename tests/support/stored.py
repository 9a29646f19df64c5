"""Rows as the Parquet files that a stage is given."""

import tempfile
from pathlib import Path

from crag_assets.store.parquet import write_rows

_FOLDER = tempfile.TemporaryDirectory()


def stored(table, rows):
    return write_rows(table, rows, Path(tempfile.mkdtemp(dir=_FOLDER.name)))
