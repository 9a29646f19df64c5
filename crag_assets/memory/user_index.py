"""One user's memories, held in this process and kept level with the database."""

import threading
from array import array
from collections import defaultdict
from dataclasses import replace

import numpy as np

from crag_assets.llm.cache import chunks
from crag_assets.llm.embedder import Embedder
from crag_assets.memory.database import Database, MemoryRow
from crag_assets.memory.records import Filter, Record
from crag_assets.memory.search import hybrid
from crag_assets.memory.search.encoding import Encoding, encode_memories
from crag_assets.memory.search.index import Document, MemoryIndex
from crag_assets.retrievers.vectors import Rows

_ENCODED_AT_ONCE = 2048
"""An interrupted first search of a large memory loses no more work than this."""


def document(record: Record) -> Document:
    """Turns that have a speaker and no session are one conversation a day. Entities stand alone."""
    session = record.session or (f"\0{record.time.date()}" if record.speaker else None)
    values = " ".join(value for _, value in record.pairs)
    return Document(
        record.text, values, record.speaker, session if record.kind == "turn" else None, record.time
    )


class UserIndex:
    def __init__(self, database: Database, user: str) -> None:
        self._database, self._user = database, user
        self._lock = threading.Lock()
        self._erasures = 0
        self._empty()

    def is_empty(self) -> bool:
        with self._lock:
            self._catch_up()
            return not self._held

    def records(self, wanted: Filter) -> list[Record]:
        with self._lock:
            self._catch_up()
            rows = self._rows(wanted)
            return [one.record for one in (self._held if rows is None else (self._held[row] for row in rows))]

    def search(
        self, query: str, k: int, wanted: Filter, embedder: Embedder, model: int, shortlist: int
    ) -> list[Record]:
        with self._lock:
            self._catch_up()
            among = self._rows(wanted)
            if not len(self._held if among is None else among):
                return []
            self._index_the_rest(embedder, model)
            (question,) = hybrid.put_questions(self._index, [query], embedder)
            rows, scores = hybrid.search(question, k, shortlist, among)
            return [
                replace(self._held[row].record, score=score)
                for row, score in zip(rows, scores.tolist(), strict=True)
            ]

    def _empty(self) -> None:
        self._held: list[MemoryRow] = []
        self._seconds = array("d")
        self._tagged: dict[tuple[str | None, str], list[int]] = defaultdict(list)
        """The rows that have each attribute. The speaker is one with no name."""
        self._index = MemoryIndex()

    def _catch_up(self) -> None:
        erasures = self._database.erasures()
        if erasures != self._erasures and self._database.count(self._user, self._last) != len(self._held):
            self._empty()
        self._erasures = erasures
        try:
            for one in self._database.of_user(self._user, after=self._last):
                for tag in _tags(one.record.speaker, one.record.pairs):
                    self._tagged[tag].append(len(self._held))
                self._seconds.append(one.record.time.timestamp())
                self._held.append(one)
        except BaseException:  # such as a notebook's interrupt, which could leave the parts out of step
            self._empty()
            raise

    @property
    def _last(self) -> int:
        return self._held[-1].number if self._held else 0

    def _rows(self, wanted: Filter) -> Rows | None:
        """None when there is nothing to filter by."""
        tags = _tags(wanted.speaker, wanted.attributes or ())
        if not (tags or wanted.since or wanted.until):
            return None
        seconds = np.array(self._seconds)
        met = np.zeros(len(seconds), np.int32)
        for tag in tags:
            met[self._tagged.get(tag, [])] += 1
        since = wanted.since.timestamp() if wanted.since else -np.inf
        until = wanted.until.timestamp() if wanted.until else np.inf
        return np.flatnonzero((met == len(tags)) & (seconds >= since) & (seconds <= until))

    def _index_the_rest(self, embedder: Embedder, model: int) -> None:
        for some in chunks(self._held[len(self._index) :], _ENCODED_AT_ONCE):
            documents = {one.number: document(one.record) for one in some}
            found = self._database.encodings(model, list(documents))
            if texts := {number: one.searchable for number, one in documents.items() if number not in found}:
                new = dict(zip(texts, encode_memories(list(texts.values()), embedder), strict=True))
                if erased := self._database.add_encodings(model, new):
                    embedder.forget(texts[number] for number in erased)
                found |= new
            index, self._index = self._index, MemoryIndex()  # an interrupt leaves no half-added index in use
            index.add(list(documents.values()), [Encoding(*found[number]) for number in documents])
            self._index = index


def _tags(speaker: str | None, pairs: tuple[tuple[str, str], ...]) -> set[tuple[str | None, str]]:
    tags: set[tuple[str | None, str]] = {(name.casefold(), value.casefold()) for name, value in pairs}
    return tags if speaker is None else tags | {(None, speaker.casefold())}
