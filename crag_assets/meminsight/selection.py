"""Which memories go into a prompt: the best or the newest, as many as fit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from crag_assets.store.columns import grouped
from crag_assets.store.schema import INT, Column

if TYPE_CHECKING:
    import pandas as pd

USAGE = (
    Column("memories", INT, "How many memories the prompt held."),
    Column("omitted", INT, "How many more were left out because the prompt had no room for them."),
)


class Shown(NamedTuple):
    text: str
    usage: dict[str, int]
    """The `USAGE` columns."""


def show(
    wanted: Sequence[str], lines: Mapping[str, str], max_chars: int | None, order: Sequence[str]
) -> Shown:
    """The lines of the first memories in `wanted` that fit in `max_chars`, arranged as they are in `order`."""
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
