"""One SQLite file that threads, processes and machines may share.

It keeps the rollback journal: write-ahead logging needs shared memory, which machines on one home lack.
"""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from crag_assets.errors import CragError

_LOCK_SECONDS = 600


def refuse_newer(path: Path | None, version: int, known: int) -> None:
    if version > known:
        raise CragError(f"{path} has format {version}, newer than {known}. Upgrade crag-assets.")


class SqliteFile:
    """Opened, and given its `schema`, when first used. With no path it lives in memory."""

    def __init__(self, path: Path | None, schema: str, version: int, pragmas: str) -> None:
        self.path, self._schema, self._version, self._pragmas = path, schema, version, pragmas
        self.lock = threading.RLock()
        self._db: sqlite3.Connection | None = None

    @contextmanager
    def open(self) -> Iterator[sqlite3.Connection]:
        with self.lock:
            try:
                self._db = self._db or self._connect()
                yield self._db
            except (OSError, sqlite3.OperationalError) as error:
                raise CragError(
                    f"Cannot use {self.path}: {error}. Free some disk space or check the folder's "
                    "permissions, then run again; what was stored is safe."
                ) from None
            except sqlite3.DatabaseError as error:
                raise CragError(
                    f"{self.path} is damaged ({error}). Restore it from a backup, or move it away."
                ) from None

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction: all of it is stored, or none."""
        with self.open() as db, db:
            db.execute("BEGIN IMMEDIATE")
            yield db

    def vacuum(self) -> None:
        """Rewrite the file, since a page split or a killed write can leave a copy of a row behind.

        This also removes the journal of a killed write.
        """
        with self.open() as db:
            db.execute("VACUUM")

    def close(self) -> None:
        with self.lock:
            if self._db:
                self._db.close()
            self._db = None

    def _connect(self) -> sqlite3.Connection:
        if self.path:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        db = sqlite3.connect(
            self.path or ":memory:", _LOCK_SECONDS, isolation_level=None, check_same_thread=False
        )
        (version,) = db.execute("PRAGMA user_version").fetchone()
        refuse_newer(self.path, version, self._version)
        db.executescript(self._pragmas)
        if not version:
            db.executescript(
                f"BEGIN IMMEDIATE; {self._schema}; PRAGMA user_version = {self._version}; COMMIT"
            )
        return db
