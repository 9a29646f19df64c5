"""Which memories go into a prompt."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from crag_assets.dialogue.contexts import grouped

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, slots=True)
class Shown:
    text: str
    memories: int
    omitted: int

    @property
    def usage(self) -> dict[str, int]:
        return {"memories": self.memories, "omitted": self.omitted}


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
    return Shown("\n".join(lines[name] for name in order if name in kept), len(kept), len(wanted) - len(kept))


def show_newest(ids: Sequence[str], lines: Mapping[str, str], max_chars: int | None) -> Shown:
    """All of `ids`, which run from old to new; or, when they do not fit, the newest that do."""
    return show(ids[::-1], lines, max_chars, ids)


def top_memories(retrievals: pd.DataFrame, k: int) -> dict[str, list[str]]:
    """Each query's first `k` memories, best first. A query that found none gets an empty list."""
    best = retrievals[retrievals["rank"] <= k].sort_values("rank", kind="stable")
    return grouped(best, "question_id", "memory_id")
