"""Recommendation from a user's remembered items."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from crag_assets.crag.catalog import Catalog
from crag_assets.crag.listing import ask_for_titles
from crag_assets.crag.prompting import Prompt
from crag_assets.dialogue.contexts import column, records
from crag_assets.dialogue.lists import Listing
from crag_assets.evaluate.metrics import score_rows, summarise
from crag_assets.evaluate.ranking import rank_measures
from crag_assets.llm.messages import Ask
from crag_assets.memory.attributes import (
    DIALOGUE_CHARS,
    case_queries,
    failures,
    item_titles,
    subject_texts,
    with_attributes,
)
from crag_assets.memory.judge import judge, judged_scores
from crag_assets.memory.prompts import JudgeConfig, fill
from crag_assets.memory.shown import show, show_newest, top_memories
from crag_assets.memory.usage import usage_scores
from crag_assets.store.output import Output
from crag_assets.store.tables.memory import MEMORY_RECOMMENDATIONS

if TYPE_CHECKING:
    import pandas as pd

    from crag_assets.linking.linker import Linker

CUTOFFS = (1, 5, 10)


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
    wording = Prompt(
        instruction=fill(instruction, item_kind=item_kind, count=count), max_chars=DIALOGUE_CHARS
    )
    failed = {name: Listing((), status) for name, status in failures(case_attributes).items()}
    asked = [query for query in case_queries(cases) if query.turn_id not in failed]
    listings = failed | ask_for_titles(asked, Catalog(titles, linker), ask, wording, count, hints)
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
        ids = _new(history[::-1], named)[: max(CUTOFFS)]
        usage = {"memories": len(ids), "omitted": 0}
        rows.append(
            {"case_id": name, "titles": [titles[i] for i in ids], "item_ids": ids, "status": "ok", **usage}
        )
    return MEMORY_RECOMMENDATIONS.frame(rows)


def judge_recommendations(
    recommendations: pd.DataFrame,
    cases: pd.DataFrame,
    items: pd.DataFrame,
    ask: Ask,
    config: JudgeConfig,
    item_kind: str = "film",
) -> pd.DataFrame:
    """The judge weighs the first title that the dialogue had not named against the real recommendation."""
    titles, dialogues = item_titles(items), subject_texts(cases, "request")
    truth = {name: rest for name, *rest in records(cases, "case_id", "targets", "named")}
    materials = {}
    for name, listed, ids in records(recommendations, "case_id", "titles", "item_ids"):
        targets, named = truth[name]
        first = next(
            (titles.get(i, title) for title, i in zip(listed, ids, strict=True) if i not in named), None
        )
        real = "; ".join(titles[target] for target in targets)
        materials[name] = first and f"{dialogues[name]}\n\nReally recommended: {real}\nSuggested: {first}"
    return judge(materials, dict(records(recommendations, "case_id", "status")), ask, config, item_kind)


def score_recommendations(
    recommendations: pd.DataFrame, cases: pd.DataFrame, judgements: pd.DataFrame | None = None
) -> Output:
    """Means per case. Titles that match no item, repeats and items already named give up their places."""
    ids, dialogue_ids = column(cases, "case_id"), column(cases, "dialogue_id")
    rows = recommendations.set_index("case_id").loc[ids].reset_index()
    units, ranks = [], []
    for unit, (listed, (targets, named)) in enumerate(
        zip(column(rows, "item_ids"), records(cases, "targets", "named"), strict=True)
    ):
        places = {item_id: rank for rank, item_id in enumerate(_new(listed, named), 1)}
        units += [unit] * len(targets)
        ranks += [places.get(target, 0) for target in targets]
    measures = rank_measures(np.array(units), np.array(ranks), CUTOFFS)
    parts = [
        score_rows(ids, dialogue_ids, measures, (rows["status"] != "ok").tolist(), [[]] * len(ids)),
        usage_scores(ids, dialogue_ids, rows),
        *([] if judgements is None else judged_scores(judgements, dict(zip(ids, dialogue_ids, strict=True)))),
    ]
    return summarise(pa.concat_tables(parts))


def _new(item_ids: Sequence[str | None], named: Sequence[str]) -> list[str]:
    return [item_id for item_id in dict.fromkeys(item_ids) if item_id is not None and item_id not in named]
