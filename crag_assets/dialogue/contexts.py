"""From turns and their mentions to what is asked (queries) and what is hoped for (targets)."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from crag_assets.dialogue.query import Query, Utterance
from crag_assets.store.tables.recommending import TARGETS

if TYPE_CHECKING:
    import pandas as pd

Said = dict[str, dict[str, int | None]]
"""For each turn, its linked items in order, each with the speaker's attitude."""


def column(rows: pd.DataFrame, name: str) -> list[Any]:
    """A column as plain Python values, with None for what is missing."""
    return pa.array(rows[name], from_pandas=True).to_pylist()


def records(rows: pd.DataFrame, *names: str) -> Iterator[tuple[Any, ...]]:
    return zip(*(column(rows, name) for name in names), strict=True)


def grouped(rows: pd.DataFrame, by: str, name: str) -> defaultdict[str, list[Any]]:
    """One column's values, in order, for each value of another."""
    groups = defaultdict(list)
    for key, value in records(rows, by, name):
        groups[key].append(value)
    return groups


def is_positive(attitude: int | None, threshold: int) -> bool:
    """A mention that nothing has judged counts."""
    return attitude is None or attitude >= threshold


def said_by_turn(mentions: pd.DataFrame) -> Said:
    said: Said = defaultdict(dict)
    for turn_id, item_id, attitude in records(mentions, "turn_id", "item_id", "attitude"):
        if item_id is not None:
            said[turn_id][item_id] = attitude
    return dict(said)


def ancestors(turn_id: str, parents: dict[str, str | None]) -> Iterator[str]:
    """The turns before this one, nearest first."""
    parent = parents[turn_id]
    while parent is not None:
        yield parent
        parent = parents[parent]


def parents_of(turns: pd.DataFrame) -> dict[str, str | None]:
    return dict(records(turns, "turn_id", "parent_id"))


def find_targets(turns: pd.DataFrame, mentions: pd.DataFrame, threshold: int = 0) -> pd.DataFrame:
    """The items that a recommender names, not unfavourably, and that the dialogue had not named before."""
    said, parents = said_by_turn(mentions), parents_of(turns)
    replies = turns[~turns["is_seeker"].astype(bool) & turns["turn_id"].isin(said)]
    rows = []
    for turn_id, dialogue_id, split in records(replies, "turn_id", "dialogue_id", "split"):
        named = {item for earlier in ancestors(turn_id, parents) for item in said.get(earlier, ())}
        new = [
            item
            for item, feeling in said[turn_id].items()
            if is_positive(feeling, threshold) and item not in named
        ]
        rows += [
            {"turn_id": turn_id, "position": at, "dialogue_id": dialogue_id, "split": split, "item_id": item}
            for at, item in enumerate(new)
        ]
    return TARGETS.frame(rows)


def make_query(turn_id: str, context: Sequence[Utterance], threshold: int = 0, **fields: Any) -> Query:
    """An item is liked if the seeker's last word on it was positive; failing any, the recommender's."""
    attitudes: dict[str, int | None] = {}
    seekers = set()
    for said in context:
        for item_id, attitude in zip(said.item_ids, said.attitudes, strict=True):
            if said.is_seeker or item_id not in seekers:
                attitudes[item_id] = attitude
            if said.is_seeker:
                seekers.add(item_id)
    liked = [item_id for item_id, attitude in attitudes.items() if is_positive(attitude, threshold)]
    return Query(turn_id, context, named=list(attitudes), liked=liked, **fields)


def build_queries(
    turns: pd.DataFrame, mentions: pd.DataFrame, turn_ids: Iterable[str], threshold: int = 0
) -> list[Query]:
    """The query for each of these replies: all that comes before it, and nothing of the reply itself."""
    said, parents = said_by_turn(mentions), parents_of(turns)
    row_of = {turn_id: row for row, turn_id in enumerate(parents)}
    is_seeker, text, dialogue_id, split, user_id, created_at = (
        column(turns, name) for name in ("is_seeker", "text", "dialogue_id", "split", "user_id", "created_at")
    )

    @cache
    def utterance(turn_id: str) -> Utterance:
        row, items = row_of[turn_id], said.get(turn_id, {})
        return Utterance(turn_id, is_seeker[row], text[row], list(items), list(items.values()))

    queries = []
    for turn_id in dict.fromkeys(turn_ids):
        row, earlier = row_of[turn_id], list(ancestors(turn_id, parents))
        queries.append(
            make_query(
                turn_id,
                [utterance(name) for name in reversed(earlier)],
                threshold,
                dialogue_id=dialogue_id[row],
                split=split[row],
                user_id=user_id[row],
                created_at=created_at[row_of[earlier[0]]] if earlier else None,
            )
        )
    return queries
