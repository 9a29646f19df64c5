"""Builds from turns and their mentions what a system is asked (queries) and what it should find (targets)."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import compress
from typing import TYPE_CHECKING, Any

from crag_assets.dialogue.query import Query, Utterance
from crag_assets.store.columns import among, column, records
from crag_assets.store.tables.recommending import TARGETS

if TYPE_CHECKING:
    import pandas as pd

Said = dict[str, dict[str, int | None]]
"""For each turn, its linked items in order, each with the speaker's attitude."""


def is_positive(attitude: int | None, threshold: int) -> bool:
    """A mention whose attitude is unknown counts as positive."""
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


def _paths(turn_ids: Iterable[str], parents: dict[str, str | None]) -> Iterator[tuple[str, bool, list[str]]]:
    """Give each turn, whether it continues the turn given before it, and the turns that lead to it, oldest first.

    For a turn that continues, these begin at that earlier turn, so that a long dialogue is walked only once.
    """
    last = None
    for turn_id in turn_ids:
        earlier = []
        for name in ancestors(turn_id, parents):
            earlier.append(name)
            if name == last:
                break
        yield turn_id, earlier[-1:] == [last], earlier[::-1]
        last = turn_id


def parents_of(turns: pd.DataFrame) -> dict[str, str | None]:
    return dict(records(turns, "turn_id", "parent_id"))


def find_targets(turns: pd.DataFrame, mentions: pd.DataFrame, threshold: int = 0) -> pd.DataFrame:
    """Find the items that a recommender names, not unfavourably, and that the dialogue had not named before."""
    said, parents = said_by_turn(mentions), parents_of(turns)
    replies = turns[~turns["is_seeker"].astype(bool) & among(turns["turn_id"], said)]
    places = {turn_id: place for turn_id, *place in records(replies, "turn_id", "dialogue_id", "split")}
    rows, named = [], set[str]()
    for turn_id, continues, earlier in _paths(places, parents):
        named = named if continues else set()
        named.update(*(said.get(name, ()) for name in earlier))
        dialogue_id, split = places[turn_id]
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


class _DialogueSoFar:
    """Follows a dialogue turn by turn, and keeps track of the items that are named and liked.

    The seeker's last mention of an item decides whether it is liked. If there is none, the recommender's does.
    """

    def __init__(self, threshold: int) -> None:
        self.threshold = threshold
        self.context: list[Utterance] = []
        self.is_liked: dict[str, bool] = {}
        self.named_by_seeker: set[str] = set()

    def extend(self, utterances: Iterable[Utterance]) -> None:
        for said in utterances:
            self.context.append(said)
            for item_id, attitude in zip(said.item_ids, said.attitudes, strict=True):
                if said.is_seeker or item_id not in self.named_by_seeker:
                    self.is_liked[item_id] = is_positive(attitude, self.threshold)
                if said.is_seeker:
                    self.named_by_seeker.add(item_id)

    def query(self, turn_id: str, **fields: Any) -> Query:
        liked = list(compress(self.is_liked, self.is_liked.values()))
        return Query(turn_id, self.context.copy(), named=list(self.is_liked), liked=liked, **fields)


def make_query(turn_id: str, context: Iterable[Utterance], threshold: int = 0, **fields: Any) -> Query:
    dialogue = _DialogueSoFar(threshold)
    dialogue.extend(context)
    return dialogue.query(turn_id, **fields)


def build_queries(
    turns: pd.DataFrame, mentions: pd.DataFrame, turn_ids: Iterable[str], threshold: int = 0
) -> list[Query]:
    """Build the query for each of these replies. It holds all that comes before the reply, and nothing of the reply."""
    said, parents = said_by_turn(mentions), parents_of(turns)
    row_of = {turn_id: row for row, turn_id in enumerate(parents)}
    is_seeker, text, dialogue_id, split, user_id, created_at = (
        column(turns, name) for name in ("is_seeker", "text", "dialogue_id", "split", "user_id", "created_at")
    )

    @cache
    def utterance(turn_id: str) -> Utterance:
        row, items = row_of[turn_id], said.get(turn_id, {})
        return Utterance(turn_id, is_seeker[row], text[row], list(items), list(items.values()))

    queries, dialogue = [], _DialogueSoFar(threshold)
    for turn_id, continues, earlier in _paths(dict.fromkeys(turn_ids), parents):
        dialogue = dialogue if continues else _DialogueSoFar(threshold)
        dialogue.extend(map(utterance, earlier))
        row, time = row_of[turn_id], created_at[row_of[earlier[-1]]] if earlier else None
        queries.append(
            dialogue.query(
                turn_id, dialogue_id=dialogue_id[row], split=split[row], user_id=user_id[row], created_at=time
            )
        )
    return queries
