"""What the ranker learns from: each turn that names a new item, with the dialogue before it."""

from __future__ import annotations

from dataclasses import dataclass, fields

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from crag_assets.dialogue.contexts import build_queries, find_targets, grouped
from crag_assets.dialogue.query import Query
from crag_assets.retrievers.ranker.reading import Reading


@dataclass(frozen=True)
class Examples:
    """Oldest first. A seeker's own favourites count too: they show what goes with what."""

    reading: Reading
    targets: sparse.csr_array
    """Binary (turns, catalogue)."""
    is_seeker: NDArray[np.bool_]
    dialogues: NDArray[np.intp]
    """Each turn's dialogue, numbered from 0."""

    def __getitem__(self, rows: slice | NDArray[np.intp]) -> Examples:
        return Examples(*(getattr(self, field.name)[rows] for field in fields(self)))

    def __len__(self) -> int:
        return len(self.dialogues)

    @property
    def ages(self) -> NDArray[np.float32]:
        """From 1 for the oldest turn to 0 for the newest."""
        return np.linspace(1, 0, len(self), dtype=np.float32)

    @property
    def by_dialogue(self) -> sparse.csr_array:
        """Binary (dialogues, turns)."""
        places = self.dialogues.astype(np.int32), np.arange(len(self), dtype=np.int32)
        return sparse.csr_array((np.ones(len(self), np.float32), places))


def naming_turns(
    turns: pd.DataFrame, mentions: pd.DataFrame, limit: int
) -> tuple[list[Query], list[list[str]], NDArray[np.bool_]]:
    """The newest `limit` of them, as queries, the items that they name, and whether the seeker spoke."""
    began = turns.groupby("dialogue_id", sort=False)["created_at"].min()
    oldest_first = pd.Index(began.sort_values(kind="stable", na_position="first").index)
    turns = turns.iloc[np.argsort(oldest_first.get_indexer(turns["dialogue_id"]), kind="stable")]
    naming = turns[turns["turn_id"].isin(mentions["turn_id"][mentions["item_id"].notna()])]
    turns = turns[turns["dialogue_id"].isin(naming["dialogue_id"].tail(limit))]
    mentions = mentions[mentions["turn_id"].isin(turns["turn_id"])]
    named = grouped(find_targets(turns.assign(is_seeker=False), mentions), "turn_id", "item_id")
    is_seeker = turns["is_seeker"][turns["turn_id"].isin(named)].to_numpy(bool)
    return build_queries(turns, mentions, named), list(named.values()), is_seeker
