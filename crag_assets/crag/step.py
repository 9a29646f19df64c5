"""Describes a step of a system. The pipeline runs steps on tables, and the server runs them on one dialogue."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from crag_assets.config import Config
from crag_assets.dialogue.lists import Entry, Listing, Listings
from crag_assets.dialogue.query import Query
from crag_assets.retrievers.registry import argument_names
from crag_assets.store.schema import Table


@dataclass(frozen=True)
class SystemStep:
    name: str
    """This is the step's key under the settings `prompts` and `stage_models`."""
    prompts: type[Config]
    """This holds the instruction, in a field named after the step, and any other texts that users may change."""
    table: Table
    run: Callable[..., Any]
    """This function returns each turn's list. It is passed those of the following arguments that it declares.

    `queries` are the dialogues, and `lists` the previous step's result. `ask` is the model, and `prompt` its
    instruction. `titles` maps item ids to titles, and `catalog` links titles to items. `n` is the length of a list.
    `opening` and `ending` surround the retrieved items. `descriptions` and `attributes` describe the items, in the
    systems that have them, and `item_rows` is the `items` table.
    """
    writes: bool = False
    """The step writes a list of its own. A step that only judges a list is left out when nothing is retrieved."""
    count: int | None = None
    """The step writes this many titles, whatever the setting `titles` is."""
    is_per_item: bool = False
    """The step judges each item independently, so in thrifty mode a smaller `k` reuses the largest one's rows."""
    from_pool: Callable[[Listings, Listings], Listings] | None = None
    """If this is given, thrifty mode runs the step once on the titles of all variants. This function then applies
    that pooled result to one variant's lists."""

    asks: bool = True
    """The step uses an LLM. Only a user's step may do without one."""
    takes_any_title: bool = False
    """Unless this is set, titles outside the catalogue are dropped from the step's input."""

    def takes(self, name: str) -> bool:
        return name in argument_names(self.run)

    def arguments(self, **offered: Any) -> dict[str, Any]:
        return {name: value for name, value in offered.items() if self.takes(name) and value is not None}


def main_step(steps: Sequence[SystemStep]) -> SystemStep:
    """Return the step whose model is reported as the system's model."""
    return max(steps, key=lambda step: (step.writes, step.asks))


def empty_lists(queries: Sequence[Query]) -> Listings:
    """Return the input of a system's first step when nothing is retrieved."""
    return {query.turn_id: Listing((), query.status) for query in queries}


def as_step_input(lists: Listings, titles: Mapping[str, str], any_title: bool) -> Listings:
    """Give every entry its title, and drop those outside the catalogue unless `any_title` is set."""

    def usable(entries: Sequence[Entry]) -> list[Entry]:
        return [
            each if each.title else each._replace(title=titles.get(each.item_id or ""), in_catalog=True)
            for each in entries
            if any_title or each.item_id in titles
        ]

    return {turn_id: Listing(usable(entries), status) for turn_id, (entries, status) in lists.items()}
