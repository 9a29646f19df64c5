"""The stages that make `mentions`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pyarrow as pa

from crag_assets.linking.config import ExtractionConfig
from crag_assets.linking.linker import Linker
from crag_assets.linking.mention import Mention
from crag_assets.linking.namesakes import Clues
from crag_assets.linking.reading import match_mentions, read_attitudes, read_mentions
from crag_assets.llm.messages import Ask
from crag_assets.store.tables.sources import MENTIONS

if TYPE_CHECKING:
    import pandas as pd


def find_mentions(turns: pd.DataFrame, linker: Linker) -> pd.DataFrame:
    """Mentions by text matching alone. Only a plain dislike has an attitude."""
    turn_ids, texts = _columns(turns)
    return _frame(turn_ids, match_mentions(texts, linker, clues=_clues(turns)))


def extract_mentions(turns: pd.DataFrame, linker: Linker, ask: Ask, config: ExtractionConfig) -> pd.DataFrame:
    """Mentions and attitudes as an LLM reads them. A mention that reflection dropped has no item."""
    turn_ids, texts = _columns(turns)
    return _frame(turn_ids, read_mentions(texts, linker, ask, config, turn_ids, _clues(turns)))


def judge_attitudes(
    turns: pd.DataFrame, marks: pd.DataFrame, ask: Ask, config: ExtractionConfig
) -> pd.DataFrame:
    """The data set's own mentions in these turns, with attitudes read from each turn's text."""
    texts = dict(zip(*_columns(turns), strict=True))
    marked: dict[str, list[Mention]] = {}
    for row in MENTIONS.conform(marks[marks["turn_id"].isin(texts)]).to_pylist():
        marked.setdefault(row["turn_id"], []).append(Mention(*(row[name] for name in Mention._fields)))
    rows = read_attitudes(
        list(marked), [texts[turn_id] for turn_id in marked], list(marked.values()), ask, config
    )
    return _frame(list(marked), rows)


def _columns(turns: pd.DataFrame) -> tuple[list[str], list[str]]:
    return turns["turn_id"].tolist(), turns["text"].fillna("").tolist()


def _clues(turns: pd.DataFrame) -> list[Clues]:
    times = pa.array(turns["created_at"], from_pandas=True).to_pylist() if "created_at" in turns else ()
    return list(map(Clues, times))


def _frame(turn_ids: Sequence[str], mentions: Sequence[Sequence[Mention]]) -> pd.DataFrame:
    rows = [
        (turn_id, position, *mention)
        for turn_id, row in zip(turn_ids, mentions, strict=True)
        for position, mention in enumerate(row)
    ]
    names = ("turn_id", "position", *Mention._fields)
    return MENTIONS.frame(pa.table(dict(zip(names, zip(*rows, strict=True), strict=False))))
