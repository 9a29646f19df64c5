"""What a returning user said in earlier dialogues: for CRAG's query and prompt, and as cases to recommend for."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from pydantic import Field

from crag_assets.config import Config
from crag_assets.dialogue.contexts import build_queries, find_targets, is_positive, said_by_turn
from crag_assets.dialogue.query import Query, queries_frame, read_queries
from crag_assets.errors import CragError
from crag_assets.meminsight.texts import fill, item_titles
from crag_assets.store.columns import grouped, records
from crag_assets.store.tables.conversations import MEMORY_CASES

if TYPE_CHECKING:
    import pandas as pd


Attitudes = dict[str, int | None]
"""Items that a seeker named, newest first, each with their last attitude to it."""


class ReturningConfig(Config):
    max_items: int = Field(20, ge=1)
    """How many of the newest likes are used, and how many dislikes the prompt tells of."""
    join_below: int = Field(1, ge=0)
    """Remembered likes join the query only while the dialogue itself likes fewer items than this. The default
    harmed EASE least on ReDial's validation turns; always adding them harms it much more."""
    likes_note: str = "They liked: {titles}."
    """Tells the prompt of remembered likes."""
    dislikes_note: str = "They disliked: {titles}."
    """Tells the prompt of remembered dislikes."""


class SeekerHistories:
    """Each seeker's own mentions, by dialogue. What a recommender suggested says little of their taste.

    One dialogue is earlier than another when it ended before the other began. Where a user's turns lack
    times, the ids decide, with numbers in numeric order, as ReDial's `conversationId` needs.
    """

    def __init__(self, turns: pd.DataFrame, mentions: pd.DataFrame) -> None:
        said = said_by_turn(mentions)
        self._said: dict[str, list[Attitudes]] = defaultdict(list)
        times: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
        known = turns[turns["user_id"].notna()]
        names = ("turn_id", "dialogue_id", "user_id", "is_seeker", "created_at")
        for turn_id, dialogue_id, user_id, is_seeker, time in records(known, *names):
            times[user_id][dialogue_id].append(time)
            if is_seeker and turn_id in said:
                self._said[dialogue_id].append(said[turn_id])

        self._earlier: dict[str, tuple[list[str], int]] = {}
        for dialogues in times.values():
            timed = all(None not in moments for moments in dialogues.values())
            spans = {
                name: (min(moments), max(moments)) if timed else (_natural(name), _natural(name))
                for name, moments in dialogues.items()
            }
            ordered = sorted(spans, key=lambda name: (spans[name][1], name))
            ends = [spans[name][1] for name in ordered]
            self._earlier |= {name: (ordered, bisect_left(ends, start)) for name, (start, _) in spans.items()}

    def before(self, dialogue_id: str) -> Attitudes:
        ordered, count = self._earlier.get(dialogue_id, ([], 0))
        tastes: Attitudes = {}
        for earlier in reversed(ordered[:count]):
            for said in reversed(self._said.get(earlier, ())):
                for item_id, attitude in said.items():
                    # A bare mention does not undo an opinion given before it.
                    if tastes.get(item_id) is None:
                        tastes[item_id] = attitude
        return tastes


def remember_users(
    queries: pd.DataFrame,
    turns: pd.DataFrame,
    mentions: pd.DataFrame,
    items: pd.DataFrame,
    config: ReturningConfig,
    threshold: int = 0,
) -> pd.DataFrame:
    """The same queries, with remembered likes in `liked` and `seeds`, dislikes in `named`, and `notes`."""
    histories, titles, asked = SeekerHistories(turns, mentions), item_titles(items), read_queries(queries)
    tastes = {name: histories.before(name) for name in {query.dialogue_id for query in asked}}
    return queries_frame(
        [with_tastes(query, tastes[query.dialogue_id], titles, config, threshold) for query in asked]
    )


def with_tastes(
    query: Query, tastes: Attitudes, titles: dict[str, str], config: ReturningConfig, threshold: int = 0
) -> Query:
    """What the present dialogue says of an item overrules what is remembered of it."""
    named = set(query.named)
    recalled = {item: attitude for item, attitude in tastes.items() if item in titles and item not in named}
    likes = [item for item, attitude in recalled.items() if is_positive(attitude, threshold)]
    dislikes = [item for item, attitude in recalled.items() if attitude is not None and attitude < 0]
    likes = [item for item in likes if item not in dislikes][: config.max_items]
    notes = [
        fill(template, titles="; ".join(titles[item] for item in listed[: config.max_items]))
        for template, listed in ((config.likes_note, likes), (config.dislikes_note, dislikes))
        if listed
    ]
    if not notes:
        return query

    seeds = likes if len(named.intersection(query.liked)) < config.join_below else []

    def joined(present: Sequence[str]) -> list[str]:
        return [item for item in dict.fromkeys([*present, *seeds]) if item not in dislikes]

    return replace(
        query,
        liked=joined(query.liked),
        seeds=joined(query.seeds),
        named=[*query.named, *dislikes],
        notes=" ".join(filter(None, [query.notes, *notes])),
    )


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
                item for item, feeling in histories.before(dialogue_id).items() if is_positive(feeling, 0)
            ]
        )
    ]
    if not rows:
        raise CragError("No seeker has a test dialogue after one in which they named an item.")
    return MEMORY_CASES.frame(rows)


def _natural(name: str) -> list[tuple[int, str]]:
    return [
        (len(part.lstrip("0")), part.lstrip("0")) if part.isdecimal() else (0, part)
        for part in re.split(r"(\d+)", name)
    ]
