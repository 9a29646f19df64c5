"""INSPIRED (Hayati et al., 2020): sociable film recommendations, with titles marked by automatic matching.

The `movies` column, from which the items come, holds some false matches.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from crag_assets.sources.dialogues import (
    Mark,
    SourceDialogue,
    SourceMessage,
    counted_turns,
    marks_table,
    merge_runs,
)
from crag_assets.sources.tabular import Layout, read_sheet
from crag_assets.sources.titles import item_row, split_year, with_year
from crag_assets.store.output import Output
from crag_assets.store.tables.sources import ITEMS


def read_inspired_items(train: Path | None, dev: Path, test: Path) -> pd.DataFrame:
    """A film's id is its title and year. Popularity counts the training dialogues that name it."""
    popularity: Counter[str] = Counter()
    for dialogue in _dialogues(train, dev, test):
        for item_id in {mark.item_id for mark in dialogue.marks}:
            popularity[item_id] += dialogue.split == "train"
    return ITEMS.frame(item_row(name, name, count) for name, count in sorted(popularity.items()))


def read_inspired_turns(train: Path | None, dev: Path, test: Path) -> Output:
    return counted_turns(list(_dialogues(train, dev, test)))


def read_inspired_marks(train: Path | None, dev: Path, test: Path) -> pd.DataFrame:
    return marks_table(_dialogues(train, dev, test))


def read_conversations(path: Path) -> dict[str, list[SourceMessage]]:
    """Each dialogue's turns, by its id, in the file's order."""
    sheet = read_sheet(path, Layout.of("dialog_id", "speaker", "text", "movies"))
    ids = sheet.text("dialog_id", required=True).to_pylist()
    sheet.text("speaker", required=True)
    seekers = sheet.parsed("speaker", {"SEEKER": True, "RECOMMENDER": False}.__getitem__, "is not a speaker.")
    rows = zip(
        ids, seekers, sheet.text("text").to_pylist(), sheet.lists("movies", ";").to_pylist(), strict=True
    )
    messages = defaultdict(list)
    for row, (dialogue_id, is_seeker, text, movies) in enumerate(rows):
        names = [with_year(*split_year(movie)) for movie in movies]
        said = " ".join((text or "").replace("QUOTATION_MARK", '"').split())
        messages[dialogue_id].append(
            SourceMessage(str(row), is_seeker, said, [Mark(name, name) for name in names])
        )
    return {
        dialogue_id: [turn._replace(id=f"{dialogue_id}:{at}") for at, turn in enumerate(merge_runs(said))]
        for dialogue_id, said in messages.items()
    }


def _dialogues(train: Path | None, dev: Path, test: Path) -> Iterator[SourceDialogue]:
    """Oldest first, as ids begin with a time. With no `train`, the older four fifths of `dev` stand in."""
    validation = sorted(read_conversations(dev).items())
    if train:
        training = sorted(read_conversations(train).items())
    else:
        cut = len(validation) * 4 // 5
        training, validation = validation[:cut], validation[cut:]
    splits = {"train": training, "validation": validation, "test": sorted(read_conversations(test).items())}
    return (
        SourceDialogue(name, split, turns) for split, dialogues in splits.items() for name, turns in dialogues
    )
