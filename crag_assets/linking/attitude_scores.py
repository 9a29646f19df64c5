"""Scores the attitude reader against the forms on which ReDial's seekers said what they liked."""

from collections import defaultdict
from collections.abc import Sequence, Set
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from crag_assets.evaluate.metrics import summarise
from crag_assets.linking.dislikes import Turn, disliked_items
from crag_assets.linking.tally import Tally
from crag_assets.sources.redial import read_liked_labels, read_redial_marks, read_redial_turns
from crag_assets.store.output import Output
from crag_assets.store.tables.sources import LIKED_LABELS, MENTIONS, TURNS

REDIAL_FILES = ("movies_with_mentions.csv", "train_data.jsonl", "test_data.jsonl")
_VALIDATION_DIALOGUES = 1000
"""Those that the reader's training left out."""


class Form(NamedTuple):
    dialogue_id: str
    turns: list[Turn]
    liked: dict[str, bool | None]
    """The seeker's answer for each film; None for "did not say"."""


def read_forms(files: Sequence[Path], split: str) -> list[Form]:
    """`files` are those named in `REDIAL_FILES`."""
    movies, train, test = files
    titles, turns = defaultdict(list), defaultdict(list)
    liked: dict[str, dict[str, bool | None]] = defaultdict(dict)
    for mark in MENTIONS.conform(read_redial_marks(movies, train, test, _VALIDATION_DIALOGUES)).to_pylist():
        titles[mark["turn_id"]].append((mark["item_id"], mark["raw_title"]))
    said = TURNS.conform(read_redial_turns(movies, train, test, _VALIDATION_DIALOGUES).rows)
    for row in said.filter(pc.field("split") == split).to_pylist():
        turns[row["dialogue_id"]].append(Turn(row["text"], row["is_seeker"], tuple(titles[row["turn_id"]])))
    for row in LIKED_LABELS.conform(read_liked_labels(train, test, _VALIDATION_DIALOGUES)).to_pylist():
        liked[row["dialogue_id"]][row["item_id"]] = row["liked"]
    return [Form(dialogue_id, own, liked[dialogue_id]) for dialogue_id, own in turns.items()]


def score_dislikes(forms: Sequence[Form], disliked: Sequence[Set[str]]) -> pa.Table:
    """Scores whose means are precision, recall and F1 over the films that a seeker marked as liked or disliked.

    A film that is not read as disliked counts as liked, as it does in a query. The slice `named_by_seeker` leaves
    out the films that only the recommender named.
    """
    tally = Tally()
    for (dialogue_id, turns, liked), read in zip(forms, disliked, strict=True):
        own = {item_id for turn in turns if turn.is_seeker for item_id, _ in turn.titles}
        for item_id, truth in liked.items():
            if truth is None:
                continue
            guess, slices = item_id not in read, ["named_by_seeker"] * (item_id in own)
            for measure, is_liked in ("precision", guess), ("recall", truth):
                kind = "like" if is_liked else "dislike"
                for metric in f"{kind}_{measure}", f"{kind}_f1":
                    tally.add(
                        metric, f"{dialogue_id}/{item_id}/{measure}", dialogue_id, guess == truth, slices
                    )
    return tally.scores()


def measure_attitudes(files: Sequence[Path], split: str) -> Output:
    forms = read_forms(files, split)
    return summarise(score_dislikes(forms, disliked_items([form.turns for form in forms])))
