"""Stage functions that give turns their mentions, targets and queries, from the linking and evaluation pieces."""

from __future__ import annotations

from pathlib import Path

import pandas as pd

from crag_assets.errors import CragError
from crag_assets.evaluate import turn_sets
from crag_assets.evaluate.protocols import Family
from crag_assets.evaluate.sampling import sample_ids
from crag_assets.linking.config import ExtractionConfig
from crag_assets.linking.extract import extract_mentions, find_mentions, judge_attitudes
from crag_assets.linking.linker import Linker
from crag_assets.llm.messages import Ask
from crag_assets.recommend.queries import build_queries, column, find_targets
from crag_assets.recommend.query import queries_frame
from crag_assets.store.output import Output
from crag_assets.store.parquet import read_rows


def label_turns(
    turns: pd.DataFrame,
    linker: Linker,
    ask: Ask,
    config: ExtractionConfig,
    n: int | None,
    every: list[Path] | None,
) -> Output:
    """The model labels a fixed sample of `n` of `every` turn, and text matching the rest."""
    sample = sample_ids(read_rows(every, ["turn_id"])[0].to_pylist(), n) if every else turns["turn_id"]
    chosen = turns[turns["turn_id"].isin(sample)]
    rest = turns.drop(index=chosen.index)
    mentions = pd.concat([extract_mentions(chosen, linker, ask, config), find_mentions(rest, linker)])
    return Output(mentions, {"turns_by_model": len(chosen), "turns_by_text_matching": len(rest)})


def context_turns(queries: pd.DataFrame) -> pd.DataFrame:
    """A query has one time for all its turns, that of the last. A turn takes that of its shortest query."""
    longest_first = sorted(
        zip(queries["context"], column(queries, "created_at"), strict=True), key=lambda row: -len(row[0])
    )
    times = {each["turn_id"]: time for context, time in longest_first for each in context}
    said = {each["turn_id"]: each for context in queries["context"] for each in context}
    rows = pd.DataFrame(said.values(), columns=["turn_id", "text", "item_ids"])
    return rows.assign(created_at=[times[turn_id] for turn_id in said])


def read_context(queries: pd.DataFrame, linker: Linker, ask: Ask, config: ExtractionConfig) -> pd.DataFrame:
    return extract_mentions(context_turns(queries), linker, ask, config)


def judge_context(
    queries: pd.DataFrame, marks: pd.DataFrame, ask: Ask, config: ExtractionConfig
) -> pd.DataFrame:
    return judge_attitudes(context_turns(queries), marks, ask, config)


def make_targets(
    turns: pd.DataFrame,
    mentions: pd.DataFrame,
    items: pd.DataFrame,
    catalog: pd.DataFrame,
    family: Family | None,
    split: str,
    threshold: int,
    replies: pd.DataFrame | None,
) -> Output:
    """`replies` lists the turns to evaluate, where the protocol or the source does. Tuning has no `family`."""
    turns = turns[turns["split"] == split]
    mentions = mentions[mentions["turn_id"].isin(turns["turn_id"])]
    if family == "he":
        targets = turn_sets.as_he_has_them(replies, turns, mentions, items)
    else:
        targets = find_targets(turns, mentions, threshold)
        targets = targets if replies is None else targets[targets["turn_id"].isin(replies["turn_id"])]
    targets = turn_sets.described(targets, items, catalog)
    if family == "crag":
        queries = build_queries(turns, mentions, targets["turn_id"])
        named = pd.DataFrame(
            [(each.turn_id, item) for each in queries for item in each.named], columns=["turn_id", "item_id"]
        )
        targets = turn_sets.as_crag_has_them(targets, named, mentions, items, catalog)
    return turn_sets.with_ceiling(targets, family)


def make_queries(
    turns: pd.DataFrame, mentions: pd.DataFrame, targets: pd.DataFrame, threshold: int, needed: bool
) -> pd.DataFrame:
    if needed and targets.empty:
        raise CragError(
            "No reply in the evaluated split recommends a new item, so there is nothing to score. Check that "
            "the catalogue holds what the dialogues talk about, or give more dialogues."
        )
    turns = turns[turns["dialogue_id"].isin(targets["dialogue_id"])]
    mentions = mentions[mentions["turn_id"].isin(turns["turn_id"])]
    return queries_frame(build_queries(turns, mentions, column(targets, "turn_id"), threshold))
