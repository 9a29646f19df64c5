"""The turns that a baseline learns from, and those that stop its training."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from crag_assets.dialogue.contexts import build_queries, find_targets
from crag_assets.dialogue.query import Query, Utterance
from crag_assets.errors import CragError
from crag_assets.retrievers.matrix import positions
from crag_assets.store.columns import among, grouped, records

if TYPE_CHECKING:
    import pandas as pd

HELD_OUT = 0.1
_MAX_VALIDATION_TURNS = 5_000


class Recommending(NamedTuple):
    """A turn in which the recommender names items of the catalogue that are new to the dialogue."""

    query: Query
    reply: Utterance
    columns: list[int]
    """Those items' places in the catalogue."""


@dataclass(frozen=True)
class TrainingData:
    catalog: list[str]
    training: list[Recommending]
    validation: list[Recommending]
    dialogue_ids: list[str]

    @classmethod
    def of(
        cls,
        catalog: pd.DataFrame,
        turns: pd.DataFrame | None,
        mentions: pd.DataFrame | None,
        splits: Sequence[str],
        max_turns: int,
    ) -> TrainingData:
        """If the validation split is being scored, or is empty, the newest training dialogues take its place."""
        column_of = positions(catalog["item_id"])
        if turns is None or mentions is None:
            return cls([*column_of], [], [], [])
        turns = turns[turns["split"].isin(splits)]
        mentions = mentions[among(mentions["turn_id"], turns["turn_id"])]
        targets = find_targets(turns, mentions)
        targets = targets[targets["item_id"].isin(column_of)]
        began = turns.groupby("dialogue_id")["created_at"].min()
        replies = turns[among(turns["turn_id"], targets["turn_id"])]
        replies = replies.assign(began=began[replies["dialogue_id"]].array)
        replies = replies.sort_values("began", kind="stable", na_position="first")
        is_held_out = replies["split"] != "train"
        if not is_held_out.any():
            dialogues = replies["dialogue_id"].drop_duplicates()
            is_held_out = replies["dialogue_id"].isin(dialogues.tail(max(1, int(HELD_OUT * len(dialogues)))))
        recommended = grouped(targets, "turn_id", "item_id")

        def recommending(rows: pd.DataFrame) -> list[Recommending]:
            queries = build_queries(turns, mentions, rows["turn_id"].tolist())
            return [
                Recommending(
                    query,
                    Utterance(turn_id, False, text, recommended[turn_id]),
                    [column_of[item_id] for item_id in recommended[turn_id]],
                )
                for query, (turn_id, text) in zip(queries, records(rows, "turn_id", "text"), strict=True)
            ]

        training, validation = replies[~is_held_out].tail(max_turns), replies[is_held_out]
        seen = turns["dialogue_id"].unique().tolist()
        return cls(
            [*column_of], recommending(training), recommending(validation.tail(_MAX_VALIDATION_TURNS)), seen
        )

    def require_turns(self, system: str) -> None:
        if not self.training:
            raise CragError(
                f"{system} learns from dialogues in which the recommender names an item of the catalogue, and "
                "the training data has fewer than two. Add dialogues, or use ease or ranker."
            )
