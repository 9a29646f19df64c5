"""What each seeker said of items in the dialogues before a given one."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from typing import TYPE_CHECKING, Any

from crag_assets.dialogue.contexts import said_by_turn
from crag_assets.store.columns import records

if TYPE_CHECKING:
    import pandas as pd


Attitudes = dict[str, int | None]
"""Items that a seeker named, newest first, each with their last attitude to it."""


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
                name: (min(moments), max(moments)) if timed else (_numeric_order(name), _numeric_order(name))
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


def _numeric_order(name: str) -> list[tuple[int, str]]:
    return [
        (len(part.lstrip("0")), part.lstrip("0")) if part.isdecimal() else (0, part)
        for part in re.split(r"(\d+)", name)
    ]
