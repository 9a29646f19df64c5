"""Links titles and raw text to a catalogue, with no LLM."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from crag_assets.linking.config import LinkerConfig
from crag_assets.linking.finder import Found, find_in_texts
from crag_assets.linking.index import NameIndex
from crag_assets.linking.names import NameKind
from crag_assets.linking.namesakes import NO_CLUES, Clues, Namesake, pick
from crag_assets.linking.titles import title_namesakes
from crag_assets.sources.titles import with_year
from crag_assets.store.output import Output
from crag_assets.store.schema import TEXT, Column, Table
from crag_assets.store.tables.sources import ITEM_ID

if TYPE_CHECKING:
    import pandas as pd

    from crag_assets.linking.similar import SimilarTitles

LINKERS = Table(
    "linkers",
    "One row per name and item that it can stand for.",
    ("name", "item_id"),
    (
        Column("name", TEXT, "In lower case, without accents, spaces or punctuation."),
        ITEM_ID,
        Column(
            "kind", TEXT, "`title`, `alias`, `respelt`, `bare`, `main`, `subtitle`, `short` or `initials`."
        ),
    ),
)


class Nearest(NamedTuple):
    char_item_id: str | None
    word_item_id: str | None
    """None when no title shares a word."""


class Linker:
    def __init__(self, index: NameIndex, config: LinkerConfig) -> None:
        self.index, self.config = index, config

    def link(self, titles: Sequence[str], clues: Sequence[Clues] = ()) -> list[str | None]:
        """Each title's item id, or None when the catalogue lacks it. `clues` has one entry a title, or none."""
        options, index = self.namesakes(titles), self.index
        chosen = map(partial(pick, index), map(options.__getitem__, titles), clues or repeat(NO_CLUES))
        return [index.item_ids[one.item] if one else None for one in chosen]

    def namesakes(self, titles: Iterable[str]) -> dict[str, list[Namesake]]:
        return title_namesakes(self.index, self.config, titles)

    def nearest(self, titles: Sequence[str], clues: Sequence[Clues] = ()) -> list[Nearest]:
        """Each title's nearest item by characters and by words (BM25), however far off they are."""
        distinct = list(dict.fromkeys(titles))
        linked = dict(zip(distinct, self.link(distinct), strict=True))
        unlinked = [title for title in distinct if linked[title] is None]
        by_characters = linked | dict(zip(unlinked, self._similar.by_characters(unlinked), strict=True))
        by_words = dict(zip(distinct, self._similar.by_words(distinct, by_characters), strict=True))

        def namesake(matches: dict[str, str | None]) -> list[str | None]:
            """A match stands for its title, among whose items the clues pick."""
            names = {
                title: title if item_id == linked[title] else self.index.titles[self._numbers[item_id]]
                for title, item_id in matches.items()
                if item_id
            }
            return self.link([names.get(title, "") for title in titles], clues)

        return list(map(Nearest, namesake(by_characters), namesake(by_words)))

    def find(
        self, texts: Sequence[str], min_confidence: float | None = None, clues: Sequence[Clues] = ()
    ) -> list[list[Found]]:
        """The mentions in each text, in order, none overlapping another. `clues` has one entry a text, or none."""
        least = min_confidence or self.config.min_confidence
        return find_in_texts(self.index, self.config, texts, least, clues or [NO_CLUES] * len(texts))

    def display(self, item_id: str) -> str:
        """Gives the item as "Title (Year)"."""
        item = self._numbers[item_id]
        return with_year(self.index.titles[item], self.index.years[item])

    def save(self, folder: Path) -> Output:
        index = self.index
        index.save(folder)
        (folder / "config.json").write_text(self.config.model_dump_json(), encoding="utf-8")
        keys = np.repeat(np.arange(len(index.keys)), np.diff(index.first_entry))
        rows = {
            "name": pa.array(index.keys).take(keys),
            "item_id": pa.array(index.item_ids).take(index.entry_items),
            "kind": pa.array([kind.name.lower() for kind in NameKind]).take(index.entry_kinds),
        }
        return Output(pa.table(rows), notes={"items": len(index.item_ids)})

    @classmethod
    def load(cls, folder: Path) -> Linker:
        index = NameIndex.load(folder)
        return cls(index, LinkerConfig.model_validate_json((folder / "config.json").read_bytes()))

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {item_id: number for number, item_id in enumerate(self.index.item_ids)}

    @cached_property
    def _similar(self) -> SimilarTitles:
        from crag_assets.linking.similar import SimilarTitles

        return SimilarTitles(self.index)


def fit_linker(items: pd.DataFrame, config: LinkerConfig, outside: pd.DataFrame | None = None) -> Linker:
    """`items` has the columns of the `items` table; only `item_id` and `title` are needed.

    Where it has no popularity, the likes in `outside` say which items are well known.
    """
    from crag_assets.linking.fitting import build_index

    if outside is not None and not items["popularity"].fillna(0).any():
        items = items.assign(popularity=items["item_id"].map(outside["item_id"].value_counts()))
    return Linker(build_index(items), config)
