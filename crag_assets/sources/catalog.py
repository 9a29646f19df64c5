"""Items from a catalogue: a user's table, a MovieLens release, or IMDb's data sets."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crag_assets.errors import CragError
from crag_assets.sources.config import CatalogColumns, ImdbConfig
from crag_assets.sources.delimited import Delimited
from crag_assets.sources.headers import OF_THE_CROWD, RATING, TIME, USER, has_word, header_key
from crag_assets.sources.movielens import MovieLens, whole_release
from crag_assets.sources.sheet import Sheet
from crag_assets.sources.tabular import Layout, read_delimited, read_sheet
from crag_assets.sources.titles import TO_TAKE_APART, Title, read_title
from crag_assets.store.output import NOTICE, Output
from crag_assets.store.schema import INT, TEXT, TEXTS
from crag_assets.store.tables.sources import ITEMS

ITEM_ID_NAMES = "movie_id film_id book_id game_id product_id"
RARER_ID_NAMES = "anime_id mal_id app_id business_id parent_asin"
ITEM_NAMES = {
    "item_id": f"id {ITEM_ID_NAMES} tconst const imdb_id isbn isbn13 asin sku {RARER_ID_NAMES}",
    "title": "primary_title name movie_title movie_name book_title item_name product_name movie film book game",
    "year": "start_year release_year publication_year original_publication_year year_of_publication "
    "year_published release_date",
    "popularity": "votes num_votes vote_count ratings_count num_ratings rating_number review_count",
    "aliases": "alias titles alternate_titles alternative_titles other_titles aka original_title",
    "genres": "genre categories category class",
    "people": "authors author book_author directors director cast actors artists artist creators",
    "description": "plot overview summary synopsis blurb lead",
    "imdb_id": "tconst const imdb",
}
_IMDB_ID = r"^tt\d{7,}$"
_IMDB_BASICS = "title.basics"


def read_catalog(
    path: Path,
    extras: Sequence[Path] = (),
    columns: CatalogColumns | None = None,
    imdb: ImdbConfig | None = None,
    ratings: Path | None = None,
) -> Output:
    """`extras` add to the items whose id or IMDb id they hold. `ratings` is IMDb's `title.ratings`."""
    if sheet := catalog_sheet(path, columns):
        items = own_items(sheet)
        said = f"read {sheet.described()}; kept {len(items):,} items of {len(sheet):,} rows"
    elif release := whole_release(path):
        items = MovieLens(release).items()
        said = f"read MovieLens; kept all {len(items):,} items"
    else:
        items = _read_imdb(path, ratings or imdb_ratings_beside(path), imdb or ImdbConfig())
        said = f"read IMDb's titles; kept the {len(items):,} that data.imdb allows"
    return Output(ITEMS.frame(add_extras(items, extras)), {NOTICE: f"Catalogue: {said}."})


def catalog_sheet(path: Path, columns: CatalogColumns | None) -> Sheet | None:
    """None for IMDb's and MovieLens's files, which have readers of their own."""
    if path.name.startswith(_IMDB_BASICS) or whole_release(path):
        return None
    return read_sheet(path, Layout(ITEM_NAMES, ["title"], "data.catalog_columns", dict(columns or ())))


def imdb_ratings_beside(path: Path) -> Path | None:
    """None unless `path` is IMDb's `title.basics`."""
    if not path.name.startswith(_IMDB_BASICS):
        return None
    plain = path.with_name("title.ratings.tsv")
    return plain if plain.exists() else path.with_name("title.ratings.tsv.gz")


def titles_of(sheet: Sheet) -> tuple[pa.Array, pa.Array, pa.Array]:
    """Each row's title, year and aliases, without the place in a series that Goodreads adds: `Dune (Dune, #1)`."""
    titles = pc.replace_substring_regex(
        sheet.text("title", required=True), r"^(.+) \([^()]+ #\d[^()]*\)$", r"\1"
    )
    titles, years = pc.replace_substring_regex(titles, r"[\s\p{Zs}]+", " "), sheet.years("year")
    marked = pc.match_substring_regex(titles, TO_TAKE_APART).fill_null(False)
    read = list(map(_title, titles.filter(marked).to_pylist(), years.filter(marked).to_pylist()))
    places = pc.if_else(marked, pc.cumulative_sum(marked.cast(INT)), 0)
    return (
        pc.replace_with_mask(titles, marked, pa.array([each.title for each in read], titles.type)),
        pc.replace_with_mask(years, marked, pa.array([each.year for each in read], INT)),
        pa.array([[], *(each.aliases for each in read)], TEXTS).take(places),
    )


def _title(name: str, year: int | None) -> Title:
    """A year in a title that contradicts the table's own column is part of the title."""
    title = read_title(name)
    if year and title.year and title.year != year:
        return Title(name, year, [])
    return title._replace(year=title.year or year)


def _labels(titles: pa.Array, years: pa.Array, aliases: pa.Array) -> pa.Array:
    """`Title (Alias) (Year)`: all that a row says of which item it is, however it was written."""
    for part in pc.binary_join(aliases, ") ("), years.cast(TEXT):
        longer = pc.binary_join_element_wise(titles, " (", part, ")", "")
        titles = pc.if_else(pc.not_equal(part, "").fill_null(False), longer, titles)
    return titles


def own_items(sheet: Sheet) -> pa.Table:
    """With no column of ids, an item's id is its title and year. Rows of one item are merged."""
    titles, years, others = titles_of(sheet)
    details = _details(sheet)
    if "item_id" in sheet:
        ids = sheet.ids("item_id", required=True)
        lost = "is an id that a spreadsheet has rounded. Format the column as text and export it again."
        sheet.refuse("item_id", pc.match_substring_regex(ids, r"^\d[.,]\d+E\+\d+$"), lost)
    else:
        ids = _namesakes_apart(_labels(titles, years, others), details["people"], sheet)
    items = ITEMS.conform(pa.table({**details, "item_id": ids, "title": titles, "year": years}))
    return _without_repeats(
        _with(items, "aliases", _merged(items["aliases"].combine_chunks(), others, but=titles)), sheet
    )


def add_extras(items: pa.Table, extras: Sequence[Path]) -> pa.Table:
    """Lists gain the extra file's entries; other columns take its value where they have none."""
    for path in extras:
        sheet = read_sheet(path, Layout(ITEM_NAMES, ["item_id|imdb_id"]))
        details = _details(sheet)
        rows = pc.index_in(items["imdb_id"], details["imdb_id"], skip_nulls=True)
        if rows.null_count == len(items):
            rows = pc.index_in(items["item_id"], sheet.ids("item_id"), skip_nulls=True)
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
    if not pc.starts_with(text, "tt").true_count:  # several times as fast as the pattern
        return pa.nulls(len(text), TEXT)
    return pc.if_else(pc.match_substring_regex(text, _IMDB_ID), text, None)


def people_of(sheet: Sheet) -> pa.Array:
    return sheet.lists("people", "|;", _names)


def _names(cell: str) -> list[str]:
    """A comma separates two full names, but not `Herbert, Frank`, `Le Guin, Ursula K.` or `Sammy Davis, Jr.`."""
    parts = re.split(r",(?!\s*(?:[JS]r|I{2,3}|IV|Ph\.?D|M\.?D|Inc|Ltd)\b)", cell)
    if len(parts) == 2:
        full = [len(part.split()) > 1 for part in parts]
        if not (all(full) if parts[1].startswith(" ") else any(full)) or re.search(r"\b\w\.$", cell):
            return [cell]
    return parts


def _details(sheet: Sheet) -> dict[str, pa.Array]:
    is_spaced = sheet.headers.get("genres", "").endswith(":token_seq")  # RecBole separates entries by spaces.
    genres = sheet.lists("genres", "|;, " if is_spaced else "|;,")
    return {
        "popularity": sheet.numbers("popularity"),
        # A column called `titles` is separated by `%`, which a title elsewhere may hold (100% Wolf).
        "aliases": sheet.lists("aliases", "%|" if sheet.headers.get("aliases") == "titles" else "|"),
        "genres": pa.ListArray.from_arrays(genres.offsets, pc.utf8_lower(genres.values)),
        "people": people_of(sheet),
        "description": sheet.text("description"),
        "imdb_id": imdb_ids(sheet),
    }


def _read_imdb(basics: Path, ratings: Path | None, config: ImdbConfig) -> pa.Table:
    if ratings is None or not ratings.exists():
        raise CragError(f"{ratings}: no such file. Put title.ratings.tsv.gz from datasets.imdbws.com there.")
    layout = Layout({**ITEM_NAMES, "type": "titleType"}, ["item_id", "title", "type"])
    text = Delimited.find(basics, lambda header: len(layout.match(header)), quoted=False)
    items = add_extras(own_items(read_delimited(text, layout, only=("type", config.types))), [ratings])
    items = items.filter(pc.greater_equal(items["popularity"].fill_null(0), config.min_votes))
    if not len(items):
        raise CragError(f"{basics}: no title is of data.imdb.types and has data.imdb.min_votes. Relax them.")
    return items


def _merged(*columns: pa.Array, but: pa.Array | None = None, into: pa.Array | None = None) -> pa.Array:
    """Each row's lists joined, without repeats, and without that row's entry of `but`.

    `into` moves each row's entries to another row.
    """
    rows = pa.concat_arrays([pc.list_parent_indices(column) for column in columns])
    rows = rows if into is None else into.take(rows)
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


def _namesakes_apart(ids: pa.Array, people: pa.Array, sheet: Sheet) -> pa.Array:
    """Works of one title and year by different people get those people in their ids."""
    if pc.count_distinct(ids).as_py() == len(ids):
        return ids
    rows = list(zip(ids.to_pylist(), (", ".join(sorted(names)) for names in people.to_pylist()), strict=True))
    makers: dict[str, set[str]] = defaultdict(set)
    for title, names in rows:
        makers[title] |= {names} - {""}
    ids = pa.array(
        f"{title} by {names}" if names and len(makers[title]) > 1 else title for title, names in rows
    )
    # In a file of ratings or viewings, an item's rows are bound to differ.
    is_log = any(
        has_word(one, USER, RATING, TIME) and not has_word(one, OF_THE_CROWD) for one in sheet.unread
    )
    if not is_log and "item_id" not in sheet.settled:
        firsts = pc.index_in(ids, ids)
        others = {one: sheet.cells(one) for one in sheet.unread if header_key(one)}
        if "description" in sheet:
            others[sheet.headers["description"]] = sheet.text("description")
        for header, values in others.items():
            if (row := pc.index(pc.not_equal(values, values.take(firsts)), True).as_py()) >= 0:
                raise sheet.error(
                    row,
                    f"{ids[row].as_py()!r} is there twice, with another {header}. If these are two items, name a "
                    'column of ids in data.catalog_columns.item_id; if they are one, set that to "".',
                )
    return ids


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
    for name in ("aliases", "genres", "people"):
        items = _with(items, name, _merged(items[name].combine_chunks(), into=firsts.combine_chunks()))
    return items.take(pc.unique(firsts))
