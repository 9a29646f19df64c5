"""The signs that a memory answers a question, each a number for every candidate."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from crag_assets.memory.search import cues
from crag_assets.memory.search.encoding import QueryVectors
from crag_assets.memory.search.index import NONE, MemoryIndex
from crag_assets.memory.search.question import ParsedQuestion
from crag_assets.memory.search.relative_dates import take_relative_dates
from crag_assets.memory.search.speakers import Speakers
from crag_assets.memory.search.traits import TRAITS
from crag_assets.memory.search.words import stems
from crag_assets.retrievers.vectors import Rows, Vectors, top

Signals = dict[str, Vectors]

_SEEDS = 60
"""The best memories by words, and as many by meaning, are candidates, with the turns next to them."""
_FEW = 600
"""Up to this number of memories, all of them are candidates."""
_ABOVE_ALL = 4
"""More than any memory scores by its words and its date together."""
_ONLY_WHEN_WEIGHT = 6
"""How many times the date counts in a question that names nothing else."""
_USUAL_STEMS = 4
_STEMS = (2, 12)
"""A question's length counts within this range. Far below it, a better match would score less."""


class IndexedQuestion:
    """A question put to one index. It knows only its text and its day.

    Without `vectors`, as when the embedding model cannot read the question, only its words are matched.
    """

    def __init__(self, index: MemoryIndex, parsed: ParsedQuestion, vectors: QueryVectors | None) -> None:
        self.index, self.parsed, self.vectors = index, parsed, vectors
        self._words = index.words.match(parsed.words)
        self._asks_when = bool(cues.ASKS_WHEN.search(parsed.text))
        self._asks_several = bool(cues.ASKS_SEVERAL.search(parsed.text))
        self._asks_assistant = bool(cues.ASKS_ASSISTANT.search(parsed.text))
        self._asks_only_when = cues.SAYING.issuperset(stems(parsed.text))  # "What did I say last week?"
        self._time_weight = _ONLY_WHEN_WEIGHT if self._asks_only_when else parsed.time_weight
        self._detail = float(np.log((1 + np.clip(len(stems(parsed.text)), *_STEMS)) / (1 + _USUAL_STEMS)))
        self.kind = self._asks_when, self._asks_several, self._detail
        """Whether it asks when, whether it asks for several things, and how detailed it is."""

    def candidates(self, least: int, among: Rows | None, threshold: float) -> Rows:
        """The rows that are worth scoring, in ascending order: at least `least` of them, if there are so many.

        They are the best matches by words and by meaning, with their neighbours. Among the matches by words, those
        whose words alone reach `threshold` come first.
        """
        index, seeds = self.index, max(_SEEDS, least)
        allowed = np.arange(len(index)) if among is None else among
        if len(allowed) <= max(_FEW, least):
            return allowed
        shares = _shares(self._words.rarity)
        scores = shares @ self._words.counts
        if threshold:
            scores += _ABOVE_ALL * (shares @ (self._words.counts > 0) >= threshold)
        if self.parsed.timeliness is not None:
            scores += self.parsed.timeliness / 3
        matching = allowed[scores[allowed] > 0]
        matching = matching[index.is_best_copy(matching, scores[matching])]
        found = matching[top(scores[matching], seeds)]
        if self.vectors:
            found = np.concatenate([found, index.nearest(self.vectors.vector, seeds, among)])
        rows = np.unique(index.around(found, 1))
        rows = rows[rows != NONE] if among is None else rows[np.isin(rows, among)]
        return rows if len(rows) >= least else np.union1d(rows, allowed[-least:])

    def quick_signals(self, rows: Rows) -> Signals:
        """The signals that need no token vectors."""
        index = self.index
        near, window = self._neighbourhood(rows, 4)
        held, shares = self._words.counts[:, rows] > 0, _shares(self._words.rarity)
        only_here = (shares / np.maximum(self._words.holders, 1)) @ held
        # Long turns and an assistant's are seldom what is wanted, unless no other has the question's words.
        one_of_many = 1 - np.minimum(2 * only_here, 1)
        people = index.speakers.kinds().is_person[index.said_by.values[rows]].mean()
        signals = dict(zip(TRAITS, index.traits.values[rows].T, strict=True))
        signals |= {
            "length_among_many": signals["length"] * one_of_many,
            "tells_when": signals["tells_time"] * self._asks_when,
            "timely": self._timely(rows, signals["tells_time"] > 0) * self._time_weight,
            "other_speaker": self._other_speaker(rows),
            "among_people": np.full(len(rows), people, np.float32),
            "assistant": self._assistants(rows) * (not self._asks_assistant) * one_of_many,
            "assistant_asked_for": self._assistants(rows) * self._asks_assistant,
            "words_held": shares @ held,
            "words_only_here": only_here**2,
        }
        signals |= self._coverage("words", self._words.rarity, self._words.counts[:, near], near, window)
        signals["words_of_best"] = signals["words"] / (signals["words"].max() or 1)
        return signals | (self._meaning_signals(self.vectors, near, window) if self.vectors else {})

    def _meaning_signals(self, vectors: QueryVectors, near: Rows, window: Rows) -> Signals:
        texts, numbers, middle = self.index.texts, self.index.text_of.values[near], len(window) // 2
        cosines = texts.cosines(vectors.vector, numbers)
        signals = self._coverage("meaning", np.ones(1, np.float32), cosines[None], near, window)
        own, previous = texts.openings(numbers[window[middle]]), texts.openings(numbers[window[middle - 1]])
        signals["follows_on"] = np.einsum("ij,ij->i", own, previous) * (window[middle - 1] != NONE)
        if vectors.personal is not None:
            signals["personal"] = own @ vectors.personal
            signals["personal_if_past"] = signals["personal"] * bool(cues.ASKS_PAST.search(self.parsed.text))
        return signals

    def token_signals(self, rows: Rows) -> Signals:
        """The signals that compare token vectors. There are none if the model gives no such vectors."""
        if not self.vectors or self.vectors.token_ids is None or self.vectors.tokens is None:
            return {}
        vector, ids, tokens = self.vectors.vector, self.vectors.token_ids, self.vectors.tokens
        texts, (near, window) = self.index.texts, self._neighbourhood(rows, 2)
        numbers, rarity = self.index.text_of.values[near], texts.tokens.rarity(ids)
        matches = texts.token_cosines(vector, tokens, _shares(rarity), numbers)
        signals = self._coverage("tokens", rarity, matches[:-1], near, window)
        asked_for = self._assistants(rows) * self._asks_assistant
        return signals | {
            "tokens_in_phrase": matches[-1, window[2]],
            "tokens_answered": asked_for * (signals["tokens_previous"] - signals["tokens"].mean()),
        }

    def relevance(self, signals: Signals) -> Vectors:
        """From 0 to 1, on one scale for all searches: how well a memory, or the question that it answers, matches."""
        matches = [signals["words_held"]]
        if self.vectors:
            matches += [signals["meaning"], signals["meaning_previous"] * (signals["was_asked"] > 0)]
        if self._asks_only_when:
            matches.append(signals["timely"] / self._time_weight)
        return np.clip(np.max(matches, axis=0), 0, 1)

    def groups(self, rows: Rows, signals: Signals) -> Rows:
        """Equal for rows that may repeat each other: those of one session, when several things are asked for."""
        by_session = self._asks_several and signals["among_people"].mean() > 0.5
        return self.index.sessions.values[rows] if by_session else rows

    def _assistants(self, rows: Rows) -> Vectors:
        return self.index.speakers.kinds().is_assistant[self.index.said_by.values[rows]].astype(np.float32)

    def _timely(self, rows: Rows, tells_time: NDArray[np.bool_]) -> Vectors:
        """1 for what was said on the days asked about, or speaks of them as "yesterday" and the like."""
        periods, timeliness = self.parsed.periods, self.parsed.timeliness
        timely = np.zeros(len(rows), np.float32) if timeliness is None else timeliness[rows]
        for place in np.flatnonzero(tells_time & (timely < 1)) if periods else ():
            said = self.index.documents[rows[place]]
            for first, last in take_relative_dates(said.text, said.time.date())[1] if said.time else ():
                for start, end in periods:
                    shared = ((min(last, end) - max(first, start)).days + 1) / ((last - first).days + 1)
                    timely[place] = max(timely[place], shared)
        return timely

    def _other_speaker(self, rows: Rows) -> Vectors:
        """1 for a turn by someone whom the question is not about, and -2 for a note that names its subject.

        A note has no speaker, so the name that the question lost is all that tells whom it is about.
        """
        index, names, other = self.index, self.parsed.names, np.zeros(len(rows), np.float32)
        if names:
            said_by = index.said_by.values[rows]
            other[:] = (said_by[:, None] != index.speakers.called(names)).all(axis=1)
            if (notes := said_by == Speakers.NOBODY).any():
                counts = index.words.match(" ".join(names)).counts
                other[notes] = -2.0 * counts[:, rows[notes]].any(axis=0)
        return other

    def _neighbourhood(self, rows: Rows, reach: int) -> tuple[Rows, Rows]:
        """Every row within `reach` turns of `rows`, and `MemoryIndex.around` with places in that array for rows."""
        window = self.index.around(rows, reach)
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
        spans = matches.T.take(window, axis=0)
        previous = alone[window[middle - 1]]
        asks = self.index.traits.values[near[window[middle - 1]], TRAITS.index("asks")]
        was_asked = asks * (window[middle - 1] != NONE)
        nearby = spans[middle - 2 : middle + 3].max(axis=0) @ shares
        signals = {
            "was_asked": was_asked,
            name: alone[window[middle]],
            f"{name}_previous": previous,
            f"{name}_asked": (previous - alone.mean()) * was_asked,
            f"{name}_next": alone[window[middle + 1]],
            f"{name}_exchange": spans[middle - 2 : middle + 1].max(axis=0) @ shares,
            f"{name}_nearby": nearby,
            f"{name}_nearby_by_detail": nearby * self._detail,
            f"{name}_nearby_if_several": nearby * self._asks_several,
        }
        if middle > 2:
            signals[f"{name}_stretch"] = spans.max(axis=0) @ shares
        return signals


def _shares(rarity: Vectors) -> Vectors:
    return rarity / (rarity.sum() or 1)
