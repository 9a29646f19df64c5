"""The folder that holds all that is written."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from crag_assets.errors import CragError
from crag_assets.store.atomic import write_text

FORMAT = 1
"""The version of the home's layout and of the tables in it."""


@dataclass(unsafe_hash=True)
class Home:
    root: Path

    def __post_init__(self) -> None:
        self._marker = self.root / "FORMAT"
        self.outputs = self.root / "store"
        self.experiments = self.root / "experiments"
        self.digests = self.root / "digests"
        self.locks = self.root / "locks"
        self.warehouse = self.root / "crag.duckdb"
        self.warehouse_stamp = self.root / "crag.stamp"
        self.dagster = self.root / "dagster"

    @classmethod
    def resolve(cls, path: Path | str | None = None) -> Home:
        """The given folder, else `CRAG_HOME`, else `./crag_home`. One of a newer format is refused."""
        home = cls(Path(path or os.environ.get("CRAG_HOME") or "crag_home").expanduser().resolve())
        if home.root.is_file():
            raise CragError(f"{home.root} is a file. Give --home or CRAG_HOME a folder.")
        if home.exists():
            found = home._marker.read_text(encoding="utf-8").strip()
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

    def shown_in_dagster(self, experiment: str) -> Path:
        """Exists while the experiment's last run in the home's Dagster instance is one that published."""
        return self.dagster / f"published.{experiment}"
