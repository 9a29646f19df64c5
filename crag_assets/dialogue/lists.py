"""A list of items for each turn, as CRAG's steps pass them on, and as the tables hold them."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby, repeat
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa

from crag_assets.store.schema import Table

if TYPE_CHECKING:
    import pandas as pd


class Entry(NamedTuple):
    """The columns of all the list tables; each table keeps its own."""

    item_id: str | None = None
    title: str | None = None
    in_catalog: bool | None = None
    score: float | None = None
    keep: bool | None = None
    listed_rank: int | None = None
    probability: float | None = None


class Listing(NamedTuple):
    entries: Sequence[Entry] = ()
    status: str = "ok"


Listings = dict[str, Listing]
_NOTHING = (Entry(),)


def read_listings(rows: pd.DataFrame) -> Listings:
    table = pa.Table.from_pandas(rows, preserve_index=False)
    fields = (table[name].to_pylist() if name in rows else repeat(None, len(rows)) for name in Entry._fields)
    entries = list(map(Entry._make, zip(*fields, strict=True)))
    ranks, statuses = table["rank"].to_numpy(), table["status"].to_pylist()
    listings, start = {}, 0
    for turn_id, group in groupby(table["turn_id"].to_pylist()):
        end = start + len(list(group))
        listings[turn_id] = Listing(entries[start:end] if ranks[start] else (), statuses[start])
        start = end
    return listings


def listing_rows(table: Table, listings: Listings) -> pa.Table:
    turn_ids: list[str] = []
    statuses: list[str] = []
    ranks: list[int] = []
    entries: list[Entry] = []
    for turn_id, (listed, status) in listings.items():
        entries += listed or _NOTHING
        ranks += range(1, len(listed) + 1) if listed else (0,)
        turn_ids += [turn_id] * (len(listed) or 1)
        statuses += [status] * (len(listed) or 1)
    columns = {
        name: pa.array([entry[at] for entry in entries], table.schema.field(name).type)
        for at, name in enumerate(Entry._fields)
        if name in table.schema.names
    }
    return table.conform(pa.table({"turn_id": turn_ids, "rank": ranks, "status": statuses, **columns}))


def kept(listings: Listings, is_marked: bool) -> Listings:
    """What goes on from a step. Of entries that it has marked, only those with `keep` do."""
    if not is_marked:
        return listings
    return {
        turn_id: Listing([each for each in entries if each.keep], status)
        for turn_id, (entries, status) in listings.items()
    }


def pooled(variants: Sequence[Listings]) -> Listings:
    """For each turn, every title that any of them lists."""
    pools: dict[str, dict[str | None, Entry]] = {}
    for listings in variants:
        for turn_id, (entries, _) in listings.items():
            pools.setdefault(turn_id, {}).update((entry.title, entry) for entry in entries)
    return {turn_id: Listing([*pool.values()]) for turn_id, pool in pools.items()}
