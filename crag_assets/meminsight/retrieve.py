"""MemInsight's searches, which compare a query's attributes with each memory's.

A memory or query whose annotation failed is compared by its own text, so that none is lost.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from crag_assets.llm.embedder import Embedder, unit
from crag_assets.meminsight.attributes import pairs_by_subject
from crag_assets.meminsight.pairs import Pair, format_pairs
from crag_assets.meminsight.retrievals import Found, retrievals_frame
from crag_assets.meminsight.texts import SubjectKind, group_ids, subject_texts
from crag_assets.retrievers.vectors import VectorIndex, Vectors, top
from crag_assets.sources.spelling import padded_words
from crag_assets.store.columns import among, grouped, records

Mode = Literal["attribute", "mean", "whole"]


class _Subject(NamedTuple):
    text: str
    pairs: Sequence[Pair]
    speaker: str | None = None


Pool = tuple[Sequence[str], Sequence[str]]
"""Some queries' ids, and the ids of the memories that they may find, newest first so that those win ties."""


def search_turns(
    memories: pd.DataFrame,
    attributes: pd.DataFrame,
    questions: pd.DataFrame,
    question_attributes: pd.DataFrame,
    mode: Mode,
    depth: int,
    embedder: Embedder | None = None,
) -> pd.DataFrame:
    owned, asked = group_ids(memories, "user_id"), grouped(questions, "user_id", "question_id")
    stored = _subjects(memories, "turn", attributes)
    queries = _subjects(questions, "question", question_attributes)
    pools = [(ids, owned.get(user_id, [])[::-1]) for user_id, ids in asked.items()]
    return _retrieve(stored, queries, pools, mode, depth, embedder)


def search_histories(
    items: pd.DataFrame,
    attributes: pd.DataFrame,
    cases: pd.DataFrame,
    case_attributes: pd.DataFrame,
    mode: Mode,
    depth: int,
    embedder: Embedder | None = None,
) -> pd.DataFrame:
    stored = _subjects(items[among(items["item_id"], attributes["subject_id"])], "entity", attributes)
    queries = _subjects(cases, "request", case_attributes)
    pools = [([case_id], history[::-1]) for case_id, history in records(cases, "case_id", "history")]
    return _retrieve(stored, queries, pools, mode, depth, embedder)


def _subjects(rows: pd.DataFrame, kind: SubjectKind, attributes: pd.DataFrame) -> dict[str, _Subject]:
    texts, pairs = subject_texts(rows, kind), pairs_by_subject(attributes)
    speakers = dict(records(rows, "memory_id", "speaker")) if kind == "turn" else {}
    return {name: _Subject(text, pairs.get(name, ()), speakers.get(name)) for name, text in texts.items()}


def _retrieve(
    stored: Mapping[str, _Subject],
    queries: Mapping[str, _Subject],
    pools: Sequence[Pool],
    mode: Mode,
    depth: int,
    embedder: Embedder | None,
) -> pd.DataFrame:
    if mode != "attribute":
        assert embedder
        of_memory, of_query = _vectors(stored, mode, embedder), _vectors(queries, mode, embedder)

    def search(query_ids: Sequence[str], memory_ids: Sequence[str]) -> Found:
        if mode == "attribute":
            return _by_attributes([stored[i] for i in memory_ids], [queries[i] for i in query_ids], depth)
        index = VectorIndex(np.stack([of_memory[i] for i in memory_ids]))
        return (index.search(of_query[i], depth) for i in query_ids)

    return retrievals_frame((asked, known, search(asked, known)) for asked, known in pools if known)


def _by_attributes(memories: list[_Subject], queries: list[_Subject], depth: int) -> Found:
    """Each value that the two share counts by its rarity, and twice when its name agrees too.

    A shared name alone says nothing, as nearly every film has a genre. No match finds nothing.
    """
    holders: dict[str, set[int]] = defaultdict(set)
    named: dict[Pair, list[int]] = defaultdict(list)
    unannotated = {}
    for row, memory in enumerate(memories):
        for name, value in _folded(memory.pairs):
            holders[value].add(row)
            named[name, value].append(row)
        if not memory.pairs:
            unannotated[row] = padded_words(memory.text)
    for query in queries:
        scores, text = np.zeros(len(memories), np.float32), padded_words(query.text)
        wanted = _folded(query.pairs) or [("", value) for value in holders if value in text]
        for name, value in wanted:
            rows = [*holders.get(value, ()), *(row for row, words in unannotated.items() if value in words)]
            if rows:
                rarity = math.log1p(len(memories) / len(rows))
                scores[rows] += rarity
                scores[named.get((name, value), [])] += rarity
        best = top(scores, depth)
        best = best[scores[best] > 0]
        yield best, scores[best]


def _folded(pairs: Sequence[Pair]) -> list[Pair]:
    folded = dict.fromkeys((name, padded_words(value)) for name, value in pairs)
    return [(name, words) for name, words in folded if words.strip()]


def _vectors(subjects: Mapping[str, _Subject], mode: Mode, embedder: Embedder) -> dict[str, Vectors]:
    """Unit vectors: a mean left short would count against memories with varied attributes."""
    parts = {name: _parts(subject, mode) for name, subject in subjects.items()}
    distinct = list(dict.fromkeys(text for texts in parts.values() for text in texts))
    embedded = dict(zip(distinct, embedder.embed(distinct), strict=True)) if distinct else {}
    return {name: unit(np.sum([embedded[text] for text in texts], axis=0)) for name, texts in parts.items()}


def _parts(subject: _Subject, mode: Mode) -> list[str]:
    if not subject.pairs:
        return [subject.text]
    if mode == "mean":
        return [format_pairs([pair]) for pair in subject.pairs]
    whole = format_pairs(subject.pairs)
    return [f"{subject.speaker}: {whole}" if subject.speaker else whole]
