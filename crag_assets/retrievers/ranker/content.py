"""What the item table says of each item, as matrices. The catalogue's items come first."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from crag_assets.retrievers.matrix import Floats, indicator, positions, unit_rows
from crag_assets.retrievers.ranker.wishes import Wishes
from crag_assets.retrievers.ranker.words import phrase, words

if TYPE_CHECKING:
    import pandas as pd

TEXTS = ("people", "plots", "title_words")
MAX_GENRES = 128
MAX_OTHERS = 20_000
"""Items that are neither in the catalogue nor in the training data, kept in case a request names them."""
MAX_PLOT_WORDS = 80
FILLERS = (
    "a about an and any anything are be book but by can could do dont enjoy enjoyed fan favorite favourite film "
    "for from give good great have hello help hey hi how i im in is it just know like liked looking love loved "
    "me more movie my need no not of on one or please read really recommend see seen show similar so some "
    "something suggest than thank that the there thing think this to tonight too want was watch we what with "
    "would yes you"
)
"""Words of asking, which match a title or a plot only by accident."""
COMMON = 0.05
"""A word of more than this share of plots or titles says nothing of any."""


@dataclass(frozen=True)
class Content:
    item_ids: list[str]
    titles: list[str]
    catalog_size: int
    genre_names: list[str]
    vocabulary: list[str]
    genres: Floats
    """Binary (items, genres)."""
    years: Floats
    """NaN where unknown."""
    people: sparse.csr_array
    """TF-IDF (items, vocabulary), as are the next two."""
    plots: sparse.csr_array
    title_words: sparse.csr_array

    @cached_property
    def row_of(self) -> dict[str, int]:
        return positions(self.item_ids)

    @cached_property
    def column_of(self) -> dict[str, int]:
        return positions(self.vocabulary)

    @cached_property
    def newest_year(self) -> int:
        return int(np.nan_to_num(self.years[: self.catalog_size]).max(initial=0))

    @cached_property
    def namesakes(self) -> list[NDArray[np.intp]]:
        """The catalogue's columns that share a title. Titles with equally many items form one (items, titles) array."""
        by_title, by_count = defaultdict(list), defaultdict(list)
        for column, title in enumerate(self.titles[: self.catalog_size]):
            by_title[title.casefold()].append(column)
        for title, columns in by_title.items():
            if title and len(columns) > 1:
                by_count[len(columns)].append(columns)
        return [np.column_stack(groups) for groups in by_count.values()]

    @cached_property
    def wishes(self) -> Wishes:
        return Wishes(self.genre_names, self.newest_year)

    @cached_property
    def unit_genres(self) -> Floats:
        return self.genres / np.sqrt(np.maximum(self.genres.sum(axis=1, keepdims=True), 1))

    @cached_property
    def has_genre(self) -> Floats:
        """(genres, catalogue), as are the next two."""
        return np.ascontiguousarray(self.genres[: self.catalog_size].T)

    @cached_property
    def by_genre(self) -> Floats:
        return np.ascontiguousarray(self.unit_genres[: self.catalog_size].T)

    @cached_property
    def by_wish(self) -> Floats:
        return 0.7 * self.has_genre + 0.5 * self.by_genre

    @cached_property
    def by_term(self) -> dict[str, sparse.csr_array]:
        """(vocabulary, catalogue) for each kind of text."""
        return {kind: getattr(self, kind)[: self.catalog_size].T.tocsr() for kind in TEXTS}


def choose_items(items: pd.DataFrame, catalog: Sequence[str], used: Iterable[str]) -> pd.DataFrame:
    """The rows of `items` that the ranker will know, in its order."""
    best_known = items.sort_values("popularity", ascending=False, kind="stable")["item_id"][:MAX_OTHERS]
    item_ids = list(dict.fromkeys([*catalog, *used, *best_known]))
    return items.set_index("item_id").reindex(item_ids).reset_index()


def describe(items: pd.DataFrame, catalog_size: int) -> Content:
    from crag_assets.store.columns import column

    titles = [title or "" for title in column(items, "title")]
    genres = [names or [] for names in column(items, "genres")]
    common = Counter(genre for names in genres[:catalog_size] for genre in names).most_common(MAX_GENRES)
    genre_names = [genre for genre, _ in common]
    texts = {
        "people": [[phrase(name) for name in names or ()] for names in column(items, "people")],
        "plots": [words(plot or "")[:MAX_PLOT_WORDS] for plot in column(items, "description")],
        "title_words": [words(title) for title in titles],
    }
    fillers = set(FILLERS.split())
    found = (term for rows in texts.values() for row in rows[:catalog_size] for term in row)
    vocabulary = positions(dict.fromkeys(term for term in found if term not in fillers))
    return Content(
        item_ids=items["item_id"].tolist(),
        titles=titles,
        catalog_size=catalog_size,
        genre_names=genre_names,
        vocabulary=list(vocabulary),
        genres=indicator(genres, positions(genre_names)).toarray(),
        years=items["year"].to_numpy(np.float32, na_value=np.nan),
        **{kind: _tf_idf(indicator(rows, vocabulary)) for kind, rows in texts.items()},
    )


def _tf_idf(present: sparse.csr_array) -> sparse.csr_array:
    documents, counts = np.count_nonzero(np.diff(present.indptr)), present.sum(axis=0)
    weights = np.log((documents + 2) / (counts + 1)) * (counts <= max(COMMON * documents, 5))
    return unit_rows(present * weights.astype(np.float32))
