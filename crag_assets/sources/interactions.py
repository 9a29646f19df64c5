"""Likes and ratings from outside the dialogues: a user's table, or MovieLens."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crag_assets.errors import CragError
from crag_assets.sources.catalog import ITEM_ID_NAMES, ITEM_NAMES, RARER_ID_NAMES, catalog_sheet, imdb_ids
from crag_assets.sources.config import MAX_UNKNOWN_SHARE, CatalogColumns, InteractionColumns
from crag_assets.sources.headers import (
    FACT,
    OF_THE_CROWD,
    ORDER,
    RATING,
    TIME,
    USER,
    has_word,
    header_key,
    is_id,
)
from crag_assets.sources.joining import Join, join_by_id, join_by_title, refuse_other_joins
from crag_assets.sources.movielens import MovieLens, whole_release
from crag_assets.sources.ratings import RATING_NAMES, export_scale, find_likes
from crag_assets.sources.sheet import Sheet
from crag_assets.sources.tabular import Layout, read_sheet
from crag_assets.store.output import NOTICE, Output
from crag_assets.store.schema import TEXT
from crag_assets.store.tables.sources import ITEMS

USER_ID_NAMES = "user customer_id customer reader_id reader member_id"
TIME_NAMES = "timestamp created_at date datetime"
_USUAL = {
    "user_id": f"{USER_ID_NAMES} reviewer_id uid username cust_id steam_id profile_name",
    "item_id": f"item {ITEM_ID_NAMES} tconst const imdb_id isbn isbn13 parent_asin asin sku movie film book game "
    + RARER_ID_NAMES,
    "imdb_id": "tconst const imdb",
    "rating": RATING_NAMES,
    "time": f"date_rated rated_at {TIME_NAMES} date_added created unix_review_time",
    **{name: ITEM_NAMES[name] for name in ("title", "year", "people")},
}
_MAX_UNKNOWN_OF_MOVIELENS = 0.5
"""Joined by IMDb id, MovieLens is expected to hold many films that another source lacks."""


def read_interactions(
    path: Path,
    items: pd.DataFrame,
    columns: InteractionColumns | None = None,
    min_rating: float | None = None,
    max_unknown: float | None = None,
    catalog: Path | None = None,
    catalog_columns: CatalogColumns | None = None,
) -> Output:
    """One row per user and liked item. Of two ratings of one item the later counts.

    `catalog` is the file that `items` came from, whose other columns may be the ids that the ratings use.
    """
    known = ITEMS.conform(items).sort_by([("popularity", "descending")])
    if release := whole_release(path):
        movielens = MovieLens(release)
        sheet, links = movielens.ratings(), movielens.imdb_ids()
        places = pc.index_in(sheet.text("item_id"), pa.array(links, TEXT))
        join = join_by_id(sheet, known, pa.array(links.values(), TEXT), places)
    else:
        unless = dict.fromkeys(("title", "year", "people"), "item_id")
        layout = Layout(_USUAL, ["item_id|title"], "data.interaction_columns", dict(columns or ()), unless)
        sheet = read_sheet(path, layout)
        join = _join(sheet, known, None if catalog == path else catalog, catalog_columns)
    if max_unknown is None:
        max_unknown = _MAX_UNKNOWN_OF_MOVIELENS if release and join.by == "IMDb id" else MAX_UNKNOWN_SHARE
    _refuse_unknown(sheet, join, known, max_unknown)
    likes, users, times = find_likes(sheet, min_rating), _users(sheet), sheet.times("time")
    # A row with no rating, such as a second viewing, takes back no earlier rating.
    rated = pc.if_else(likes.liked.is_valid(), join.rows, None) if likes.liked.null_count else join.rows
    last = _last_of_each_pair(users.indices, rated, times)
    rows = pc.indices_nonzero(pc.and_(last, likes.liked))
    if "time" not in sheet and last.true_count < len(rated) - rated.null_count and likes.liked.false_count:
        sheet.refuse_ambiguous("time", Sheet.holds_times)
    if not len(rows):
        raise CragError(
            f"{path}: no rating of a known item is a like ({likes.described}). Lower data.min_rating."
        )
    # The prefix keeps a numbered user from sharing a row of the matrix with a numbered turn.
    names = pc.binary_join_element_wise("outside/", users.dictionary, "")
    table = {
        "user_id": pa.DictionaryArray.from_arrays(users.indices.take(rows), names),
        "item_id": pa.DictionaryArray.from_arrays(join.rows.take(rows), known["item_id"].combine_chunks()),
        "created_at": times.take(rows),
    }
    unknown = join.rows.null_count
    said = (
        f"Interactions: read {sheet.described()}; {'' if 'user_id' in sheet else 'all of one person; '}"
        f"joined by {join.by}; {likes.described}; kept {len(rows):,} of {len(sheet):,} rows as likes"
        + (f"; rows with unknown items: {unknown:,}." if unknown else ".")
    )
    notes: dict[str, float | str] = {"rows_read": len(sheet), "rows_with_unknown_item": unknown, NOTICE: said}
    if likes.threshold is not None:
        notes["min_rating"] = likes.threshold
    return Output(pa.table(table), notes)


def _join(sheet: Sheet, known: pa.Table, catalog: Path | None, columns: CatalogColumns | None) -> Join:
    if "item_id" not in sheet:
        return join_by_title(sheet, known)
    imdb = imdb_ids(sheet).dictionary_encode()
    join = join_by_id(sheet, known, imdb.dictionary, imdb.indices)
    if join.by == "id" and catalog and (listed := catalog_sheet(catalog, columns)):
        refuse_other_joins(sheet, listed)
    return join


def _refuse_unknown(sheet: Sheet, join: Join, known: pa.Table, allowed: float) -> None:
    """One row is let pass, unless that is most of the file or none is allowed."""
    unknown, count = join.rows.null_count, len(sheet)
    if unknown > max(allowed * count, 1 if allowed and count > 1 else 0):
        sheet.refuse(
            "item_id" if "item_id" in sheet else "title",
            join.rows.is_null(),
            f"is not in the catalogue, nor are the items of {unknown:,} of the {count:,} rows. Use the "
            f"catalogue's ids, such as {known['item_id'][0].as_py()!r}, or IMDb ids in both. To go on without "
            f"those rows, set data.max_unknown_share = {-(-100 * unknown // count) / 100:g}.",
        )


def _users(sheet: Sheet) -> pa.DictionaryArray:
    if "user_id" in sheet:
        return sheet.text("user_id", required=True).dictionary_encode()
    sheet.refuse_ambiguous("user_id", _could_be_user)
    return pa.repeat("me", len(sheet)).dictionary_encode()


def _could_be_user(sheet: Sheet, header: str) -> bool:
    """A person can be called anything, so a column is cleared only by what its header or its export says."""
    if has_word(header, RATING, TIME) or not len(sheet.distinct(header)):
        return False
    if has_word(header, USER) or export_scale(sheet):
        is_name = header_key(header) == "name"
        return is_name or (has_word(header, USER) and not sheet.is_usual("title", header))
    if is_id(header):
        return not sheet.is_usual("item_id", header)
    return (
        bool(header_key(header))
        and not has_word(header, FACT, ORDER, OF_THE_CROWD)
        and not sheet.holds_times(header)
    )


def _last_of_each_pair(users: pa.Array, items: pa.Array, times: pa.Array) -> pa.Array:
    """A mask of the rows that hold a user's last rating of an item. A row without an item is not among them."""
    is_last = items.is_valid().to_numpy(zero_copy_only=False, writable=True)
    pairs = users.to_numpy().astype(np.int64) << 32 | items.fill_null(0).to_numpy()
    ordered = pairs[is_last]
    ordered.sort()
    is_repeated = pc.is_in(pairs, pa.array(ordered[1:][ordered[1:] == ordered[:-1]]))
    repeats = np.flatnonzero(is_last & is_repeated.to_numpy(zero_copy_only=False))
    when = times.take(repeats).cast(pa.int64()).fill_null(0).to_numpy()
    repeats = repeats[np.lexsort((when, pairs[repeats]))]
    is_last[repeats[:-1][np.diff(pairs[repeats]) == 0]] = False
    return pa.array(is_last)
