"""Recommendation from a user's remembered items."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pydantic import Field

from crag_assets.config import Config
from crag_assets.crag.catalog import Catalog
from crag_assets.crag.listing import ask_for_titles
from crag_assets.crag.prompting import Prompt
from crag_assets.dialogue.lists import Listing
from crag_assets.llm.messages import Ask
from crag_assets.meminsight.attributes import failures, with_attributes
from crag_assets.meminsight.judge import RecommendationJudge
from crag_assets.meminsight.selection import USAGE, show, show_newest, top_memories
from crag_assets.meminsight.texts import DIALOGUE_CHARS, case_queries, fill, item_titles
from crag_assets.store.columns import records
from crag_assets.store.schema import TEXT, TEXTS, Column, Table
from crag_assets.store.tables.recommending import STATUS

if TYPE_CHECKING:
    import pandas as pd

    from crag_assets.linking.linker import Linker


CUTOFFS = (1, 5, 10)


MEMORY_RECOMMENDATIONS = Table(
    "memory_recommendations",
    "One row per case, with what was recommended from memory.",
    ("case_id",),
    (
        Column("case_id", TEXT, "The case's id in `memory_cases`."),
        Column("titles", TEXTS, "The titles as listed, best first."),
        Column("item_ids", TEXTS, "The item of each title; null for a title that matches none."),
        *USAGE,
        STATUS,
    ),
    labels=("system", "model"),
)


class MemoryRecommendConfig(Config):
    k: int = Field(10, ge=1, le=1000)
    """Retrieved items of the user's history that the prompt shows."""
    max_history: int | None = Field(None, ge=1)
    """Only a user's newest items are remembered. By default all, or 15 when the annotator is embedded."""
    instruction: str = (
        "You recommend {item_kind}s. Read the conversation, and list the {count} {item_kind}s that the "
        "recommender should suggest next, best first. Leave out any that the conversation has already named."
    )
    """What the recommending model is told."""
    opening: str = "From this seeker's history:"
    """Introduces the memories."""
    judge: RecommendationJudge = RecommendationJudge()
    """The measures of the first title in each list."""


def recommend_from_memory(
    cases: pd.DataFrame,
    items: pd.DataFrame,
    linker: Linker,
    ask: Ask,
    instruction: str,
    item_kind: str = "film",
    opening: str | None = None,
    max_chars: int | None = None,
    attributes: pd.DataFrame | None = None,
    retrievals: pd.DataFrame | None = None,
    k: int = 10,
    case_attributes: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """From the first `k` of `retrievals`, or else the whole history; without an `opening`, from no memory."""
    titles = item_titles(items)
    lines = with_attributes(titles, attributes)
    found = None if retrievals is None else top_memories(retrievals, k)
    shown = {
        name: show_newest(history if opening else [], lines, max_chars)
        if found is None
        else show(found[name], lines, max_chars, found[name])
        for name, history in records(cases, "case_id", "history")
    }
    hints = {name: f"{opening}\n{each.text}" for name, each in shown.items() if each.text}
    count = max(CUTOFFS)
    prompt = Prompt(instruction=fill(instruction, item_kind=item_kind, count=count), max_chars=DIALOGUE_CHARS)
    failed = {name: Listing((), status) for name, status in failures(case_attributes).items()}
    asked = [query for query in case_queries(cases) if query.turn_id not in failed]
    listings = failed | ask_for_titles(asked, Catalog(titles, linker), ask, prompt, count, hints)
    return MEMORY_RECOMMENDATIONS.frame(
        {
            "case_id": name,
            "titles": [entry.title for entry in listings[name].entries],
            "item_ids": [entry.item_id for entry in listings[name].entries],
            "status": listings[name].status,
            **memories.usage,
        }
        for name, memories in shown.items()
    )


def recommend_recent(cases: pd.DataFrame, items: pd.DataFrame) -> pd.DataFrame:
    """The baseline without an LLM: the user's own items again, newest first."""
    titles, rows = item_titles(items), []
    for name, history, named in records(cases, "case_id", "history", "named"):
        ids = unnamed(history[::-1], named)[: max(CUTOFFS)]
        usage = {"memories": len(ids), "omitted": 0}
        rows.append(
            {"case_id": name, "titles": [titles[i] for i in ids], "item_ids": ids, "status": "ok", **usage}
        )
    return MEMORY_RECOMMENDATIONS.frame(rows)


def unnamed(item_ids: Sequence[str | None], named: Sequence[str]) -> list[str]:
    return [item_id for item_id in dict.fromkeys(item_ids) if item_id is not None and item_id not in named]
