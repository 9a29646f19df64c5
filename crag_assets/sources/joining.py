"""Finds each row of a table of ratings in the catalogue: by IMDb id, by id, or by title."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from crag_assets.errors import CragError
from crag_assets.sources.catalog import people_of, titles_of
from crag_assets.sources.headers import header_key, is_id
from crag_assets.sources.sheet import Sheet
from crag_assets.sources.spelling import key_of, respelt
from crag_assets.store.schema import INT, TEXT


class Join(NamedTuple):
    rows: pa.Array
    """For each rating, its item's row in the catalogue, or null."""
    by: str


def join_by_id(sheet: Sheet, known: pa.Table, imdb: pa.Array, imdb_of_row: pa.Array) -> Join:
    """IMDb ids decide where both sides have them: two sources' own numbers can agree by chance."""
    ids, known_ids = sheet.ids("item_id", required=True), known["item_id"].combine_chunks()
    if len(imdb) and known["imdb_id"].null_count < len(known):
        rows = pc.index_in(imdb, known["imdb_id"].combine_chunks()).take(imdb_of_row)
        if imdb_of_row.null_count and rows.null_count <= len(rows) / 2:
            rows = pc.if_else(imdb_of_row.is_null(), pc.index_in(ids, known_ids), rows)
        return Join(rows, "IMDb id")
    rows = pc.index_in(ids, known_ids)
    if rows.null_count:
        nearly = pc.is_in(pc.utf8_ltrim(ids, "0"), pc.utf8_ltrim(known_ids, "0"))
        cause = "is in the catalogue but for its leading zeros, which spreadsheets drop. Save both files' ids as text."
        sheet.refuse("item_id", pc.and_(rows.is_null(), nearly), cause)
    return Join(rows, "id")


def refuse_other_joins(sheet: Sheet, catalog: Sheet, name: str = "item_id") -> None:
    """Stop if another pair of id columns joins the two files as well as the pair that was read, or better."""
    ours, theirs = _id_columns(sheet, catalog), _id_columns(catalog, sheet)
    chosen = sheet.headers["item_id"], catalog.headers.get("item_id", "")
    rows = pc.index_in(ours[chosen[0]], theirs.get(chosen[1], pa.array([], TEXT)), skip_nulls=True)
    found = len(rows) - rows.null_count
    if header_key(chosen[0]) == header_key(chosen[1]) and found > len(rows) / 2:
        return
    for our, their in ((our, their) for our in ours for their in theirs if (our, their) != chosen):
        same_name = header_key(our) == header_key(their)
        # An author's id repeats in a catalogue, and an order's id does not repeat among ratings.
        if their != chosen[1] and pc.count_distinct(theirs[their]).as_py() < pc.count(theirs[their]).as_py():
            continue
        if our != chosen[0] and not same_name and pc.count_distinct(ours[our]).as_py() == len(sheet):
            continue
        other = pc.index_in(ours[our], theirs[their], skip_nulls=True)
        enough = len(rows) / 2 if same_name else max(len(rows) / 2, 0.95 * found)
        is_rival = same_name or our == chosen[0] or found <= len(rows) / 2 or sheet.is_usual("item_id", our)
        if is_rival and len(other) - other.null_count > enough and not other.equals(rows):
            read = f"{chosen[0]!r} fits its {chosen[1]!r}, and " if found > len(rows) / 2 else ""
            raise CragError(
                f"{sheet.source} is joined to {catalog.source} in no clear way: {read}{our!r} fits its {their!r}. "
                f'Say which columns hold the same ids, as in {sheet.setting}.{name} = "{our}" and '
                f'data.catalog_columns.item_id = "{their}".'
            )


def _id_columns(sheet: Sheet, partner: Sheet) -> dict[str, pa.Array]:
    columns = {sheet.headers["item_id"]: sheet.ids("item_id")} if "item_id" in sheet else {}
    if "item_id" not in sheet.settled:
        wanted = header_key(partner.headers.get("item_id", ""))
        others = (one for one in sheet.unread if is_id(one) or (wanted and header_key(one) == wanted))
        columns |= {header: sheet.other(header).ids(header) for header in others}
    return columns


def join_by_title(sheet: Sheet, known: pa.Table) -> Join:
    """`known` has the most popular first. Year and people tell namesakes apart, and then popularity does."""
    titles, years, _ = titles_of(sheet)
    people = pc.binary_join(people_of(sheet), "|")
    keys = pc.binary_join_element_wise(
        titles, years.cast(TEXT).fill_null(""), people, "\n"
    ).dictionary_encode()
    named: dict[str, list[dict[str, Any]]] = defaultdict(list)
    aliased: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for row, item in enumerate(known.to_pylist()):
        item["row"] = row
        named[_key(item["title"] or "")].append(item)
        names = [item["title"] or "", *(item["aliases"] or ())]
        for key in {_key(spelling) for name in names for spelling in {name, respelt(name)}}:
            aliased[key].append(item)
    rows = []
    for number, key in enumerate(keys.dictionary.to_pylist()):
        title, year, makers = key.split("\n", 2)
        items = _of_year(named[_key(title)], year) or _of_year(aliased[_key(title)], year)
        items = [item for item in items if set(makers.split("|")) & set(item["people"] or ())] or items
        # Only a spelling that takes trouble tells namesakes apart: "Léon" does, and "Leon" does not.
        items = [item for item in items if not title.isascii() and item["title"] == title] or items
        if len(items) > 1 and items[0]["popularity"] == items[1]["popularity"]:
            cause = (
                f"is both {items[0]['item_id']!r} and {items[1]['item_id']!r}. Add a column of ids or years."
            )
            sheet.refuse("title", pc.equal(keys.indices, number), cause)
        rows.append(items[0]["row"] if items else None)
    return Join(pa.array(rows, INT).take(keys.indices), "title and year" if "year" in sheet else "title")


def _of_year(items: Iterable[dict[str, Any]], year: str) -> list[dict[str, Any]]:
    """Sources differ by a year where a film's premiere and its release do."""
    gaps = [(abs(item["year"] - int(year)) if year and item["year"] else 1, item) for item in items]
    least = min([1, *(gap for gap, _ in gaps)])
    return [item for gap, item in gaps if gap == least]


def _key(title: str) -> str:
    return key_of(title) or title
