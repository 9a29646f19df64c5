"""Items from a catalogue: a user's table, a MovieLens release, or IMDb's data sets."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crag_assets.datasets.config import CatalogColumns, ImdbConfig
from crag_assets.datasets.delimited import Delimited
from crag_assets.datasets.movielens import MovieLens, whole_release
from crag_assets.datasets.sheet import Sheet
from crag_assets.datasets.tabular import Layout, read_delimited, read_sheet
from crag_assets.datasets.title_columns import read_titles
from crag_assets.errors import CragError
from crag_assets.store.schema import INT, TEXTS
from crag_assets.store.tables.sources import ITEMS

if TYPE_CHECKING:
    import pandas as pd

ITEM_ID_NAMES = "movie_id film_id book_id game_id product_id"
_USUAL = {
    "item_id": f"id {ITEM_ID_NAMES} tconst imdb_id isbn isbn13 asin sku",
    "title": "primary_title name movie_title movie_name book_title item_name product_name movie film book game",
    "year": "start_year release_year publication_year original_publication_year year_of_publication release_date",
    "popularity": "votes num_votes vote_count ratings_count num_ratings",
    "aliases": "alias titles alternate_titles alternative_titles other_titles aka original_title",
    "genres": "genre categories category",
    "people": "authors author book_author directors director cast actors artists artist creators",
    "description": "plot overview summary synopsis blurb lead",
    "imdb_id": "tconst imdb",
}
_IMDB_ID = r"^tt\d{7,}$"
_IMDB_BASICS = "title.basics"


def read_items(
    path: Path,
    extras: Sequence[Path] = (),
    columns: CatalogColumns | None = None,
    imdb: ImdbConfig | None = None,
    ratings: Path | None = None,
) -> pd.DataFrame:
    """`extras` add to the items whose id or IMDb id they hold. `ratings` is IMDb's `title.ratings`."""
    if path.name.startswith(_IMDB_BASICS):
        items = _read_imdb(path, ratings or imdb_ratings_beside(path), imdb or ImdbConfig())
    elif release := whole_release(path):
        items = MovieLens(release).items()
    else:
        items = own_items(read_sheet(path, catalog_layout(columns)))
    return ITEMS.frame(add_extras(items, extras))


def catalog_layout(columns: CatalogColumns | None = None) -> Layout:
    return Layout(_USUAL, ["title"], "data.catalog_columns", dict(columns or ()))


def imdb_ratings_beside(path: Path) -> Path | None:
    """None unless `path` is IMDb's `title.basics`."""
    if not path.name.startswith(_IMDB_BASICS):
        return None
    plain = path.with_name("title.ratings.tsv")
    return plain if plain.exists() else path.with_name("title.ratings.tsv.gz")


def own_items(sheet: Sheet) -> pa.Table:
    """With no column of ids, an item's id is its title and year. A row that repeats another is dropped."""
    titles, years, others, labels = read_titles(sheet.text("title", required=True), sheet.years("year"))
    if "item_id" in sheet:
        ids = sheet.text("item_id", required=True)
        lost = "is an id that a spreadsheet has rounded. Format the column as text and export it again."
        sheet.refuse("item_id", pc.match_substring_regex(ids, r"^\d[.,]\d+E\+\d+$"), lost)
    else:
        ids = labels
    items = ITEMS.conform(pa.table({**_details(sheet), "item_id": ids, "title": titles, "year": years}))
    return _without_repeats(
        _with(items, "aliases", _merged(items["aliases"].combine_chunks(), others, but=titles)), sheet
    )


def add_extras(items: pa.Table, extras: Sequence[Path]) -> pa.Table:
    """Lists gain the extra file's entries; other columns take its value where they have none."""
    for path in extras:
        sheet = read_sheet(path, Layout(_USUAL, ["item_id|imdb_id"]))
        details = _details(sheet)
        rows = pc.index_in(items["imdb_id"], details["imdb_id"], skip_nulls=True)
        if rows.null_count == len(items):
            rows = pc.index_in(items["item_id"], sheet.text("item_id"), skip_nulls=True)
        if rows.null_count == len(items):
            raise CragError(
                f"{path}: none of its ids or IMDb ids is in the catalogue. Check data.catalog_extras."
            )
        for name in details.keys() & (sheet.columns.keys() | {"imdb_id"}):
            more = details[name].take(rows.combine_chunks())
            if more.type == TEXTS:
                but = items["title"] if name == "aliases" else None
                items = _with(items, name, _merged(items[name].combine_chunks(), more, but=but))
            else:
                items = _with(items, name, pc.coalesce(items[name], more))
    return items


def imdb_ids(sheet: Sheet) -> pa.Array:
    """From a column of them, with or without `tt`, or else from those item ids that are IMDb's."""
    text = sheet.text("imdb_id" if "imdb_id" in sheet else "item_id")
    if "imdb_id" in sheet:
        digits = pc.extract_regex(text, r"(?:^|tt)0*(?P<digits>[1-9]\d*)(?:\.0|/.*)?$").flatten()[0]
        text = pc.binary_join_element_wise("tt", pc.utf8_lpad(digits, 7, "0"), "")
    return pc.if_else(pc.match_substring_regex(text, _IMDB_ID), text, None)


def _details(sheet: Sheet) -> dict[str, pa.Array]:
    genres = sheet.lists("genres", "|;,")
    return {
        "popularity": sheet.numbers("popularity"),
        # A column called `titles` is parted by `%`, which a title elsewhere may hold (100% Wolf).
        "aliases": sheet.lists("aliases", "%|" if sheet.headers.get("aliases") == "titles" else "|"),
        "genres": pa.ListArray.from_arrays(genres.offsets, pc.utf8_lower(genres.values)),
        "people": sheet.lists("people", "|;"),
        "description": sheet.text("description"),
        "imdb_id": imdb_ids(sheet),
    }


def _read_imdb(basics: Path, ratings: Path | None, config: ImdbConfig) -> pa.Table:
    if ratings is None or not ratings.exists():
        raise CragError(f"{ratings}: no such file. Put title.ratings.tsv.gz from datasets.imdbws.com there.")
    layout = Layout({**_USUAL, "type": "titleType"}, ["item_id", "title", "type"])
    text = Delimited.find(basics, lambda header: len(layout.match(header)), quoted=False)
    items = add_extras(own_items(read_delimited(text, layout, only=("type", config.types))), [ratings])
    items = items.filter(pc.greater_equal(items["popularity"].fill_null(0), config.min_votes))
    if not len(items):
        raise CragError(f"{basics}: no title is of data.imdb.types and has data.imdb.min_votes. Relax them.")
    return items


def _merged(*columns: pa.Array, but: pa.Array | None = None) -> pa.Array:
    """Each row's lists joined, without repeats, and without that row's entry of `but`."""
    rows = pa.concat_arrays([pc.list_parent_indices(column) for column in columns])
    entries = pa.concat_arrays([pc.list_flatten(column) for column in columns])
    listed = pa.table({"row": rows, "entry": entries, "place": np.arange(len(rows))})
    if but is not None:
        listed = listed.filter(pc.not_equal(entries, but.take(rows)))
    firsts = listed.group_by(["row", "entry"]).aggregate([("place", "min")])
    firsts = firsts.sort_by([("row", "ascending"), ("place_min", "ascending")])
    offsets = np.searchsorted(firsts["row"].to_numpy(), np.arange(len(columns[0]) + 1))
    return pa.ListArray.from_arrays(pa.array(offsets, INT), firsts["entry"].combine_chunks())


def _with(items: pa.Table, name: str, values: pa.Array) -> pa.Table:
    return items.set_column(items.schema.get_field_index(name), name, values)


def _without_repeats(items: pa.Table, sheet: Sheet) -> pa.Table:
    ids = items["item_id"]
    if pc.count_distinct(ids).as_py() == len(items):
        return items
    firsts = pc.index_in(ids, ids.combine_chunks())
    rows = items.select(["item_id", "title", "year"]).to_pylist()
    for row, first in enumerate(firsts.to_pylist()):
        if rows[row] != rows[first]:
            earlier = sheet.place(first).rpartition(", ")[2]
            raise sheet.error(
                row, f"id {rows[row]['item_id']!r} is also that of {earlier}. Give each item its own."
            )
    return items.take(pc.unique(firsts))
