"""A durable map from request keys to bytes, in one SQLite file that many processes may share.

A key is a hash of the provider's host and path (or the model file's digest), the model's name, the sampling
settings, the messages, the reply limit, and the server's number if that is not 1. API keys, prices,
concurrency and `batch` are no part of it. Two processes that send the same request at once both pay, and both
then use the reply that was stored first. docs/operations.md gives the format of the values.
"""

import hashlib
import json
import time
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from crag_assets.chunks import chunks
from crag_assets.errors import CragError
from crag_assets.store.sqlite import SqliteFile

FORMAT = 1
REPLIES = Path("replies", "replies.sqlite")
"""This file in the home holds chat replies and the embeddings from endpoints."""
VECTORS = Path("replies", "vectors.sqlite")
"""This file in the home holds the vectors of embedded models, which cost only time to compute again."""
PERSONAL = "user-"
"""This starts the keys of one user's replies. They sort after all other keys, which are hexadecimal."""
PART = "-share"
"""This ends the key of one row's part of a packed reply, so that it differs from the reply to that row alone."""

_ROWS_PER_STATEMENT = 450
_GATHER_SECONDS = 0.005
"""Replies that arrive within this time share a commit. The pause also lets other processes write to the file."""
_SCHEMA = "CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value BLOB NOT NULL)"
_PRAGMAS = "PRAGMA secure_delete = ON; PRAGMA synchronous = FULL; PRAGMA cache_size = -32000"


def cache_key(*parts: Any) -> str:
    """Hash the parts cryptographically, since the texts are untrusted and must not be able to force a collision."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def tag_of(user: str | None) -> str:
    """Return the prefix of the keys of all replies and vectors that were requested for this user.

    Forgetting a user deletes by this prefix. It therefore finds everything even after a crash, and never deletes
    the replies of an experiment.
    """
    return "" if user is None else f"{PERSONAL}{cache_key(user)[:20]}-"


class Cache:
    """The first value stored under a key is kept, so that all processes which share the file get the same reply."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.error: CragError | None = None
        """This says why the last commit failed. No more requests should be sent until one succeeds."""
        self._file = SqliteFile(path, _SCHEMA, FORMAT, _PRAGMAS)
        self._waiting: deque[tuple[str, bytes]] = deque()
        self._writer = ThreadPoolExecutor(1, "crag-cache")
        self._commit_due = False

    def get(self, keys: Iterable[str]) -> dict[str, bytes]:
        self.flush()
        found: dict[str, bytes] = {}
        if self.path.exists():
            for chunk in chunks(keys, _ROWS_PER_STATEMENT):
                marks = ",".join("?" * len(chunk))
                with self._file.open() as db:
                    found.update(db.execute(f"SELECT key, value FROM entries WHERE key IN ({marks})", chunk))
        return found

    def put(self, key: str, value: bytes) -> None:
        """Queue an entry, which another thread commits within milliseconds."""
        self._waiting.append((key, value))
        if not self._commit_due:
            self._commit_due = True
            self._writer.submit(self._commit_soon)

    def flush(self) -> None:
        """Commit all that was put. After a failure the rows are kept for the next try."""
        with self._file.lock:
            rows = [self._waiting.popleft() for _ in range(len(self._waiting))]
            try:
                if rows:
                    self.write(rows)
                self.error = None
            except BaseException as error:
                self._waiting.extendleft(reversed(rows))
                self.error = error if isinstance(error, CragError) else None
                raise

    def write(self, rows: Iterable[tuple[str, bytes]]) -> int:
        """Store all the rows or none, and say how many were new."""
        added = 0
        with self._file.writing() as db:
            for chunk in chunks(rows, _ROWS_PER_STATEMENT):
                insert = "INSERT OR IGNORE INTO entries VALUES " + ",".join(["(?,?)"] * len(chunk))
                added += db.execute(insert, list(chain.from_iterable(chunk))).rowcount
        return added

    def pages(self, size: int) -> Iterator[list[tuple[str, bytes]]]:
        """Yield all entries that belong to no user, in key order. No lock is held between pages."""
        last = ""
        while self.path.exists():
            with self._file.open() as db:
                query = "SELECT key, value FROM entries WHERE key > ? AND key < ? ORDER BY key LIMIT ?"
                page = db.execute(query, (last, PERSONAL, size)).fetchall()
            if not page:
                return
            last = page[-1][0]
            yield page

    def erase(self, keys: Iterable[str]) -> int:
        """Delete the entries for good, and say how many there were."""
        return self._erase("key = ?", zip(keys))

    def erase_prefixed(self, prefix: str) -> int:
        return self._erase("key >= ? AND key < ?", [(prefix, f"{prefix}~")])

    def close(self) -> None:
        self._writer.shutdown()
        try:
            self.flush()
        finally:
            self._file.close()

    def _erase(self, condition: str, values: Iterable[tuple[str, ...]]) -> int:
        """Delete entries and rewrite the file. It is rewritten even if none match, in case an earlier try was
        killed."""
        self.flush()
        if not self.path.exists():
            return 0
        with self._file.writing() as db:
            erased = db.executemany(f"DELETE FROM entries WHERE {condition}", values).rowcount
        self._file.vacuum()
        return erased

    def _commit_soon(self) -> None:
        time.sleep(_GATHER_SECONDS)
        self._commit_due = False
        # The error is kept in `self.error`, and the caller's own flush raises it again.
        with suppress(CragError):
            self.flush()
