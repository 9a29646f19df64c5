"""Imports lists that were made by other software, and stores them in the form of `recommendations`."""

from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from crag_assets.crag.catalog import Catalog
from crag_assets.crag.recommend import RECOMMENDATIONS
from crag_assets.crag.replies import parse_titles
from crag_assets.dialogue.lists import Listing, listing_rows, read_listings
from crag_assets.errors import CragError
from crag_assets.evaluate.he import reply_lines
from crag_assets.linking.linker import Linker
from crag_assets.sources.config import MAX_UNKNOWN_SHARE
from crag_assets.sources.he import read_recorded_replies
from crag_assets.sources.outside import read_outside_rankings
from crag_assets.store.columns import among, column, records
from crag_assets.store.output import NOTICE, Output
from crag_assets.store.tables.outside import OUTSIDE_RANKINGS


def import_recorded_replies(
    path: Path, he_turns: pd.DataFrame, catalog: pd.DataFrame, linker: Linker, as_he_does: bool
) -> pa.Table:
    """Import the LLM replies that He et al. recorded. With `as_he_does`, they are parsed by their rules."""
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
    queries: pd.DataFrame,
    max_unknown: float | None,
    **reading: Any,
) -> Output:
    """Import a file of rankings, and link the entries that have only a title. Every split is kept, for tuning."""
    read = read_outside_rankings(path, **reading)
    rows = OUTSIDE_RANKINGS.frame(read.rows).assign(status="ok")
    # Unknown turn ids are an error only if a scored turn has no list, since they may then be mistyped ids.
    lacks_turns = not among(queries["turn_id"], rows["turn_id"]).all()
    _require_known(path, rows["turn_id"], turns["turn_id"], "turns", 0 if lacks_turns else 1)
    max_share = MAX_UNKNOWN_SHARE if max_unknown is None else max_unknown
    _require_known(path, rows["item_id"], items["item_id"], "items", max_share)
    known, listings = Catalog.of(catalog, linker), read_listings(rows)
    times = dict(records(turns, "turn_id", "created_at"))
    titles = {
        turn_id: [one.title for one in entries if one.item_id is None and one.title]
        for turn_id, (entries, _) in listings.items()
    }
    for turn_id, linked in known.link(titles, times).items():
        entries, by_title = listings[turn_id].entries, {one.title: one for one in linked}
        listings[turn_id] = Listing(
            [
                known.entry(one.item_id, one.title) if one.item_id else by_title.get(one.title, one)
                for one in entries
            ]
        )
    notice = read.notes[NOTICE]
    if outside := sum(not one.in_catalog for entries, _ in listings.values() for one in entries):
        notice += (
            f" Of their entries, {outside:,} are not among the items that may be recommended (`catalog.source`). "
            "The default protocol skips those, as it does for every system, so that later entries move up."
        )
    return Output(listing_rows(RECOMMENDATIONS, listings), {NOTICE: notice})


def _require_known(path: Path, given: pd.Series, known: pd.Series, table: str, max_share: float) -> None:
    ids = given.dropna()
    if len(unknown := ids[~among(ids, known)]) > max_share * len(ids):
        cure = " To score those as misses, raise data.max_unknown_share." if table == "items" else ""
        raise CragError(
            f"{path}: {len(unknown):,} of {len(ids):,} values of {given.name}, such as '{unknown.iloc[0]}', are not "
            f'this data set\'s. `crag sql "FROM {table}"` shows the ids to use.{cure}'
        )
