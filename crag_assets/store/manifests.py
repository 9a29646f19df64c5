"""Keeping a stage's output, and finding it again by its key.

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
    """The manifest of a stored output."""

    table: str
    key: str
    folder: str
    """Relative to the store, so that a home can be moved."""
    digest: str
    """The digest of the content.

    Later stages key on it, so they are reused if a recomputation gives the same result.
    """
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
        """The output's folder, or one folder for each month if it was joined from months."""
        return set(map(folder_of, self.files[self.table]))

    def paths(self, home: Home, table: str | None = None) -> list[Path]:
        return [home.outputs / name for name in self.files.get(table or self.table, [])]

    def is_whole(self, home: Home) -> bool:
        return all(path.exists() for table in self.files for path in self.paths(home, table))


def folder_of(file: str) -> str:
    """The folder of the output that a file belongs to. Both are relative to the store."""
    return "/".join(file.split("/")[:2])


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
    """Merge mappings. Numbers add up, an unknown one makes the sum unknown, and of other values the last stays."""
    sums: dict[str, Any] = {}
    for name, value in (pair for each in counts for pair in each.items()):
        earlier = sums.get(name, 0)
        sums[name] = None if earlier is None else earlier + value if isinstance(value, int | float) else value
    return sums


def read_manifest(path: Path) -> Stored:
    return Stored(**json.loads(path.read_bytes()))


def all_manifests(home: Home) -> dict[Path, Stored]:
    return {path: read_manifest(path) for path in sorted(home.outputs.glob("*/*.json"))}


def find_output(home: Home, table: str, key: str) -> Stored | None:
    try:
        stored = read_manifest(home.outputs / table / f"{key}.json")
    except FileNotFoundError:
        return None
    return stored if stored.is_whole(home) else None


@contextmanager
def draft_output(home: Home, table: str, key: str) -> Iterator[Path]:
    """A new folder to write in, removed if the block fails."""
    folder = home.outputs / table / f"{key}-{uuid.uuid4().hex[:8]}"
    folder.mkdir(parents=True)
    try:
        yield folder
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def keep_output(home: Home, stored: Stored) -> None:
    for path in filter(Path.is_file, (home.outputs / stored.folder).rglob("*")):
        flush(path)
    write_text(home.outputs / stored.table / f"{stored.key}.json", json.dumps(asdict(stored)))
