"""Cases of recommendation from memory, made from the test dialogues of seekers who came back."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING

from crag_assets.dialogue.contexts import build_queries, find_targets, is_positive
from crag_assets.dialogue.query import Query
from crag_assets.errors import CragError
from crag_assets.meminsight.histories import SeekerHistories
from crag_assets.store.columns import grouped
from crag_assets.store.tables.conversations import MEMORY_CASES

if TYPE_CHECKING:
    import pandas as pd


def returning_cases(turns: pd.DataFrame, mentions: pd.DataFrame) -> pd.DataFrame:
    """One case a test dialogue: its first recommendation after the seeker has spoken.

    The history is what that seeker named in earlier test dialogues. A target may be in it, as it may in life.
    """
    tested = turns[turns["split"] == "test"]
    histories = SeekerHistories(tested, mentions)
    targets = grouped(find_targets(tested, mentions), "turn_id", "item_id")
    firsts: dict[str, Query] = {}
    for query in build_queries(tested, mentions, targets):
        if any(said.is_seeker for said in query.context):
            firsts.setdefault(query.dialogue_id, query)
    rows = [
        {
            "case_id": query.turn_id,
            "dialogue_id": dialogue_id,
            "user_id": query.user_id,
            "context": [asdict(said) for said in query.context],
            "named": query.named,
            "history": history[::-1],
            "targets": targets[query.turn_id],
        }
        for dialogue_id, query in firsts.items()
        if (
            history := [
                item for item, attitude in histories.before(dialogue_id).items() if is_positive(attitude, 0)
            ]
        )
    ]
    if not rows:
        raise CragError("No seeker has a test dialogue after one in which they named an item.")
    return MEMORY_CASES.frame(rows)
