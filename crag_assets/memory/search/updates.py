"""Finds the newer memories that replace a fact, as "I moved to Rome" does "I live in Paris"."""

import re
from itertools import pairwise

import numpy as np

from crag_assets.llm.embedder import unit
from crag_assets.memory.search.passages import passages, size_of
from crag_assets.memory.search.signals import IndexedQuestion
from crag_assets.memory.search.words import stems
from crag_assets.retrievers.vectors import Rows

_NEAREST, _BACKGROUND = 6, 7
"""Replacements are among the memories nearest to the fact and the question together. The next few are background."""
_CHANGE, _LONE_CHANGE, _RESTATEMENT = 0.34, 0.25, 0.45
"""The least closeness of a memory that tells of a change; of one that also is the nearest and stands out from the
background; and of one that only gives another value, in the question's words."""
_STANDS_OUT, _LONG_BYTES = 0.17, 150
"""Long turns on one topic are all alike, so they must be so much closer than the background. A short statement needs
less, in proportion to its length."""
_UNRELATED = 0.1
_TELLS_CHANGE = re.compile(
    r"\b(?:now(?:adays)?|these days|no longer|any ?more|instead|currently|(?:down|up) to"
    r"|(?:gave|given|broke|took) (?:up|over)"
    r"|mov(?:ed|ing)|relocated|switch(?:ed|ing)|changed|migrated|transferred|replaced|swapped|traded|upgraded|updated?"
    r"|rescheduled|postponed|pushed|extended|raised|lowered|increased|reduced|renamed|promoted|retired|graduated"
    r"|quit|left|stopped|dropped|cancell?ed|sold|closed|finished|started|began|joined|became|become|turned|adopted"
    r"|married|engaged|divorced|bought|correction)\b|(?:^|\b(?:my|our|a) )new\b|^actually\b",
    re.I,
)
_SUBJECT = re.compile(r"\W*(?:my|our) (?:(?:new|current|old) )?(\w+)", re.I)
_SENTENCE_END = re.compile(r"[.!] ")


def replacements(question: IndexedQuestion, row: int, among: Rows | None) -> dict[int, float]:
    """The later memories by the same speaker that change or restate a fact, each with its closeness: its mean cosine
    with the fact and the question."""
    index, said_by = question.index, question.index.said_by.values
    if not question.vectors:
        return {}
    query, texts, said_at = (
        question.vectors.vector,
        index.text_of.values,
        index.order(index.latest_copy(row, among)),
    )
    place, vector = index.texts.best_passage(texts[row], query)
    fact, both = passages(index.documents[row].searchable)[place], (query + vector) / 2
    nearest = index.nearest(unit(both), _NEAREST + _BACKGROUND + 1, among)
    nearest, rest = np.split(nearest[texts[nearest] != texts[row]], [_NEAREST])
    background = index.texts.cosines(both, texts[rest]).mean() if len(rest) else _UNRELATED
    asked, found = set(stems(question.parsed.text)), {}
    for rank, other in enumerate(index.latest_copy(one, among) for one in nearest.tolist()):
        if said_by[other] != said_by[row] or index.order(other) < said_at:
            continue
        place, vector = index.texts.best_passage(texts[other], both)
        text, closeness = passages(index.documents[other].searchable)[place], float(vector @ both)
        lead = (closeness - background) / _STANDS_OUT
        if lead < min(1, max(size_of(text), size_of(fact)) / _LONG_BYTES) or _is_on_another_matter(
            text, fact, asked
        ):
            continue
        if _TELLS_CHANGE.search(text):
            least = _LONE_CHANGE if rank == 0 and len(rest) and lead > 0.7 else _CHANGE
        else:
            shared = asked.intersection(stems(fact))
            least = _RESTATEMENT if shared and shared.issubset(stems(text)) else np.inf
        if closeness >= least:
            found[other] = closeness
    return found


def _is_on_another_matter(text: str, fact: str, asked: set[str]) -> bool:
    """A question; news of someone else ("My sister moved"); or another of a kind ("production server" for the
    "staging server" that was asked about)."""
    subject = _SUBJECT.match(text)
    if _is_question(text) or (subject and not asked.union(stems(fact)).issuperset(stems(subject[1]))):
        return True
    missing = asked.difference(stems(text))
    kinds = {kind for name, kind in _compounds(fact) if name in missing}
    return any(kind in kinds for _, kind in _compounds(_TELLS_CHANGE.sub(" , ", text)))


def _is_question(text: str) -> bool:
    return text.rstrip().endswith("?") and not _SENTENCE_END.search(text)


def _compounds(text: str) -> list[tuple[str, str]]:
    """The stems of each two words in a row that both carry meaning."""
    return [(first[0], second[0]) for first, second in pairwise(map(stems, text.split())) if first and second]
