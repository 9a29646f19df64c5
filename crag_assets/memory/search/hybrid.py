"""The default search.

A weighted sum of the signals that are quick to compute picks a shortlist. A second sum, which also compares the
vectors of single tokens, ranks the shortlist.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from functools import cache
from pathlib import Path

import numpy as np

from crag_assets.llm.embedder import Embedder
from crag_assets.memory.search import cues
from crag_assets.memory.search.encoding import encode_queries
from crag_assets.memory.search.index import MemoryIndex
from crag_assets.memory.search.question import ParsedQuestion
from crag_assets.memory.search.reordering import (
    Ranked,
    demote_copies,
    demote_rewordings,
    promote_newer_facts,
    spread_over_groups,
)
from crag_assets.memory.search.signals import IndexedQuestion, Signals
from crag_assets.memory.search.words import is_in_other_script
from crag_assets.retrievers.vectors import Rows, Vectors, top

WEIGHTS_FILE = Path(__file__).with_name("weights.json")
Weights = Mapping[str, Sequence[float]]
"""Each signal's weight in talk among people, and in a chat with an assistant or among notes."""


@cache
def shipped_weights() -> dict[str, Weights]:
    """As `calibrate.py` wrote them: `words` needs no embedding model, `quick` no token vectors, and `full` all."""
    return json.loads(WEIGHTS_FILE.read_text(encoding="utf-8"))


def index_questions(
    index: MemoryIndex,
    texts: Sequence[str],
    times: Sequence[datetime | None],
    embedder: Embedder,
    *,
    cached: bool = False,
) -> Iterator[IndexedQuestion]:
    """Parse and embed the questions. `times` say when each is asked, where None means now."""
    parsed = [ParsedQuestion.of(text, index, now) for text, now in zip(texts, times, strict=True)]
    readable = [
        one.text for one in parsed if not (embedder.config.is_english and is_in_other_script(one.text))
    ]
    vectors = dict(zip(readable, encode_queries(readable, embedder, cached=cached), strict=True))
    return (IndexedQuestion(index, one, vectors.get(one.text)) for one in parsed)


def weigh(signals: Signals, weights: Weights) -> Vectors:
    """The weighted sum of each row's signals. A signal that the question lacks counts for nothing."""
    people, weights = signals["among_people"][0], {name: weights[name] for name in weights if name in signals}
    blended = np.array(list(weights.values()), np.float32) @ np.array([people, 1 - people])
    return blended @ np.array([signals[name] for name in weights])


def shortlist(
    question: IndexedQuestion,
    size: int,
    weights: Weights,
    among: Rows | None = None,
    bonus: Vectors | None = None,
    threshold: float = 0,
) -> tuple[Rows, Signals]:
    """The rows that the quick signals favour, best first, and all their signals.

    Rows whose relevance is under `threshold` get only the places that are left over.
    """
    rows = question.candidates(size, among, threshold)
    if bonus is not None:
        rows = np.union1d(rows, top(bonus, size) if among is None else among[top(bonus[among], size)])
    signals = question.quick_signals(rows)
    scores = _scores(question, rows, signals, weights, bonus)
    best = np.lexsort((-scores, question.relevance(signals) < threshold))[:size]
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
    """The best `k` rows whose relevance reaches `threshold`, from a shortlist of `size`.

    `bonus` is added to each row's score.
    """
    weights = weights or shipped_weights()
    quick = weights["quick" if question.vectors else "words"]
    rows, signals = shortlist(question, max(k, size), quick, among, bonus, threshold)
    scores = _scores(question, rows, signals, weights["full"] if "tokens" in signals else quick, bonus)
    scores = spread_over_groups(question.groups(rows, signals), scores)
    found = Ranked(rows, scores, question.relevance(signals)).sorted()
    if question.vectors:
        found = demote_rewordings(question.index, found)
    if not (question.parsed.timeliness is not None or cues.ASKS_EARLIER.search(question.parsed.text)):
        found = promote_newer_facts(question, found, among)
    return found.pick(np.flatnonzero(found.relevance >= threshold)[:k])


def _scores(
    question: IndexedQuestion, rows: Rows, signals: Signals, weights: Weights, bonus: Vectors | None
) -> Vectors:
    scores = weigh(signals, weights) + (0 if bonus is None else bonus[rows])
    return demote_copies(question.index, rows, scores)
