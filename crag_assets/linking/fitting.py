"""Builds the name index of a catalogue."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from crag_assets.errors import CragError
from crag_assets.linking.english import word_rarities
from crag_assets.linking.index import LONGEST_NAME, NameIndex, fingerprints, letter_sets
from crag_assets.linking.names import COST, NameKind, names_of, series_of
from crag_assets.store.tables.sources import ITEMS

_WELL_KNOWN = 2000
_PORTRAIT = 12.0
"""In raw text "Robin Williams" is far more often the man than Robin Williams: Come Inside My Mind."""
_PERSON = re.compile(r"(?!The )[^\W\da-z][\w.'’-]*(?: [^\W\da-z][\w.'’-]*){1,2}: ")
_MARK = r"[^\pL\pN\s&]+\s|\s[^\pL\pN\s&]+|/|(?i)\b(mr|mrs|dr|vs|vol|part)\b"


def build_index(items: pd.DataFrame) -> NameIndex:
    rows = ITEMS.conform(items).sort_by([("popularity", "descending")])
    titles = rows["title"].fill_null("").to_pylist()
    popularity = np.maximum(rows["popularity"].fill_null(0).to_numpy(), 0)
    weights = np.maximum(popularity, popularity[popularity > 0].min() / 2 if popularity.any() else 1)
    fame = np.log(weights / weights.sum()).astype(np.float32)

    rarities = word_rarities()
    entries: dict[tuple[str, int], NameKind] = {}
    word_counts: dict[str, int] = {}
    # Among items of equal popularity none is well known, unless the catalogue is small.
    least = weights[_WELL_KNOWN] if len(weights) > _WELL_KNOWN else 0
    well_known = int((weights > least).sum())
    for item, words, kind in _names(titles, rows["aliases"].to_pylist(), well_known, rarities):
        key = "".join(words)
        if len(key) <= LONGEST_NAME:
            entries[key, item] = min(kind, entries.get((key, item), kind))
            word_counts.setdefault(key, len(words))
    if not entries:
        raise CragError("The catalogue has no titles to link to. Check its title column.")

    keys = sorted(word_counts, key=len)
    numbers = {key: number for number, key in enumerate(keys)}
    entry_keys = np.array([numbers[key] for key, _ in entries])
    entry_items = np.array([item for _, item in entries], np.int32)
    kinds = np.array(list(entries.values()), np.int8)
    priors = fame[entry_items] - np.array(COST, np.float32)[kinds]
    for entry in np.flatnonzero((kinds == NameKind.MAIN) & (entry_items >= well_known)).tolist():
        item = entry_items[entry]
        if _may_be_a_portrait(titles[item], rows["genres"][item].as_py()):
            priors[entry] -= _PORTRAIT
    order = np.lexsort((entry_items, -priors, entry_keys))
    hashes = fingerprints(keys)[0]
    by_hash = np.argsort(hashes, kind="stable").astype(np.int32)
    imdb = pc.struct_field(pc.extract_regex(rows["imdb_id"], r"^tt(?P<n>\d{1,12})$"), "n")
    return NameIndex(
        item_ids=rows["item_id"].to_pylist(),
        titles=titles,
        years=rows["year"].fill_null(0).to_numpy(),
        fame=fame,
        imdb_numbers=imdb.cast("int64").fill_null(-1).to_numpy(),
        marks=pc.count_substring_regex(rows["title"], _MARK).fill_null(0).to_numpy(),
        rarities=rarities,
        keys=keys,
        lengths=np.array([len(key) for key in keys], np.int32),
        letters=letter_sets(keys),
        word_counts=np.array([word_counts[key] for key in keys], np.int32),
        first_entry=np.searchsorted(entry_keys[order], np.arange(len(keys) + 1)).astype(np.int32),
        hashes=hashes[by_hash],
        hashed_keys=by_hash,
        entry_items=entry_items[order],
        entry_kinds=kinds[order],
        entry_priors=priors[order],
    )


def _may_be_a_portrait(title: str, genres: list[str] | None) -> bool:
    return "documentary" in (genres or ()) and bool(_PERSON.match(title))


def _names(
    titles: list[str], aliases: list[list[str] | None], well_known: int, rarities: dict[str, float]
) -> Iterator[tuple[int, list[str], NameKind]]:
    series = {head for head, count in Counter(map(series_of, titles)).items() if head and count > 1}
    for item, (title, others) in enumerate(zip(titles, aliases, strict=True)):
        for words, kind in names_of(title, item < well_known, series, rarities):
            yield item, words, kind
        for alias in filter(None, others or ()):
            for words, kind in names_of(alias, False, series, rarities):
                if kind <= NameKind.BARE:
                    yield item, words, max(kind, NameKind.ALIAS)
