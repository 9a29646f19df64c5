"""Lists that were made elsewhere, linked and stored as the model's own `recommendations` are."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from crag_assets.crag.catalog import Catalog
from crag_assets.crag.recommend import RECOMMENDATIONS
from crag_assets.datasets.config import RankingColumns
from crag_assets.datasets.he import read_recorded_replies
from crag_assets.datasets.outside import read_outside_rankings
from crag_assets.dialogue.contexts import column, records
from crag_assets.dialogue.lists import Entry, Listing, listing_rows, read_listings
from crag_assets.errors import CragError
from crag_assets.evaluate.he import reply_lines
from crag_assets.linking.replies import parse_titles
from crag_assets.store.output import Output
from crag_assets.store.tables.outside import OUTSIDE_RANKINGS

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from crag_assets.linking.linker import Linker


def import_replies(
    path: Path, he_turns: pd.DataFrame, catalog: pd.DataFrame, linker: Linker, as_he_does: bool
) -> pa.Table:
    turn_of = dict(zip(column(he_turns, "index"), column(he_turns, "turn_id"), strict=True))
    replies = read_recorded_replies(path).dropna(subset="reply")
    if beyond := set(replies["index"]) - set(turn_of):
        raise CragError(
            f"{path} has a reply for turn {min(beyond)}, but there are {len(turn_of)}. Is it of another data set?"
        )
    read = reply_lines if as_he_does else parse_titles
    linked = Catalog.of(catalog, linker).link(
        {turn_of[index]: read(reply) for index, reply in records(replies, "index", "reply")}
    )
    return listing_rows(RECOMMENDATIONS, {turn_id: Listing(entries) for turn_id, entries in linked.items()})


def import_rankings(
    path: Path,
    items: pd.DataFrame,
    turns: pd.DataFrame,
    catalog: pd.DataFrame,
    linker: Linker,
    columns: RankingColumns | None = None,
    system: str = "NAME",
) -> Output:
    """An id is taken as it is, and a title is linked. A turn that the file lacks is scored as a failure."""
    read = read_outside_rankings(path, columns, system)
    rows = OUTSIDE_RANKINGS.frame(read.rows).assign(status="ok")
    for name, own, table in (("turn_id", turns, "turns"), ("item_id", items, "items")):
        given = rows[name].dropna().drop_duplicates()
        if len(unknown := given[~given.isin(own[name])]) > len(given) / 2:
            raise CragError(
                f"{path}: most values of {name}, such as '{unknown.iloc[0]}', are not this data set's. "
                f'`crag sql "FROM {table}"` shows the ids to use.'
            )
    known, listings = Catalog.of(catalog, linker), read_listings(rows)
    times = dict(records(turns, "turn_id", "created_at"))
    titles = {
        turn_id: [one.title for one in entries if one.item_id is None and one.title]
        for turn_id, (entries, _) in listings.items()
    }

    def listing(given: Listing, linked: list[Entry]) -> Listing:
        by_title = {one.title: one for one in linked}
        return Listing(
            [
                Entry(one.item_id, one.title, one.item_id in known.titles)
                if one.item_id
                else by_title.get(one.title, one)
                for one in given.entries
            ]
        )

    lists = {
        turn_id: listing(listings[turn_id], linked) for turn_id, linked in known.link(titles, times).items()
    }
    return Output(listing_rows(RECOMMENDATIONS, lists), read.notes)
