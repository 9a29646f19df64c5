"""What a step of a system is, and how one runs on stored tables. The server runs the same steps on one dialogue."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from crag_assets.config import Config
from crag_assets.dialogue.lists import Entry, Listing, Listings
from crag_assets.dialogue.query import Query
from crag_assets.retrievers.registry import argument_names
from crag_assets.store.schema import Table

if TYPE_CHECKING:
    pass


@dataclass(frozen=True)
class SystemStep:
    name: str
    """Its setting under `prompts` and `stage_models`."""
    prompts: type[Config]
    """Its instruction, in a field of that name, and any other texts that users may change."""
    table: Table
    run: Callable[..., Any]
    """Gives each turn's list. It names the arguments that it wants, of these:

    `queries`, the dialogues; `lists`, what the step before gave; `ask`, the model; `prompt`; `titles`, by item
    id; `catalog`, to link titles; `n`, the length of a list; `opening` and `ending`, for retrieved items;
    `descriptions` and `attributes` of the items, in the systems that have them; `item_rows`, the `items` table.
    """
    writes: bool = False
    """Whether it writes a list of its own. One that only judges is left out when there is no list."""
    count: int | None = None
    """How many titles it writes, where `titles` does not set that."""
    is_per_item: bool = False
    """If so, in thrifty mode a smaller k takes the rows of the largest."""
    from_pool: Callable[[Listings, Listings], Listings] | None = None
    """If given, in thrifty mode it runs once on all variants' titles, and this applies that result to each."""

    asks: bool = True
    """False for a user's step that needs no LLM."""
    takes_any_title: bool = False
    """If not, titles outside the catalogue are dropped from the list that it gets."""

    def takes(self, name: str) -> bool:
        return name in argument_names(self.run)

    def arguments(self, **offered: Any) -> dict[str, Any]:
        return {name: value for name, value in offered.items() if self.takes(name) and value is not None}


def main_step(steps: Sequence[SystemStep]) -> SystemStep:
    """The one whose model a system is known by."""
    return max(steps, key=lambda step: (step.writes, step.asks))


def empty_lists(queries: Sequence[Query]) -> Listings:
    """What a system's first step starts from when nothing is retrieved."""
    return {query.turn_id: Listing((), query.status) for query in queries}


def as_step_input(lists: Listings, titles: Mapping[str, str], any_title: bool) -> Listings:
    """Lists as a step can take them, whichever step came before: every entry has its title."""

    def usable(entries: Sequence[Entry]) -> list[Entry]:
        return [
            each if each.title else each._replace(title=titles.get(each.item_id or ""), in_catalog=True)
            for each in entries
            if any_title or each.item_id in titles
        ]

    return {turn_id: Listing(usable(entries), status) for turn_id, (entries, status) in lists.items()}
