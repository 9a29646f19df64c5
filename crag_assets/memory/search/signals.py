"""The signs that a memory answers a question, each a number for every candidate."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from crag_assets.memory.search import cues
from crag_assets.memory.search.dates import Period, take_dates
from crag_assets.memory.search.encoding import QueryVectors
from crag_assets.memory.search.index import NONE, MemoryIndex
from crag_assets.memory.search.speakers import Speakers
from crag_assets.memory.search.words import stems
from crag_assets.retrievers.vectors import Rows, Vectors, top

Signals = dict[str, Vectors]

_SEEDS = 60
"""The best memories by words, and as many by meaning, are candidates, with the turns next to them."""
_FEW = 600
"""So few memories are all candidates."""
_USUAL_STEMS = 4
_STEMS = (2, 12)
"""A question's length counts within this range. Far below it, a better match would score less."""


class ParsedQuestion(NamedTuple):
    """A question, with who and when taken out of it."""

    text: str
    """For the embedding model."""
    words: str
    """With its dates, which a memory may spell out."""
    names: list[str]
    periods: list[Period]

    @classmethod
    def of(cls, question: str, index: MemoryIndex) -> ParsedQuestion:
        words, names = index.speakers.in_first_person(question)
        undated, periods = take_dates(words, sorted(index.years))
        if periods and index.timeliness(periods).any():
            return cls(undated, words, names, periods)
        return cls(words, words, names, [])  # nothing was said then, so only the date's words can find it


class IndexedQuestion:
    """A question put to one index. It knows only its text."""

    def __init__(self, index: MemoryIndex, parsed: ParsedQuestion, vectors: QueryVectors) -> None:
        self._index, self._names, self._vectors = index, parsed.names, vectors
        self._rarity, self._counts = index.words.match(parsed.words)
        self._timeliness = index.timeliness(parsed.periods) if parsed.periods else None
        self._asks_when = bool(cues.ASKS_WHEN.search(parsed.text))
        self._asks_several = bool(cues.ASKS_SEVERAL.search(parsed.text))
        self._detail = float(np.log((1 + np.clip(len(stems(parsed.text)), *_STEMS)) / (1 + _USUAL_STEMS)))
        self.kind = self._asks_when, self._asks_several, self._detail
        """What kind of question its words make it."""

    def candidates(self, least: int, among: Rows | None) -> Rows:
        """At least so many rows, if there are, in ascending order."""
        index, seeds = self._index, max(_SEEDS, least)
        if len(index if among is None else among) <= max(_FEW, least):
            return np.arange(len(index)) if among is None else among
        scores = _shares(self._rarity) @ self._counts
        if self._timeliness is not None:
            scores += self._timeliness / 3
        matching = np.flatnonzero(scores) if among is None else among[scores[among] > 0]
        by_meaning, _ = index.meanings.search(self._vectors.vector, seeds, among)
        found = np.concatenate([matching[top(scores[matching], seeds)], by_meaning])
        rows = np.unique(index.around(found, 1))
        return rows[rows != NONE] if among is None else rows[np.isin(rows, among)]

    def quick_signals(self, rows: Rows) -> Signals:
        """All that needs no token vectors."""
        index = self._index
        near, window = self._neighbourhood(rows, 4)
        cosines = index.meanings.vectors[near] @ self._vectors.vector
        signals = dict(zip(cues.TRAITS, index.traits.values[rows].T, strict=True))
        signals["tells_when"] = signals["tells_time"] * self._asks_when
        signals["timely"] = (
            np.zeros(len(rows), np.float32) if self._timeliness is None else self._timeliness[rows]
        )
        signals["other_speaker"] = self._other_speaker(rows)
        return (
            signals
            | self._coverage("words", self._rarity, self._counts[:, near], near, window)
            | self._coverage("meaning", np.ones(1, np.float32), cosines[None], near, window)
        )

    def token_signals(self, rows: Rows) -> Signals:
        """Empty with a model that gives no token vectors."""
        _, ids, tokens = self._vectors
        if ids is None or tokens is None:
            return {}
        near, window = self._neighbourhood(rows, 2)
        return self._coverage("tokens", *self._index.tokens.match(ids, tokens, near), near, window)

    def groups(self, rows: Rows) -> Rows:
        """Equal for rows that may repeat each other: those of one session, when several things are asked for."""
        return self._index.sessions.values[rows] if self._asks_several else rows

    def _other_speaker(self, rows: Rows) -> Vectors:
        """1 for a turn by someone whom the question is not about, and -2 for a note that names its subject.

        A note has no speaker, so the name that the question lost is all that tells whom it is about.
        """
        index, other = self._index, np.zeros(len(rows), np.float32)
        if self._names:
            said_by = index.said_by.values[rows]
            other[:] = (said_by[:, None] != index.speakers.called(self._names)).all(axis=1)
            if (notes := said_by == Speakers.NOBODY).any():
                _, counts = index.words.match(" ".join(self._names))
                other[notes] = -2.0 * counts[:, rows[notes]].any(axis=0)
        return other

    def _neighbourhood(self, rows: Rows, reach: int) -> tuple[Rows, Rows]:
        """Every row within reach, and `around` as places among those, with `NONE` kept."""
        window = self._index.around(rows, reach)
        near, places = np.unique(window, return_inverse=True)
        return (near[1:], places - 1) if near[0] == NONE else (near, places)

    def _coverage(self, name: str, rarity: Vectors, matches: Vectors, near: Rows, window: Rows) -> Signals:
        """How well the question's terms are covered by a turn, and by ever more of the talk around it.

        A reply seldom repeats the words of what it answers. `matches` is (terms, near).
        """
        shares, middle = _shares(rarity), len(window) // 2
        # Place -1, for a turn that does not exist, gets the worst match.
        matches = np.column_stack([matches, matches.min(axis=1)])
        alone = shares @ matches
        spans = matches.T[window]
        previous = alone[window[middle - 1]]
        was_asked = self._index.traits.values[near[window[middle - 1]], cues.TRAITS.index("asks")]
        nearby = spans[middle - 2 : middle + 3].max(axis=0) @ shares
        signals = {
            name: alone[window[middle]],
            f"{name}_previous": previous,
            f"{name}_asked": (previous - alone.mean()) * was_asked * (window[middle - 1] != NONE),
            f"{name}_next": alone[window[middle + 1]],
            f"{name}_exchange": spans[middle - 2 : middle + 1].max(axis=0) @ shares,
            f"{name}_nearby": nearby,
            f"{name}_nearby_by_detail": nearby * self._detail,
            f"{name}_nearby_if_several": nearby * self._asks_several,
        }
        if middle > 2:
            signals[f"{name}_passage"] = spans.max(axis=0) @ shares
        return signals


def _shares(rarity: Vectors) -> Vectors:
    return rarity / (rarity.sum() or 1)
