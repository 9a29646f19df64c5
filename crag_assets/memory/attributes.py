"""The `attributes` table: what is annotated of each kind of row, and the pairs read back."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from crag_assets.crag.prompting import transcript
from crag_assets.dialogue.contexts import column, grouped, records
from crag_assets.dialogue.query import Query, Utterance
from crag_assets.llm.messages import Ask
from crag_assets.memory.annotate import Pair, annotate_texts, format_pairs
from crag_assets.memory.config import AnnotationConfig
from crag_assets.memory.prompts import Kind, Order
from crag_assets.retrievers.item_texts import item_texts
from crag_assets.sources.titles import with_year
from crag_assets.store.output import Output
from crag_assets.store.tables.memory import ATTRIBUTES

if TYPE_CHECKING:
    import pandas as pd

_DESCRIPTION_CHARS = 400
_PEOPLE = 4
DIALOGUE_CHARS = 6000


def turn_texts(memories: pd.DataFrame) -> dict[str, str]:
    """One line a turn, so that no text can pose as another speaker's turn."""
    return {
        memory_id: " ".join(f"{speaker}: {text}{f' (shares {caption})' if caption else ''}".split())
        for memory_id, speaker, text, caption in records(memories, "memory_id", "speaker", "text", "caption")
    }


def group_ids(memories: pd.DataFrame, by: str) -> dict[str, list[str]]:
    """The memories of each user or session, oldest first."""
    return dict(grouped(memories, by, "memory_id"))


def subject_texts(rows: pd.DataFrame, kind: Kind) -> dict[str, str]:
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


def annotate_rows(
    rows: pd.DataFrame, ask: Ask, config: AnnotationConfig, kind: Kind, order: Order, item_kind: str = "film"
) -> Output:
    texts = subject_texts(rows, kind)
    annotations = annotate_texts(
        list(texts.values()), ask, config, kind=kind, order=order, item_kind=item_kind, ids=list(texts)
    )
    table = ATTRIBUTES.frame(
        {"subject_id": name, "rank": rank, "kind": kind, "name": key, "value": value, "status": found.status}
        for name, found in zip(texts, annotations, strict=True)
        for rank, (key, value) in (enumerate(found.pairs, 1) if found.pairs else [(0, (None, None))])
    )
    lost = sum(found.status != "ok" for found in annotations)
    return Output(table, notes={"annotated": len(texts) - lost, "without_attributes": lost})


def annotate_retrieved(
    retrievals: pd.DataFrame,
    items: pd.DataFrame,
    ask: Ask,
    config: AnnotationConfig,
    item_kind: str = "film",
    order: Order = "priority",
) -> Output:
    """Entity-centric attributes of just the items that were retrieved for some turn."""
    wanted = only_items(items, column(retrievals, "item_id"))
    return annotate_rows(wanted, ask, config, "entity", order, item_kind)


def annotate_histories(
    cases: pd.DataFrame, items: pd.DataFrame, ask: Ask, config: AnnotationConfig, item_kind: str, order: Order
) -> Output:
    """Entity-centric attributes of just the items that are in some user's history."""
    return annotate_rows(only_items(items, remembered_items(cases)), ask, config, "entity", order, item_kind)


def remembered_items(cases: pd.DataFrame) -> list[str]:
    return list(dict.fromkeys(item for history in column(cases, "history") for item in history))


def item_titles(items: pd.DataFrame) -> dict[str, str]:
    return {name: with_year(title, year) for name, title, year in records(items, "item_id", "title", "year")}


def only_items(items: pd.DataFrame, item_ids: Iterable[str | None]) -> pd.DataFrame:
    return items[items["item_id"].isin(set(item_ids) - {None})]


def pairs_by_subject(attributes: pd.DataFrame) -> dict[str, list[Pair]]:
    """A subject whose annotation failed is absent."""
    pairs = defaultdict(list)
    for subject_id, name, value in records(attributes, "subject_id", "name", "value"):
        if name is not None:
            pairs[subject_id].append((name, value))
    return dict(pairs)


def attribute_strings(attributes: pd.DataFrame) -> dict[str, str]:
    """Each annotated subject's pairs as one line for a prompt: `[genre]<horror> [mood]<tense>`."""
    return {name: format_pairs(pairs) for name, pairs in pairs_by_subject(attributes).items()}


def with_attributes(lines: Mapping[str, str], attributes: pd.DataFrame | None) -> dict[str, str]:
    strings = {} if attributes is None else attribute_strings(attributes)
    return {name: f"{line} {strings[name]}" if name in strings else line for name, line in lines.items()}


def failures(attributes: pd.DataFrame | None) -> dict[str, str]:
    """The status of each subject that got no attributes."""
    if attributes is None:
        return {}
    return {name: status for name, status in records(attributes, "subject_id", "status") if status != "ok"}
