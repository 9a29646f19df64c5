"""The catalogue as a model sees it, and the way back from what it writes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from crag_assets.recommend.listings import Entry

if TYPE_CHECKING:
    from crag_assets.linking.linker import Linker


@dataclass(frozen=True)
class Shelf:
    titles: Mapping[str, str]
    """By item id."""
    linker: Linker

    @cached_property
    def _ids(self) -> dict[str, str]:
        return {title: item_id for item_id, title in reversed(list(self.titles.items()))}

    def entries(self, lists: Sequence[Sequence[str]]) -> list[list[Entry]]:
        """Link each list's titles. One outside the catalogue is recorded as such."""
        distinct = dict.fromkeys(title for titles in lists for title in titles)
        unknown = [title for title in distinct if title not in self._ids]
        linked = dict(zip(unknown, self.linker.link(unknown, prefer=self.titles.keys()), strict=True))
        ids = {title: self._ids.get(title) or linked[title] for title in distinct}
        entries = {title: Entry(item_id, title, item_id in self.titles) for title, item_id in ids.items()}
        return [[entries[title] for title in titles] for titles in lists]
