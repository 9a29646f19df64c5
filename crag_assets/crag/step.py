"""What a step of a system is, and how one runs on stored tables. The server runs the same steps on one dialogue."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from crag_assets.config import Config
from crag_assets.crag.catalog import Catalog
from crag_assets.dialogue.lists import Entry, Listing, Listings, kept, listing_rows, pooled, read_listings
from crag_assets.dialogue.query import Query, queries_frame, read_queries
from crag_assets.retrievers.item_texts import describe
from crag_assets.retrievers.registry import argument_names
from crag_assets.store.columns import records
from crag_assets.store.schema import Table

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa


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


def run_on_tables(
    run: Callable[..., Any],
    table: Table,
    queries: pd.DataFrame,
    catalog_rows: pd.DataFrame,
    any_title: bool,
    lists: pd.DataFrame | list[pd.DataFrame] | None = None,
    **given: Any,
) -> pa.Table | pd.DataFrame:
    """Several `lists` are pooled."""
    asked, titles = read_queries(queries), dict(records(catalog_rows, "item_id", "title"))
    if isinstance(lists, list):
        given["lists"] = pooled([kept(read_listings(rows), "keep" in rows) for rows in lists])
    elif lists is not None:
        given["lists"] = as_step_input(kept(read_listings(lists), "keep" in lists), titles, any_title)
    if "attributes" in given:
        given["attributes"] = given.pop("as_text")(given["attributes"])
    if "items" in given:
        given["descriptions"] = describe(given.pop("items"), catalog_rows)
    if "titles" in argument_names(run):
        given["titles"] = titles
    if "linker" in given:
        given["catalog"] = Catalog.of(catalog_rows, given.pop("linker"))
    result = run(asked, **given)
    return queries_frame(result) if isinstance(result, list) else listing_rows(table, result)


def first_k(rows: pd.DataFrame, k: int) -> pd.DataFrame:
    return rows[rows["rank"] <= k]


def apply_pool(
    apply: Callable[[Listings, Listings], Listings], table: Table, lists: pd.DataFrame, pool: pd.DataFrame
) -> pa.Table:
    return listing_rows(table, apply(read_listings(lists), read_listings(pool)))
