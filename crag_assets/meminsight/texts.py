"""Memories, items and dialogues as the text of a prompt."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Literal

from crag_assets.crag.prompting import transcript
from crag_assets.dialogue.query import Query, Utterance
from crag_assets.retrievers.item_texts import item_texts
from crag_assets.sources.titles import with_year
from crag_assets.store.columns import grouped, records

if TYPE_CHECKING:
    import pandas as pd


SubjectKind = Literal["turn", "session", "question", "entity", "request"]
"""What is annotated. `entity` is the entity-centric perspective; the others are conversation-centric."""

_DESCRIPTION_CHARS = 400
_PEOPLE = 4
DIALOGUE_CHARS = 6000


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
