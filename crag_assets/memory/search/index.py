"""One user's memories, indexed by words, meaning, tokens, speaker and date."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crag_assets.memory.search import cues
from crag_assets.memory.search.dates import Period
from crag_assets.memory.search.encoding import Encoding, TokenIndex
from crag_assets.memory.search.speakers import Speakers
from crag_assets.memory.search.words import Bm25Index
from crag_assets.retrievers.vectors import GrowingArray, Rows, VectorIndex, Vectors

NONE = -1
"""In place of a row, where a session has no turn so far away."""
_TOLD_WITHIN_DAYS = 7


class Document(NamedTuple):
    text: str
    extra: str = ""
    """More to find it by: a picture's caption, or the values of its attributes."""
    speaker: str | None = None
    session: str | None = None
    """Documents of one session are neighbours, in the order added. One without a session stands alone."""
    time: datetime | None = None
    has_picture: bool = False

    @property
    def searchable(self) -> str:
        return f"{self.text} {self.extra}".strip()


class MemoryIndex:
    """Adding costs time in proportion to what is added. A memory's row is its place in the order added."""

    def __init__(self) -> None:
        self.words, self.tokens, self.speakers = Bm25Index(), TokenIndex(), Speakers()
        self.meanings = VectorIndex(np.empty((0, 0), np.float32))
        self.traits = GrowingArray(np.empty((0, len(cues.TRAITS)), np.float32))
        self.said_by = GrowingArray(np.empty(0, np.int64))
        self.sessions = GrowingArray(np.empty(0, np.int64))
        """For each row, the first row of its session."""
        self.years: set[int] = set()
        self._days = GrowingArray(np.empty(0, np.int32))
        self._before, self._after = GrowingArray(np.empty(0, np.int64)), GrowingArray(np.empty(0, np.int64))
        self._session_ends: dict[str, tuple[int, int]] = {}

    def __len__(self) -> int:
        return len(self.said_by.values)

    def add(self, documents: Sequence[Document], encodings: Sequence[Encoding]) -> None:
        self._link(documents)
        self.tokens.add(encodings)
        vectors = np.frombuffer(b"".join(one.vector for one in encodings), "<f4")
        self.meanings.add(vectors.reshape(len(documents), -1))
        counts = [cues.traits(one.text, self.words.add(one.searchable), one.has_picture) for one in documents]
        self.traits.add(np.log1p(np.array(counts, np.float32)))
        self.said_by.add(np.array([self.speakers.number(one.speaker) for one in documents]))
        self._days.add(np.array([one.time.toordinal() if one.time else 0 for one in documents], np.int32))
        self.years.update(one.time.year for one in documents if one.time)

    def around(self, rows: Rows, reach: int) -> Rows:
        """(2 * reach + 1, rows): each row in the middle, between the turns before and after it."""
        window = np.empty((2 * reach + 1, len(rows)), np.int64)
        window[reach] = rows
        for way, links in (-1, self._before.values), (1, self._after.values):
            for step in range(reach, reach + way * reach, way):
                window[step + way] = np.where(window[step] == NONE, NONE, links[window[step]])
        return window

    def timeliness(self, periods: Sequence[Period]) -> Vectors:
        """1 for what was said within a period, and fading after it, since people tell of things later."""
        days = self._days.values
        closeness = np.zeros(len(days), np.float32)
        for first, last in periods:
            rows = np.flatnonzero(
                (days >= first.toordinal()) & (days < last.toordinal() + 5 * _TOLD_WITHIN_DAYS)
            )
            late: NDArray[np.int32] = np.maximum(days[rows] - last.toordinal(), 0)
            closeness[rows] = np.maximum(closeness[rows], np.exp(-late / _TOLD_WITHIN_DAYS))
        return closeness

    def _link(self, documents: Sequence[Document]) -> None:
        rows = np.arange(len(self), len(self) + len(documents))
        before, first = np.full(len(documents), NONE), rows.copy()
        for place, document in enumerate(documents):
            if document.session is not None:
                first[place], before[place] = self._session_ends.get(document.session, (rows[place], NONE))
                self._session_ends[document.session] = first[place], rows[place]
        self.sessions.add(first)
        self._before.add(before)
        self._after.add(np.full(len(documents), NONE))
        self._after.values[before[before != NONE]] = rows[before != NONE]
