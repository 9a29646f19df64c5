"""Dialogues as every reader hands them over, and the `turns` and `mentions` tables made from them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import NamedTuple

import pandas as pd

from crag_assets.store.output import Output
from crag_assets.store.tables.sources import MENTIONS, TURNS


class Mark(NamedTuple):
    """An item that the data set itself says a message names."""

    item_id: str
    raw_title: str
    attitude: int | None = None


class SourceMessage(NamedTuple):
    id: str
    is_seeker: bool
    text: str
    marks: Sequence[Mark] = ()
    created_at: datetime | None = None


@dataclass(frozen=True)
class SourceDialogue:
    """One chain of turns. The chains of one thread share its id, and the ids of the turns that they share."""

    id: str
    split: str
    turns: Sequence[SourceMessage]
    user_id: str | None = None

    @property
    def marks(self) -> list[Mark]:
        return [mark for turn in self.turns for mark in turn.marks]


def merge_runs(messages: Iterable[SourceMessage]) -> list[SourceMessage]:
    """One speaker's consecutive messages make one turn, which has the last one's id and time."""
    turns = []
    for is_seeker, group in groupby(messages, key=lambda message: message.is_seeker):
        run = list(group)
        if len(run) == 1:
            turns.append(run[0])
        else:
            text = " ".join(message.text for message in run)
            marks = [mark for message in run for mark in message.marks]
            turns.append(SourceMessage(run[-1].id, is_seeker, text, marks, run[-1].created_at))
    return turns


def turns_table(dialogues: Iterable[SourceDialogue]) -> pd.DataFrame:
    return TURNS.frame(
        {
            "turn_id": turn.id,
            "dialogue_id": dialogue.id,
            "parent_id": dialogue.turns[position - 1].id if position else None,
            "position": position,
            "is_seeker": turn.is_seeker,
            "text": turn.text,
            "split": dialogue.split,
            "user_id": dialogue.user_id,
            "created_at": turn.created_at,
        }
        for dialogue, position, turn in _distinct_turns(dialogues)
    )


def counted_turns(dialogues: Sequence[SourceDialogue]) -> Output:
    """With the number of dialogues in each split."""
    return Output(
        turns_table(dialogues), dict(Counter(f"{dialogue.split}_dialogues" for dialogue in dialogues))
    )


def marks_table(dialogues: Iterable[SourceDialogue]) -> pd.DataFrame:
    """An item that a turn names twice has one row, at its first place."""
    marked = {"extractor": "dataset", "method": "marked", "status": "ok"}
    return MENTIONS.frame(
        {"turn_id": turn.id, "position": position, **mark._asdict(), **marked}
        for _, _, turn in _distinct_turns(dialogues)
        for position, mark in enumerate({mark.item_id: mark for mark in turn.marks}.values())
    )


def _distinct_turns(
    dialogues: Iterable[SourceDialogue],
) -> Iterator[tuple[SourceDialogue, int, SourceMessage]]:
    seen = set()
    for dialogue in dialogues:
        for position, turn in enumerate(dialogue.turns):
            if turn.id not in seen:
                seen.add(turn.id)
                yield dialogue, position, turn
