"""Every user's memories in one SQLite file, which threads and processes may share."""

import json
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec

from crag_assets.memory.records import Record
from crag_assets.store.sqlite import SqliteFile

FORMAT = 2
_SCHEMA = """
CREATE TABLE IF NOT EXISTS memories (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    user BLOB NOT NULL,
    record TEXT NOT NULL,
    reply_key TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS memories_by_user ON memories (user, number);
CREATE TABLE IF NOT EXISTS models (number INTEGER PRIMARY KEY, identity TEXT NOT NULL UNIQUE, config TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS encodings (
    memory INTEGER NOT NULL REFERENCES memories ON DELETE CASCADE,
    model INTEGER NOT NULL REFERENCES models,
    vector BLOB NOT NULL,
    token_ids BLOB NOT NULL,
    token_signs BLOB NOT NULL,
    PRIMARY KEY (memory, model)
);
CREATE TABLE IF NOT EXISTS erasures AS SELECT 0 AS count;
CREATE TABLE IF NOT EXISTS versions (
    id TEXT NOT NULL,
    number INTEGER NOT NULL,
    record TEXT NOT NULL,
    reply_key TEXT NOT NULL,
    PRIMARY KEY (id, number)
)
"""
"""Format 1 lacks `versions`, which holds what an update replaced. It gains it with its next write."""
_COUNT_ERASURE = "UPDATE erasures SET count = count + 1"
_read_record = msgspec.json.Decoder(Record).decode

Blobs = tuple[bytes, bytes, bytes]


class MemoryRow(NamedTuple):
    number: int
    """Rises with each memory added or updated, and is never used again."""
    record: Record
    reply_key: str
    """The tag of its user's entries in the reply cache. In an older row, the key of its annotation, if any."""


class Database:
    """Rows are added and erased, never changed. Reading makes no file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = SqliteFile(path, _SCHEMA, FORMAT, "PRAGMA secure_delete = ON; PRAGMA foreign_keys = ON")
        self.erasures()  # a file that cannot be used is refused at once

    def add(self, user: str, records: Sequence[Record], tag: str) -> None:
        with self._writing() as db:
            _insert(db, _key(user), records, tag)

    def replace(self, number: int, record: Record, tag: str) -> bool:
        """Put a new version in a row's place, unless the row has been updated or erased since it was read."""
        with self._writing() as db:
            for (user,) in db.execute("SELECT user FROM memories WHERE number = ?", [number]).fetchall():
                db.execute(
                    "INSERT INTO versions SELECT id, number, record, reply_key FROM memories WHERE number = ?",
                    [number],
                )
                db.execute("DELETE FROM memories WHERE number = ?", [number])
                db.execute(_COUNT_ERASURE)
                _insert(db, user, [record], tag)
                return True
        return False

    def of_user(self, user: str, after: int = 0) -> list[MemoryRow]:
        """In the order added, where an updated memory keeps the place of its first version."""
        rows = self._rows("memories", "user = ? AND number > ?", _key(user), after)
        if first := {one.record.id: one.number for one in reversed(self.earlier_versions(rows))}:
            rows.sort(key=lambda one: first.get(one.record.id, one.number))
        return rows

    def with_id(self, memory_id: str) -> list[MemoryRow]:
        return self._rows("memories", "id = ?", memory_id)

    def earlier_versions(self, rows: Sequence[MemoryRow]) -> list[MemoryRow]:
        """Oldest first."""
        if not (updated := {one.record.id: one.number for one in rows if one.record.updated}):
            return []
        found = self._rows("versions", "id IN (SELECT value FROM json_each(?))", json.dumps([*updated]))
        return [one for one in found if one.number < updated[one.record.id]]

    def user_of(self, memory_id: str) -> str | None:
        rows = self._read("SELECT user FROM memories WHERE id = ?", memory_id)
        return rows[0][0].decode(errors="surrogatepass") if rows else None

    def count(self, user: str, up_to: int) -> int:
        rows = self._read("SELECT count(*) FROM memories WHERE user = ? AND number <= ?", _key(user), up_to)
        return rows[0][0] if rows else 0

    def erasures(self) -> int:
        """How often anything was erased or updated. While it stands still, what was read before still holds."""
        rows = self._read("SELECT count FROM erasures")
        return rows[0][0] if rows else 0

    def erase(self, ids: Sequence[str]) -> None:
        """The file is rewritten even with nothing to erase, to clear what a killed process left in it."""
        if not self.path.exists():
            return
        with self._writing() as db:
            db.executemany("DELETE FROM memories WHERE id = ?", zip(ids))
            db.executemany("DELETE FROM versions WHERE id = ?", zip(ids))
            db.execute(_COUNT_ERASURE)
        self._file.vacuum()

    def model(self, identity: str, config: str) -> int:
        """The embedding model's number."""
        while not (rows := self._read("SELECT number FROM models WHERE identity = ?", identity)):
            with self._writing() as db:
                db.execute(
                    "INSERT OR IGNORE INTO models (identity, config) VALUES (?, ?)", (identity, config)
                )
        return rows[0][0]

    def model_configs(self) -> list[str]:
        return [config for (config,) in self._read("SELECT config FROM models")]

    def encodings(self, model: int, numbers: Sequence[int]) -> dict[int, Blobs]:
        query = (
            "SELECT memory, vector, token_ids, token_signs FROM encodings "
            "WHERE model = ? AND memory IN (SELECT value FROM json_each(?))"
        )
        return {row[0]: row[1:] for row in self._read(query, model, json.dumps([*numbers]))}

    def add_encodings(self, model: int, encodings: Mapping[int, Blobs]) -> list[int]:
        """Say which of the memories were erased while they were being encoded."""
        insert = "INSERT OR REPLACE INTO encodings SELECT number, ?, ?, ?, ? FROM memories WHERE number = ?"
        with self._writing() as db:
            return [
                number
                for number, blobs in encodings.items()
                if not db.execute(insert, (model, *blobs, number)).rowcount
            ]

    def close(self) -> None:
        self._file.close()

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        """An older file is upgraded here and not when it is opened, so that a read-only one can be read."""
        with self._file.writing() as db:
            if db.execute("PRAGMA user_version").fetchone()[0] < FORMAT:
                for statement in *_SCHEMA.split(";"), f"PRAGMA user_version = {FORMAT}":
                    db.execute(statement)
            yield db

    def _rows(self, table: str, condition: str, *values: object) -> list[MemoryRow]:
        rows = self._read(
            f"SELECT number, record, reply_key FROM {table} WHERE {condition} ORDER BY number", *values
        )
        return [MemoryRow(number, _read_record(record), key) for number, record, key in rows]

    def _read(self, query: str, *values: object) -> list[tuple]:
        if not self.path.exists():
            return []
        with self._file.open() as db:
            return db.execute(query, values).fetchall()


def _insert(db: sqlite3.Connection, user: bytes, records: Sequence[Record], tag: str) -> None:
    db.executemany(
        "INSERT INTO memories (id, user, record, reply_key) VALUES (?, ?, ?, ?)",
        ((record.id, user, msgspec.json.encode(record).decode(), tag) for record in records),
    )


def _key(user: str) -> bytes:
    return user.encode(errors="surrogatepass")
