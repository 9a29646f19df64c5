"""Every user's memories in one SQLite file, which threads and processes may share."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from crag_assets.memory.records import Record
from crag_assets.store.sqlite import SqliteFile

FORMAT = 1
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
CREATE TABLE IF NOT EXISTS erasures AS SELECT 0 AS count
"""
_read_record = msgspec.json.Decoder(Record).decode

Blobs = tuple[bytes, bytes, bytes]


class MemoryRow(NamedTuple):
    number: int
    """Rises with each memory added, and is never used again."""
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
        rows = [(record.id, _key(user), msgspec.json.encode(record).decode(), tag) for record in records]
        with self._file.writing() as db:
            db.executemany("INSERT INTO memories (id, user, record, reply_key) VALUES (?, ?, ?, ?)", rows)

    def of_user(self, user: str, after: int = 0) -> list[MemoryRow]:
        return self._memories("user = ? AND number > ?", _key(user), after)

    def with_id(self, memory_id: str) -> list[MemoryRow]:
        return self._memories("id = ?", memory_id)

    def user_of(self, memory_id: str) -> str | None:
        rows = self._read("SELECT user FROM memories WHERE id = ?", memory_id)
        return rows[0][0].decode(errors="surrogatepass") if rows else None

    def count(self, user: str, up_to: int) -> int:
        rows = self._read("SELECT count(*) FROM memories WHERE user = ? AND number <= ?", _key(user), up_to)
        return rows[0][0] if rows else 0

    def erasures(self) -> int:
        """How often anything was erased. While it stands still, what was read before still holds."""
        rows = self._read("SELECT count FROM erasures")
        return rows[0][0] if rows else 0

    def erase(self, numbers: Sequence[int]) -> None:
        """The file is rewritten even with nothing to erase, to clear what a killed process left in it."""
        if not self.path.exists():
            return
        with self._file.writing() as db:
            db.executemany("DELETE FROM memories WHERE number = ?", zip(numbers))
            db.execute("UPDATE erasures SET count = count + 1")
        self._file.vacuum()

    def model(self, identity: str, config: str) -> int:
        """The embedding model's number."""
        while not (rows := self._read("SELECT number FROM models WHERE identity = ?", identity)):
            with self._file.writing() as db:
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
        return {row[0]: row[1:] for row in self._read(query, model, str(list(numbers)))}

    def add_encodings(self, model: int, encodings: Mapping[int, Blobs]) -> list[int]:
        """Say which of the memories were erased while they were being encoded."""
        insert = "INSERT OR REPLACE INTO encodings SELECT number, ?, ?, ?, ? FROM memories WHERE number = ?"
        with self._file.writing() as db:
            return [
                number
                for number, blobs in encodings.items()
                if not db.execute(insert, (model, *blobs, number)).rowcount
            ]

    def close(self) -> None:
        self._file.close()

    def _memories(self, condition: str, *values: object) -> list[MemoryRow]:
        rows = self._read(
            f"SELECT number, record, reply_key FROM memories WHERE {condition} ORDER BY number", *values
        )
        return [MemoryRow(number, _read_record(record), key) for number, record, key in rows]

    def _read(self, query: str, *values: object) -> list[tuple]:
        if not self.path.exists():
            return []
        with self._file.open() as db:
            return db.execute(query, values).fetchall()


def _key(user: str) -> bytes:
    return user.encode(errors="surrogatepass")
