"""Memories, items and dialogues as the text of a prompt, and which of them fit into it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

from crag_assets.crag.prompting import transcript
from crag_assets.dialogue.query import Query, Utterance
from crag_assets.retrievers.item_texts import item_texts
from crag_assets.sources.titles import with_year
from crag_assets.store.columns import grouped, records
from crag_assets.store.schema import INT, Column

if TYPE_CHECKING:
    import pandas as pd


SubjectKind = Literal["turn", "session", "question", "entity", "request"]
"""What is annotated. `entity` is the entity-centric perspective; the others are conversation-centric."""

_DESCRIPTION_CHARS = 400
_PEOPLE = 4
DIALOGUE_CHARS = 6000
USAGE = (
    Column("memories", INT, "How many memories the prompt held."),
    Column("omitted", INT, "How many more were left out because the prompt had no room for them."),
)


def fill(template: str, **values: object) -> str:
    """Unlike `str.format`, this leaves any other brace in a user's prompt alone."""
    return re.sub(r"\{(\w+)\}", lambda found: str(values.get(found[1], found[0])), template)


def turn_texts(memories: pd.DataFrame) -> dict[str, str]:
    """One line a turn, so that no text can pose as another speaker's turn."""
    return {
        memory_id: " ".join(
            f"{speaker or 'Someone'}: {text}{f' (shares {caption})' if caption else ''}".split()
        )
        for memory_id, speaker, text, caption in records(memories, "memory_id", "speaker", "text", "caption")
    }


def group_ids(memories: pd.DataFrame, by: str) -> dict[str, list[str]]:
    """The memories of each user or session, oldest first."""
    return dict(grouped(memories, by, "memory_id"))


def subject_texts(rows: pd.DataFrame, kind: SubjectKind) -> dict[str, str]:
    """The text to annotate, by id, from rows of `memories`, `questions`, `items` or `memory_cases`."""
    if kind == "turn":
        return turn_texts(rows)
    if kind == "session":
        lines = turn_texts(rows)
        return {name: "\n".join(lines[i] for i in ids) for name, ids in group_ids(rows, "session_id").items()}
    if kind == "entity":
        return item_texts(rows, _PEOPLE, _DESCRIPTION_CHARS)
    if kind == "request":
        return {query.turn_id: transcript(query, DIALOGUE_CHARS) for query in case_queries(rows)}
    return dict(records(rows, "question_id", "text"))


def case_queries(cases: pd.DataFrame) -> list[Query]:
    """All that a model may see of each case's dialogue."""
    return [
        Query(case_id, [Utterance(**said) for said in context])
        for case_id, context in records(cases, "case_id", "context")
    ]


def item_titles(items: pd.DataFrame) -> dict[str, str]:
    return {name: with_year(title, year) for name, title, year in records(items, "item_id", "title", "year")}


class Shown(NamedTuple):
    text: str
    usage: dict[str, int]
    """The `USAGE` columns."""


def show(
    wanted: Sequence[str], lines: Mapping[str, str], max_chars: int | None, order: Sequence[str]
) -> Shown:
    """As many of `wanted` as fit, from its start, set out as they stand in `order`."""
    kept, size = set(), 0
    for name in wanted:
        size += len(lines[name]) + 1
        if max_chars is not None and size > max_chars:
            break
        kept.add(name)
    usage = {"memories": len(kept), "omitted": len(wanted) - len(kept)}
    return Shown("\n".join(lines[name] for name in order if name in kept), usage)


def show_newest(ids: Sequence[str], lines: Mapping[str, str], max_chars: int | None) -> Shown:
    """All of `ids`, which run from old to new; or, when they do not fit, the newest that do."""
    return show(ids[::-1], lines, max_chars, ids)


def top_memories(retrievals: pd.DataFrame, k: int) -> dict[str, list[str]]:
    """Each query's first `k` memories, best first. A query that found none gets an empty list."""
    best = retrievals[retrievals["rank"] <= k].sort_values("rank", kind="stable")
    return grouped(best, "question_id", "memory_id")
