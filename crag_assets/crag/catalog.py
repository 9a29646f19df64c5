"""Maps items to the titles that a model is shown, and links the titles that it writes back to items."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from crag_assets.dialogue.lists import Entry
from crag_assets.linking.namesakes import Clues, pick
from crag_assets.store.columns import records

if TYPE_CHECKING:
    import pandas as pd

    from crag_assets.linking.linker import Linker


class Catalog:
    def __init__(
        self, titles: Mapping[str, str], linker: Linker, likes: Mapping[str, int] | None = None
    ) -> None:
        """`titles` and `likes` map item ids to their titles and their numbers of likes in training."""
        self.titles, self.linker, self.likes = titles, linker, likes or dict.fromkeys(titles, 0)
        self.ids = {title: item_id for item_id, title in reversed(list(titles.items()))}

    @classmethod
    def of(cls, rows: pd.DataFrame, linker: Linker) -> Catalog:
        return cls(dict(records(rows, "item_id", "title")), linker, dict(records(rows, "item_id", "likes")))

    def entry(self, item_id: str | None, title: str | None) -> Entry:
        return Entry(item_id, title, item_id in self.titles)

    def link(
        self,
        lists: Mapping[str, Sequence[str]],
        times: Mapping[str, datetime | None] | None = None,
        retrieved: Mapping[str, Sequence[str]] | None = None,
    ) -> dict[str, list[Entry]]:
        """Link each turn's titles to items. An entry records whether its item is in the catalogue.

        Namesakes are told apart by the turn's date in `times`, and by the `retrieved` items that its prompt showed.
        """
        index = self.linker.index
        options = self.linker.namesakes(title for titles in lists.values() for title in titles)

        def item_of(title: str, clues: Clues) -> str | None:
            chosen = pick(index, options[title], clues)
            item_id = index.item_ids[chosen.item] if chosen else None
            # The linker skips titles that are very long or only punctuation, so an exact match is tried too.
            exact = self.ids.get(title, item_id)
            is_known = exact == item_id or any(index.item_ids[one.item] == exact for one in options[title])
            return item_id if is_known else exact

        def linked(titles: Sequence[str], turn_id: str) -> list[Entry]:
            # If one line names an item with its year, another line without a year means a different item.
            dated = {index.item_ids[one.item] for title in titles for one in options[title] if one.is_certain}
            shown = [item_id for item_id in (retrieved or {}).get(turn_id, ()) if item_id not in dated]
            clues, copies = Clues((times or {}).get(turn_id), shown, self.likes), {}
            # If a title is repeated and the prompt showed several items with it, each repeat takes the next one.
            for title in {title for title in titles if titles.count(title) > 1} if shown else ():
                own = {index.item_ids[one.item] for one in options[title] if one.is_own_title}
                copies[title] = [item_id for item_id in shown if item_id in own]
            ids = [copies[title].pop(0) if copies.get(title) else item_of(title, clues) for title in titles]
            return list(map(self.entry, ids, titles))

        return {turn_id: linked(titles, turn_id) for turn_id, titles in lists.items()}
