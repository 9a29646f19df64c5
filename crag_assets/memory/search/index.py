"""One user's memories, indexed by words, meaning, speaker, session and date."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crag_assets.memory.search.dates import Period
from crag_assets.memory.search.encoding import Encoding
from crag_assets.memory.search.passages import size_of
from crag_assets.memory.search.speakers import Speakers
from crag_assets.memory.search.texts import TextIndex
from crag_assets.memory.search.traits import TRAITS, count_traits
from crag_assets.memory.search.words import Bm25Index, wording
from crag_assets.retrievers.vectors import GrowingArray, Rows, Vectors

NONE = -1
"""In place of a row, where a session has no turn so far away."""
_TOLD_WITHIN_DAYS = 7
_TOLD_LATER = 0.7
"""What is said just after a period is less likely to be about it than what is said within it."""


class Document(NamedTuple):
    text: str
    extra: str = ""
    """More to find it by: a picture's caption, or the values of its attributes."""
    speaker: str | None = None
    session: str | None = None
    """Documents of one session are neighbours, in the order added. One without a session stands alone."""
    time: datetime | None = None
    role: str | None = None

    @property
    def searchable(self) -> str:
        """Never blank, which endpoints refuse to embed."""
        return f"{self.text} {self.extra}".strip() or "-"


class MemoryIndex:
    """Adding costs time in proportion to what is added. A memory's row is its place in the order added."""

    def __init__(self) -> None:
        self.documents: list[Document] = []
        self.words, self.texts, self.speakers = Bm25Index(), TextIndex(), Speakers()
        self.traits = GrowingArray(np.empty((0, len(TRAITS)), np.float32))
        self.said_by = GrowingArray(np.empty(0, np.int64))
        self.text_of = GrowingArray(np.empty(0, np.int64))
        """Equal for copies: memories in which one speaker says the same words."""
        self.sessions = GrowingArray(np.empty(0, np.int64))
        """For each row, the first row of its session."""
        self.years: set[int] = set()
        self._text_numbers: dict[tuple[int, int], int] = {}
        self._last_copies = GrowingArray(np.empty(0, np.int64))
        self._days = GrowingArray(np.empty(0, np.int32))
        self._before, self._after = GrowingArray(np.empty(0, np.int64)), GrowingArray(np.empty(0, np.int64))
        self._session_ends: dict[str, tuple[int, int]] = {}

    def __len__(self) -> int:
        return len(self.documents)

    def add(self, documents: Sequence[Document], encodings: Sequence[Encoding]) -> None:
        rows = np.arange(len(self), len(self) + len(documents))
        speakers = [self.speakers.add(one.speaker, one.role, size_of(one.text)) for one in documents]
        self.said_by.add(np.array(speakers))
        self._link(rows, documents)
        self._add_texts(rows, documents, speakers, encodings)
        counts = [
            count_traits(one.text, self.words.add(one.searchable), bool(one.extra)) for one in documents
        ]
        self.traits.add(np.log1p(np.array(counts, np.float32)))
        self._days.add(np.array([one.time.toordinal() if one.time else 0 for one in documents], np.int32))
        self.years.update(one.time.year for one in documents if one.time)
        self.documents += documents

    def nearest(self, query: Vectors, k: int, among: Rows | None) -> Rows:
        """Up to `k` rows, nearest in meaning first. Of copies, the last stands for all."""
        if among is None:
            return self._last_copies.values[self.texts.nearest(query, k)]
        last_copies = np.full(len(self.texts), NONE)
        np.maximum.at(last_copies, self.text_of.values[among], among)
        return last_copies[self.texts.nearest(query, k, np.flatnonzero(last_copies != NONE))]

    def order(self, row: int) -> tuple[float, int]:
        """Higher for what was said later, or at the same time but added later."""
        time = self.documents[row].time
        return time.timestamp() if time else 0, row

    def latest_copy(self, row: int, among: Rows | None) -> int:
        texts = self.text_of.values
        copies = np.flatnonzero(texts == texts[row]) if among is None else among[texts[among] == texts[row]]
        return max(copies.tolist(), key=self.order)

    def is_best_copy(self, rows: Rows, scores: Vectors) -> NDArray[np.bool_]:
        """Whether each row scores highest of its copies among these. The last added wins a tie."""
        texts = self.text_of.values[rows]
        highest, last = np.full(len(self.texts), -np.inf, scores.dtype), np.full(len(self.texts), NONE)
        np.maximum.at(highest, texts, scores)
        np.maximum.at(last, texts, np.where(scores == highest[texts], rows, NONE))
        return rows == last[texts]

    def says(self, speakers: list[int], word: str) -> bool:
        """Whether any of the speakers has used the word."""
        return bool(np.isin(self.said_by.values[self.words.match(word).counts.any(axis=0)], speakers).any())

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
            late: NDArray[np.int32] = days[rows] - last.toordinal()
            fading = _TOLD_LATER * np.exp(-np.maximum(late, 0) / _TOLD_WITHIN_DAYS)
            closeness[rows] = np.maximum(closeness[rows], np.where(late > 0, fading, 1))
        return closeness

    def _add_texts(
        self, rows: Rows, documents: Sequence[Document], speakers: list[int], encodings: Sequence[Encoding]
    ) -> None:
        numbers, new = [], []
        for document, speaker, encoding in zip(documents, speakers, encodings, strict=True):
            key = speaker, hash(wording(document.searchable))
            if key not in self._text_numbers:
                self._text_numbers[key] = len(self._text_numbers)
                new.append(encoding)
            numbers.append(self._text_numbers[key])
        self.texts.add(new)
        self.text_of.add(np.array(numbers))
        self._last_copies.add(np.full(len(new), NONE))
        np.maximum.at(self._last_copies.values, numbers, rows)

    def _link(self, rows: Rows, documents: Sequence[Document]) -> None:
        before, first = np.full(len(documents), NONE), rows.copy()
        for place, document in enumerate(documents):
            if document.session is not None:
                first[place], before[place] = self._session_ends.get(document.session, (rows[place], NONE))
                self._session_ends[document.session] = first[place], rows[place]
        self.sessions.add(first)
        self._before.add(before)
        self._after.add(np.full(len(documents), NONE))
        self._after.values[before[before != NONE]] = rows[before != NONE]
