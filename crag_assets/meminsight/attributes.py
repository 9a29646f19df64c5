"""The table of attributes, and the forms in which later steps read it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING

from crag_assets.meminsight.pairs import Pair, format_pairs
from crag_assets.store.columns import records
from crag_assets.store.schema import INT, TEXT, Column, Table

if TYPE_CHECKING:
    import pandas as pd

ATTRIBUTES = Table(
    "attributes",
    "One row per attribute that a model gave a memory or a query. One that got none has one row, of rank 0.",
    ("subject_id", "rank"),
    (
        Column(
            "subject_id", TEXT, "The turn's `memory_id`, or the session's, question's, item's or case's id."
        ),
        Column("rank", INT, "Place in the model's reply, from 1."),
        Column("kind", TEXT, "`turn`, `session`, `question`, `entity` (an item) or `request` (a case)."),
        Column("name", TEXT, "The attribute's name, in lower case."),
        Column("value", TEXT, "Its value."),
        Column("status", TEXT, "`ok`, `failed`, or `refused`, which covers a reply that holds no pair."),
    ),
    labels=("dataset", "model"),
)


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
