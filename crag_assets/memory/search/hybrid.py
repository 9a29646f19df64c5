"""The default search: a weighted sum of quick signals picks a shortlist, and one with tokens ranks it."""

import json
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from crag_assets.llm.embedder import Embedder
from crag_assets.memory.search import cues
from crag_assets.memory.search.encoding import encode_queries
from crag_assets.memory.search.index import MemoryIndex
from crag_assets.memory.search.question import ParsedQuestion
from crag_assets.memory.search.signals import IndexedQuestion, Signals
from crag_assets.memory.search.updates import replacements
from crag_assets.memory.search.words import is_in_other_script
from crag_assets.retrievers.vectors import Rows, Vectors, top

WEIGHTS_FILE = Path(__file__).with_name("weights.json")
Weights = Mapping[str, Sequence[float]]
"""Each signal's weight in talk among people, and in a chat with an assistant or among notes."""
_REPEAT_PENALTY = 0.5
_COPY_PENALTY = 100
_FACTS_CHECKED = 2
_COMPARED = 100
_ALIKE, _REWORDING_PENALTY = (0.78, 0.88), 4
"""Between these cosines, a memory comes to count as a rewording of another."""


class Ranked(NamedTuple):
    rows: Rows
    scores: Vectors
    relevance: Vectors

    def pick(self, places: Rows) -> "Ranked":
        return Ranked(self.rows[places], self.scores[places], self.relevance[places])

    def sorted(self) -> "Ranked":
        return self.pick(top(self.scores, len(self.rows)))


@cache
def shipped_weights() -> dict[str, Weights]:
    """As `calibrate.py` wrote them: `words` needs no embedding model, `quick` no token vectors, and `full` all."""
    return json.loads(WEIGHTS_FILE.read_text(encoding="utf-8"))


def index_questions(
    index: MemoryIndex, texts: Sequence[str], times: Sequence[datetime | None], embedder: Embedder
) -> Iterator[IndexedQuestion]:
    """`times` say when each is asked; None is now."""
    parsed = [ParsedQuestion.of(text, index, now) for text, now in zip(texts, times, strict=True)]
    readable = [
        one.text for one in parsed if not (embedder.config.is_english and is_in_other_script(one.text))
    ]
    vectors = dict(zip(readable, encode_queries(readable, embedder), strict=True))
    return (IndexedQuestion(index, one, vectors.get(one.text)) for one in parsed)


def weigh(signals: Signals, weights: Weights) -> Vectors:
    """A signal that the question lacks counts for nothing."""
    people, weights = signals["among_people"][0], {name: weights[name] for name in weights if name in signals}
    blended = np.array(list(weights.values()), np.float32) @ np.array([people, 1 - people])
    return blended @ np.array([signals[name] for name in weights])


def diversify(groups: Rows, scores: Vectors) -> Vectors:
    """Lower each score by how many of its group score higher."""
    order = np.lexsort((-scores, groups))
    better = np.empty_like(scores)
    better[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return (scores - _REPEAT_PENALTY * np.log1p(better)).astype(np.float32)


def shortlist(
    question: IndexedQuestion,
    size: int,
    weights: Weights,
    among: Rows | None = None,
    bonus: Vectors | None = None,
) -> tuple[Rows, Signals]:
    """The rows that the quick signals favour, best first, and all their signals."""
    rows = question.candidates(size, among)
    if bonus is not None:
        rows = np.union1d(rows, top(bonus, size) if among is None else among[top(bonus[among], size)])
    signals = question.quick_signals(rows)
    best = top(_scores(question, rows, signals, weights, bonus), size)
    kept = {name: values[best] for name, values in signals.items()}
    return rows[best], kept | question.token_signals(rows[best])


def search(
    question: IndexedQuestion,
    k: int,
    size: int,
    among: Rows | None = None,
    bonus: Vectors | None = None,
    threshold: float = 0,
    weights: Mapping[str, Weights] | None = None,
) -> Ranked:
    """The best `k` rows of a shortlist of `size` whose relevance reaches `threshold`.

    `bonus` is added to each row's score.
    """
    weights = weights or shipped_weights()
    quick = weights["quick" if question.vectors else "words"]
    rows, signals = shortlist(question, max(k, size), quick, among, bonus)
    scores = _scores(question, rows, signals, weights["full"] if "tokens" in signals else quick, bonus)
    found = Ranked(rows, diversify(question.groups(rows, signals), scores), question.relevance(signals))
    found = _with_variety(question, found.sorted()) if question.vectors else found.sorted()
    if not (question.parsed.timeliness is not None or cues.ASKS_EARLIER.search(question.parsed.text)):
        found = _newest_first(question, found, among)
    return found.pick(np.flatnonzero(found.relevance >= threshold)[:k])


def _scores(
    question: IndexedQuestion, rows: Rows, signals: Signals, weights: Weights, bonus: Vectors | None
) -> Vectors:
    """Of copies, one keeps its score and the others come after everything else."""
    scores = weigh(signals, weights) + (0 if bonus is None else bonus[rows])
    return scores - np.float32(_COPY_PENALTY) * ~question.index.is_best_copy(rows, scores)


def _with_variety(question: IndexedQuestion, found: Ranked) -> Ranked:
    """Lower each of the first few by how nearly better ones, from the same speaker, say the same."""
    index, rows = question.index, found.rows[:_COMPARED]
    vectors, speakers = index.texts.openings(index.text_of.values[rows]), index.said_by.values[rows]
    alike = np.tril((vectors @ vectors.T) * (speakers[:, None] == speakers), -1)
    rewordings = np.minimum(np.interp(alike, _ALIKE, (0, 1)).sum(axis=1), 1)
    penalties = np.pad(_REWORDING_PENALTY * rewordings, (0, len(found.rows) - len(rows)))
    return found._replace(scores=found.scores - penalties.astype(np.float32)).sorted()


def _newest_first(question: IndexedQuestion, found: Ranked, among: Rows | None) -> Ranked:
    """Put what replaces one of the best facts just before it, with its score."""
    index, texts = question.index, question.index.text_of.values
    for fact in texts[found.rows[:_FACTS_CHECKED]]:
        place = int((texts[found.rows] == fact).argmax())
        newer = replacements(question, found.rows[place], among)
        for row in sorted(newer, key=index.order):
            listed = np.flatnonzero(texts[found.rows] == texts[row])[:1]
            if not (listed < place).any():
                moved = found.rows[listed[0]] if len(listed) else row
                relevance = found.relevance[listed].max(initial=newer[row])
                found = found.pick(np.insert(np.delete(np.arange(len(found.rows)), listed), place, place))
                found.rows[place], found.relevance[place] = moved, relevance
    return found
