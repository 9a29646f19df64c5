"""One user's memories, held in this process and kept up to date with the database."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeVar

import numpy as np

from crag_assets.chunks import chunks
from crag_assets.llm.embedder import Embedder
from crag_assets.memory.arguments import Search
from crag_assets.memory.attribute_match import AttributeMatcher
from crag_assets.memory.attributes import Pairs
from crag_assets.memory.database import Database, MemoryRow
from crag_assets.memory.filters import Filter, FilterIndex
from crag_assets.memory.records import Record
from crag_assets.memory.search import hybrid
from crag_assets.memory.search.encoding import Encoding, encode_memories
from crag_assets.memory.search.index import Document, MemoryIndex
from crag_assets.memory.search.passages import passages
from crag_assets.retrievers.vectors import Rows

_Part = TypeVar("_Part", FilterIndex, AttributeMatcher)
_ENCODED_AT_ONCE = 2048
"""An interrupted first search of a large memory loses no more work than this."""


def document(record: Record) -> Document:
    """Turns that have a speaker and no session are one conversation a day. Entities stand alone.

    Agents share no session.
    """
    session = record.session or (f"\0{record.time.date()}" if record.speaker else None)
    if session and record.agent is not None:
        session = f"{record.agent}\0{session}"
    values = " ".join(value for _, value in record.pairs)
    session = session if record.kind == "turn" else None
    return Document(record.text, values, record.speaker, session, record.time, record.role)


class UserIndex:
    def __init__(self, database: Database, user: str) -> None:
        self._database, self._user = database, user
        self._lock = threading.Lock()
        self._erasures = 0
        self._reset()

    def is_empty(self) -> bool:
        with self._lock:
            self._catch_up()
            return not self._memories

    def has_pairs(self, wanted: Filter) -> bool:
        """Whether any memory that passes has attributes."""
        return any(one.record.pairs for one in self.matching(wanted))

    def matching(self, wanted: Filter) -> list[MemoryRow]:
        with self._lock:
            self._catch_up()
            rows = self._passing(wanted)
            return [*self._memories] if rows is None else [self._memories[row] for row in rows.tolist()]

    def search(
        self, asked: Search, pairs: Pairs, wanted: Filter, embedder: Embedder, model: int, shortlist: int
    ) -> list[Record]:
        """`pairs` are the query's attributes."""
        with self._lock:
            self._catch_up()
            among = self._passing(wanted)
            if self._blank:
                among = np.setdiff1d(
                    np.arange(len(self._memories)) if among is None else among, self._blank, True
                )
            if not len(self._memories if among is None else among):
                return []
            self._index_the_rest(embedder, model)
            (question,) = hybrid.index_questions(self._index, [asked.query], [asked.now], embedder)
            bonus = self._up_to_date(self._matcher).bonus(pairs) if pairs else None
            found = hybrid.search(question, asked.k, shortlist, among, bonus, asked.threshold)
            return [
                replace(self._memories[row].record, score=score, relevance=relevance)
                for row, score, relevance in zip(*(part.tolist() for part in found), strict=True)
            ]

    def _reset(self) -> None:
        self._memories: list[MemoryRow] = []
        self._last_number = 0
        self._blank: list[int] = []
        """The rows of messages that had no content, which no search returns."""
        self._filters, self._matcher, self._index = FilterIndex(), AttributeMatcher(), MemoryIndex()

    def _catch_up(self) -> None:
        erasures = self._database.erasures()
        if erasures != self._erasures and self._has_lost_memories():
            self._reset()
        self._erasures = erasures
        new = self._database.of_user(self._user, after=self._last_number)
        if any(one.number <= self._last_number for one in self._database.earlier_versions(new)):
            self._reset()  # a memory that was already read was updated between the two reads
            new = self._database.of_user(self._user)
        with self._reset_on_error():
            self._blank += [
                row for row, one in enumerate(new, len(self._memories)) if not one.record.text.strip()
            ]
            self._memories += new
            self._last_number = max((one.number for one in new), default=self._last_number)

    def _has_lost_memories(self) -> bool:
        return self._database.count(self._user, self._last_number) != len(self._memories)

    @contextmanager
    def _reset_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:  # such as a notebook's interrupt, which could leave the parts out of step
            self._reset()
            raise

    def _up_to_date(self, part: _Part) -> _Part:
        """A part reads the memories when it is needed, so that a process that never filters pays nothing."""
        with self._reset_on_error():
            part.add(one.record for one in self._memories[len(part) :])
        return part

    def _passing(self, wanted: Filter) -> Rows | None:
        """None when there is nothing to filter by."""
        return None if wanted.passes_all else np.flatnonzero(self._up_to_date(self._filters).passing(wanted))

    def _index_the_rest(self, embedder: Embedder, model: int) -> None:
        for some in chunks(self._memories[len(self._index) :], _ENCODED_AT_ONCE):
            documents = {one.number: document(one.record) for one in some}
            stored = self._database.encodings(model, list(documents))
            found = {
                number: encoding
                for number, blobs in stored.items()
                if (encoding := Encoding(*blobs)).covers(documents[number].searchable)
            }
            if texts := {number: one.searchable for number, one in documents.items() if number not in found}:
                new = dict(zip(texts, encode_memories(list(texts.values()), embedder), strict=True))
                if erased := self._database.add_encodings(model, new):
                    embedder.forget(one for number in erased for one in passages(texts[number]))
                found |= new
            index, self._index = self._index, MemoryIndex()  # an interrupt leaves no half-added index in use
            index.add(list(documents.values()), [found[number] for number in documents])
            self._index = index
