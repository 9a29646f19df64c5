"""The folder that holds all that is written."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from crag_assets.errors import CragError
from crag_assets.store.atomic import write_text

FORMAT = 1
"""The version of the home's layout and of the tables in it."""


@dataclass(frozen=True)
class Home:
    root: Path

    @classmethod
    def resolve(cls, path: Path | str | None = None) -> Home:
        """The given folder, else `CRAG_HOME`, else `./crag_home`. One of a newer format is refused."""
        home = cls(Path(path or os.environ.get("CRAG_HOME") or "crag_home").expanduser().resolve())
        if home.root.is_file():
            raise CragError(f"{home.root} is a file. Give --home or CRAG_HOME a folder.")
        if home.exists():
            found = home._marker.read_text().strip()
            if not found.isdecimal() or int(found) > FORMAT:
                raise CragError(
                    f"{home.root} holds a store of format {found[:20]}, and this release reads up to {FORMAT}. "
                    "Nothing was changed. Upgrade crag-assets, or choose another --home."
                )
        return home

    def exists(self) -> bool:
        return self._marker.exists()

    @property
    def is_read_only(self) -> bool:
        places = (self.root, self.locks, self.locks / "warehouse.lock")
        return any(path.exists() and not os.access(path, os.W_OK) for path in places)

    def create(self) -> Home:
        if not self.exists():
            write_text(self._marker, f"{FORMAT}\n")
        return self

    @property
    def _marker(self) -> Path:
        return self.root / "FORMAT"

    @property
    def outputs(self) -> Path:
        return self.root / "store"

    @property
    def experiments(self) -> Path:
        return self.root / "experiments"

    @property
    def digests(self) -> Path:
        return self.root / "digests"

    @property
    def locks(self) -> Path:
        return self.root / "locks"

    @property
    def warehouse(self) -> Path:
        return self.root / "crag.duckdb"

    @property
    def dagster(self) -> Path:
        return self.root / "dagster"

    def shown_in_dagster(self, experiment: str) -> Path:
        """Exists while the experiment's last run in the home's Dagster instance is one that published."""
        return self.dagster / f"published.{experiment}"
