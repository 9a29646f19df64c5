"""Reorders what a search found, so that repeats give way to other memories and a fact to its newer version."""

from typing import NamedTuple

import numpy as np

from crag_assets.memory.search.index import MemoryIndex
from crag_assets.memory.search.signals import IndexedQuestion
from crag_assets.memory.search.updates import replacements
from crag_assets.retrievers.vectors import Rows, Vectors, top

_GROUP_PENALTY = 0.5
_COPY_PENALTY = 100
_FACTS_CHECKED = 2
"""Newer versions are looked for only for this many of the best results."""
_COMPARED = 100
"""Rewordings are looked for only among this many of the best results."""
_ALIKE, _REWORDING_PENALTY = (0.78, 0.88), 4
"""Between these cosines, a memory comes to count as a rewording of another."""


class Ranked(NamedTuple):
    """The memories that a search found. Scores order them, and relevance is what a threshold is compared with."""

    rows: Rows
    scores: Vectors
    relevance: Vectors

    def pick(self, places: Rows) -> "Ranked":
        return Ranked(self.rows[places], self.scores[places], self.relevance[places])

    def sorted(self) -> "Ranked":
        return self.pick(top(self.scores, len(self.rows)))


def demote_copies(index: MemoryIndex, rows: Rows, scores: Vectors) -> Vectors:
    """Of copies, one keeps its score and the others come after everything else."""
    return np.where(index.is_best_copy(rows, scores), scores, scores - _COPY_PENALTY)


def spread_over_groups(groups: Rows, scores: Vectors) -> Vectors:
    """Lower each score by how many of its group score higher."""
    order = np.lexsort((-scores, groups))
    better = np.empty_like(scores)
    better[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return (scores - _GROUP_PENALTY * np.log1p(better)).astype(np.float32)


def demote_rewordings(index: MemoryIndex, found: Ranked) -> Ranked:
    """Lower a result's score as far as a better result from the same speaker says the same thing."""
    rows = found.rows[:_COMPARED]
    vectors, speakers = index.texts.openings(index.text_of.values[rows]), index.said_by.values[rows]
    alike = np.tril((vectors @ vectors.T) * (speakers[:, None] == speakers), -1)
    rewordings = np.minimum(np.interp(alike, _ALIKE, (0, 1)).sum(axis=1), 1)
    penalties = np.pad(_REWORDING_PENALTY * rewordings, (0, len(found.rows) - len(rows)))
    return found._replace(scores=found.scores - penalties.astype(np.float32)).sorted()


def promote_newer_facts(question: IndexedQuestion, found: Ranked, among: Rows | None) -> Ranked:
    """Put a memory that replaces one of the best results just before that result.

    It gets the same score and at least the same relevance, so that no threshold keeps only the outdated fact.
    """
    index, texts = question.index, question.index.text_of.values
    for fact in texts[found.rows[:_FACTS_CHECKED]]:
        place = int((texts[found.rows] == fact).argmax())
        newer = replacements(question, found.rows[place], among)
        for row in sorted(newer, key=index.order):
            listed = np.flatnonzero(texts[found.rows] == texts[row])[:1]
            relevance = found.relevance[[*listed, place]].max()
            if (listed < place).any():
                found.relevance[listed] = relevance
            else:
                moved = found.rows[listed[0]] if len(listed) else row
                found = found.pick(np.insert(np.delete(np.arange(len(found.rows)), listed), place, place))
                found.rows[place], found.relevance[place] = moved, max(relevance, newer[row])
    return found
