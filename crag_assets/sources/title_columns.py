"""`read_title`, for a whole column of a table."""

from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from crag_assets.sources.titles import TO_TAKE_APART, Title, read_title
from crag_assets.store.schema import INT, TEXT, TEXTS


class Titles(NamedTuple):
    titles: pa.Array
    years: pa.Array
    aliases: pa.Array
    labels: pa.Array
    """`Title (Alias) (Year)`: all that the row says of which item it is, however it was written."""


def read_titles(names: pa.Array, years: pa.Array) -> Titles:
    """`years` is the table's own column. A year in a title that contradicts it is part of the title."""
    titles = pc.replace_substring_regex(names, r"[\s\p{Zs}]+", " ")
    marked = pc.match_substring_regex(titles, TO_TAKE_APART).fill_null(False)
    read = list(map(_read, titles.filter(marked).to_pylist(), years.filter(marked).to_pylist()))
    titles = pc.replace_with_mask(titles, marked, pa.array([each.title for each in read], titles.type))
    years = pc.replace_with_mask(years.cast(INT), marked, pa.array([each.year for each in read], INT))
    places = pc.if_else(marked, pc.cumulative_sum(marked.cast(INT)), 0)
    aliases = pa.array([[], *(each.aliases for each in read)], TEXTS).take(places)
    labels = titles
    for part in pc.binary_join(aliases, ") ("), years.cast(TEXT):
        longer = pc.binary_join_element_wise(labels, " (", part, ")", "")
        labels = pc.if_else(pc.not_equal(part, "").fill_null(False), longer, labels)
    return Titles(titles, years, aliases, labels)


def _read(name: str, year: int | None) -> Title:
    title = read_title(name)
    if year and title.year and title.year != year:
        return Title(name, year, [])
    return title._replace(year=title.year or year)
