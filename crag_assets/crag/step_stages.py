"""The stage functions that run a system's step on stored tables."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from crag_assets.crag.catalog import Catalog
from crag_assets.crag.step import as_step_input
from crag_assets.dialogue.lists import Listings, kept, listing_rows, pooled, read_listings
from crag_assets.dialogue.query import queries_frame, read_queries
from crag_assets.retrievers.item_texts import describe
from crag_assets.retrievers.registry import argument_names
from crag_assets.store.columns import records
from crag_assets.store.schema import Table

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa


def run_on_tables(
    run: Callable[..., Any],
    table: Table,
    queries: pd.DataFrame,
    catalog_rows: pd.DataFrame,
    any_title: bool,
    lists: pd.DataFrame | list[pd.DataFrame] | None = None,
    **given: Any,
) -> pa.Table | pd.DataFrame:
    """Turn tables into a step's arguments, run it, and return its table. Several tables of `lists` are pooled."""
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
