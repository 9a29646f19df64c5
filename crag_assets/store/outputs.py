"""The content-addressed store.

An output is a folder that never changes, and a manifest, named after the stage's key, that points to it.
The manifest is renamed into place last, so a reader sees a whole output or none.
"""

import json
import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from crag_assets.store.atomic import flush, write_text
from crag_assets.store.digest import value_digest
from crag_assets.store.home import Home


@dataclass(frozen=True)
class Stored:
    """A manifest."""

    table: str
    key: str
    folder: str
    """Relative to the store, so that a home can be moved."""
    digest: str
    """Of the content. Later stages key on it, so a recomputation with the same result stops here."""
    rows: int
    files: dict[str, list[str]]
    """The Parquet files of its own table and of each side table, relative to the store."""
    run_id: str
    seconds: float
    incomplete: bool = False
    """Some requests failed in a way worth retrying; the next run does."""
    notes: dict[str, Any] = field(default_factory=dict)
    usage: dict[str, Any] = field(default_factory=dict)

    @property
    def folders(self) -> set[str]:
        """Its own, or one for each month if it was joined from months."""
        return {"/".join(name.split("/")[:2]) for name in self.files[self.table]}


def joined(months: Sequence[Stored]) -> Stored:
    """The months' outputs as one, which has no manifest and no files of its own."""
    tables = dict.fromkeys(table for each in months for table in each.files)
    return replace(
        months[-1],
        digest=value_digest([each.digest for each in months]),
        rows=sum(each.rows for each in months),
        files={table: [name for each in months for name in each.files.get(table, ())] for table in tables},
        seconds=sum(each.seconds for each in months),
        incomplete=any(each.incomplete for each in months),
        notes=totals(each.notes for each in months),
        usage=totals(each.usage for each in months),
    )


def totals(counts: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Numbers add up, and an unknown one makes the sum unknown. Of other values the last stays."""
    sums: dict[str, Any] = {}
    for name, value in (pair for each in counts for pair in each.items()):
        earlier = sums.get(name, 0)
        sums[name] = None if earlier is None else earlier + value if isinstance(value, int | float) else value
    return sums


class OutputStore:
    def __init__(self, home: Home) -> None:
        self.root = home.outputs

    def get(self, table: str, key: str) -> Stored | None:
        try:
            stored = Stored(**json.loads(self.manifest(table, key).read_text()))
        except FileNotFoundError:
            return None
        return stored if self.holds(stored) else None

    def holds(self, stored: Stored) -> bool:
        return all(path.exists() for table in stored.files for path in self.paths(stored, table))

    def paths(self, stored: Stored, table: str | None = None) -> list[Path]:
        return [self.root / name for name in stored.files.get(table or stored.table, [])]

    def manifest(self, table: str, key: str) -> Path:
        return self.root / table / f"{key}.json"

    @contextmanager
    def draft(self, table: str, key: str) -> Iterator[Path]:
        """A new folder to write in, removed if the block fails."""
        folder = self.root / table / f"{key}-{uuid.uuid4().hex[:8]}"
        folder.mkdir(parents=True)
        try:
            yield folder
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise

    def publish(self, stored: Stored) -> None:
        for path in (self.root / stored.folder).rglob("*"):
            if path.is_file():
                flush(path)
        write_text(self.manifest(stored.table, stored.key), json.dumps(asdict(stored)))
