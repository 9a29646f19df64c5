"""Finds the newer memory that replaces a fact, as "I moved to Rome" does "I live in Paris"."""

import numpy as np

from crag_assets.llm.embedder import unit
from crag_assets.memory.search import cues
from crag_assets.memory.search.index import Document
from crag_assets.memory.search.passages import passages, size_of
from crag_assets.memory.search.signals import IndexedQuestion
from crag_assets.memory.search.words import stems
from crag_assets.retrievers.vectors import Rows

_NEAREST = 5
"""A replacement is among so many memories that are nearest to the fact and the question together."""
_BACKGROUND, _UNRELATED = 7, 0.1
_MARGIN, _LONG_BYTES = 0.17, 150
"""It must be so much nearer than the next few, or than unrelated texts are, since long turns on one topic are all
alike. A short statement needs less, in proportion to its length."""
_CHANGE_CLOSENESS = 0.25
"""The least mean cosine, with the fact and with the question, of a memory that tells of a change."""
_RESTATEMENT_CLOSENESS = 0.55
"""The same for one that only gives another value, in the question's words."""


def replacement(question: IndexedQuestion, row: int, among: Rows | None) -> int | None:
    """A later memory by the same speaker that is on the same matter, and changes or restates it."""
    index, said_by = question.index, question.index.said_by.values
    if not question.vectors:
        return None
    query, older = question.vectors.vector, index.documents[row]
    place, fact = index.texts.best_passage(index.text_of.values[row], query)
    fact_text = passages(older.searchable)[place]
    asked, told = set(stems(question.parsed.text)), set(stems(fact_text))
    both = (query + fact) / 2
    nearest = np.setdiff1d(
        index.nearest(unit(both), _NEAREST + _BACKGROUND + 1, among), row, assume_unique=True
    )
    rest = nearest[_NEAREST:]
    background = index.texts.cosines(both, index.text_of.values[rest]).mean() if len(rest) else _UNRELATED
    for other in nearest[:_NEAREST].tolist():
        newer = index.documents[other]
        if said_by[other] != said_by[row] or not _is_later(newer, other, older, row):
            continue
        place, vector = index.texts.best_passage(index.text_of.values[other], both)
        text, closeness = passages(newer.searchable)[place], float(vector @ both)
        if closeness - background < _MARGIN * min(1, max(size_of(text), size_of(fact_text)) / _LONG_BYTES):
            continue
        subject = cues.SUBJECT.match(text)
        if cues.is_question(text) or (subject and not (asked | told).issuperset(stems(subject[1]))):
            continue  # "My sister moved to Rome" is about someone else
        restates = bool(asked & told) and (asked & told).issubset(stems(text))
        if (closeness >= _CHANGE_CLOSENESS and cues.TELLS_CHANGE.search(text)) or (
            closeness >= _RESTATEMENT_CLOSENESS and restates
        ):
            return other
    return None


def _is_later(newer: Document, newer_row: int, older: Document, older_row: int) -> bool:
    if newer.time and older.time and newer.time != older.time:
        return newer.time > older.time
    return newer_row > older_row
