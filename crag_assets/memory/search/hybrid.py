"""The default search: a weighted sum of quick signals picks a shortlist, and one with tokens ranks it."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from crag_assets.llm.embedder import Embedder
from crag_assets.memory.search.encoding import encode_queries
from crag_assets.memory.search.index import MemoryIndex
from crag_assets.memory.search.signals import IndexedQuestion, ParsedQuestion, Signals
from crag_assets.retrievers.vectors import Rows, Vectors, top

WEIGHTS_FILE = Path(__file__).with_name("weights.json")
Weights = Mapping[str, float]
_REPEAT_PENALTY = 0.5


@cache
def shipped_weights() -> dict[str, Weights]:
    """Under `quick` and `full`, as `calibrate.py` wrote them."""
    return json.loads(WEIGHTS_FILE.read_text(encoding="utf-8"))


def put_questions(index: MemoryIndex, texts: Sequence[str], embedder: Embedder) -> Iterator[IndexedQuestion]:
    reworded = [ParsedQuestion.of(text, index) for text in texts]
    vectors = encode_queries([one.text for one in reworded], embedder)
    return (IndexedQuestion(index, one, own) for one, own in zip(reworded, vectors, strict=True))


def weigh(signals: Signals, weights: Weights) -> Vectors:
    return np.array(list(weights.values()), np.float32) @ np.array([signals[name] for name in weights])


def best_of(rows: Rows, groups: Rows, scores: Vectors, k: int) -> tuple[Rows, Vectors]:
    scores = spread_out(groups, scores)
    best = top(scores, k)
    return rows[best], scores[best]


def spread_out(groups: Rows, scores: Vectors) -> Vectors:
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
    best = top(weigh(signals, weights) + (0 if bonus is None else bonus[rows]), size)
    kept = {name: values[best] for name, values in signals.items()}
    return rows[best], kept | question.token_signals(rows[best])


def search(
    question: IndexedQuestion, k: int, size: int, among: Rows | None = None, bonus: Vectors | None = None
) -> tuple[Rows, Vectors]:
    """The best `k` rows of a shortlist of `size`, and their scores. `bonus` is added to each row's."""
    weights = shipped_weights()
    rows, signals = shortlist(question, max(k, size), weights["quick"], among, bonus)
    scores = weigh(signals, weights["full" if "tokens" in signals else "quick"])
    return best_of(rows, question.groups(rows), scores if bonus is None else scores + bonus[rows], k)
