"""A list of items for each turn, as CRAG's steps pass them on, and as the tables hold them."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby, repeat
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from crag_assets.store.schema import TEXT, Table

if TYPE_CHECKING:
    import pandas as pd


class Entry(NamedTuple):
    """One item of a list. Each table of lists stores only some of these fields."""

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
    entries = [entry for listed, _ in listings.values() for entry in listed]
    lengths = np.array([len(listed) for listed, _ in listings.values()], np.int64)
    statuses = pa.array([status for _, status in listings.values()], TEXT)
    columns, entry_of = list_columns(
        pa.array([*listings], TEXT), statuses, lengths, np.cumsum(lengths) - lengths
    )
    for at, name in enumerate(Entry._fields):
        if name in table.schema.names:
            columns[name] = pa.array([entry[at] for entry in entries], table.schema.field(name).type).take(
                entry_of
            )
    return table.conform(pa.table(columns))


def list_columns(
    turn_ids: pa.Array, statuses: pa.Array, lengths: NDArray[np.integer], starts: NDArray[np.integer]
) -> tuple[dict[str, pa.Array], pa.Array]:
    """Make the columns that every table of lists has, and give for each row the index of its entry.

    A turn's entries are numbered from its value in `starts`. An empty list has one row, of rank 0 and with no entry.
    """
    rows = np.maximum(lengths, 1)
    turns = np.repeat(np.arange(len(rows), dtype=np.int32), rows)
    ranks = np.arange(1, len(turns) + 1, dtype=np.int32)
    ranks -= np.repeat((np.cumsum(rows) - rows + (lengths == 0)).astype(np.int32), rows)
    columns = {
        "turn_id": pa.DictionaryArray.from_arrays(turns, turn_ids),
        "rank": pa.array(ranks),
        "status": statuses.dictionary_encode().take(turns),
    }
    return columns, pa.array(np.repeat(starts - 1, rows) + ranks, mask=ranks == 0)


def kept(listings: Listings, is_marked: bool) -> Listings:
    """Give the entries that a step passes on. If the step has marked them, these are the ones with `keep` set."""
    if not is_marked:
        return listings
    return {
        turn_id: Listing([each for each in entries if each.keep], status)
        for turn_id, (entries, status) in listings.items()
    }


def pooled(variants: Sequence[Listings]) -> Listings:
    """Gather for each turn every title that any of the variants lists."""
    pools: dict[str, dict[str | None, Entry]] = {}
    for listings in variants:
        for turn_id, (entries, _) in listings.items():
            pools.setdefault(turn_id, {}).update((entry.title, entry) for entry in entries)
    return {turn_id: Listing([*pool.values()]) for turn_id, pool in pools.items()}
