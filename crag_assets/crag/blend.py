"""The blend mixes a retriever's scores with another system's list, usually an LLM's, into one score for each item.

An item's score is the sum of three parts, each the exponential of a weighted sum of features. The `retriever` part
follows the retriever's own score. The `list` part gives each listed item a score that falls with its rank. The
`neighbours` part follows the retriever's score for a user who liked the listed items. The parts are added and not
multiplied, so that an item can rank high even if one side gives it no chance.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from crag_assets.dialogue.lists import Entry, Listing, Listings, read_listings
from crag_assets.dialogue.query import Query, Retriever
from crag_assets.retrievers.matrix import Floats, positions
from crag_assets.retrievers.retrieve import retrieval_rows
from crag_assets.sources.titles import split_year
from crag_assets.store.columns import records
from crag_assets.store.schema import FLOAT, TEXT, Column, Table
from crag_assets.store.tables.recommending import QUERIES, RETRIEVALS, list_table

if TYPE_CHECKING:
    import pandas as pd

BLEND_WEIGHTS = Table(
    "blend_weights",
    "One row per weight that a blend learnt on validation turns. A blend that equals the ranker has none.",
    (),
    (
        Column("part", TEXT, "`retriever`, `list` or `neighbours`. An item's score is the sum of the three."),
        Column("feature", TEXT, "What is weighted. A part is the exponential of its weighted features."),
        Column("item_id", TEXT, "For `habit`, which has a weight for each item that was often listed."),
        Column("weight", FLOAT, "The weight."),
    ),
)
BLENDS = list_table(
    "blends",
    "One row per turn and item of a blend's list, best first.",
    Column("score", FLOAT, "The blend's score."),
)

PARTS = {"retriever": "is_allowed", "list": "is_listed", "neighbours": "has_list"}
"""Maps each part to the 0/1 feature that switches it on."""
FEATURES = (*PARTS.values(), "score", "neighbour_score", "rank", "is_namesake", "namesake_share", "habit")
LONGEST_LIST = 200
_LIKED_ENTRIES = 20
"""The `neighbours` part treats this many of the first listed items as likes."""
_RANK_OFFSET = 3
"""This is added to a rank before its log is taken, since a list's first few entries are about equally good."""
_USUAL_LOG_SHARE = -6
"""Log scores are centred on this value, so that changing their weight hardly changes the size of their part."""


class BlendFeatures:
    """Computes the features of every catalogue item, given a query and its list."""

    def __init__(self, retriever: Retriever, titles: Mapping[str, str]) -> None:
        """`titles` maps the catalogue's item ids to their titles."""
        self.retriever, self.column_of = retriever, positions(retriever.catalog)
        by_title = defaultdict(list)
        for item_id, column in self.column_of.items():
            by_title[split_year(titles[item_id])[0].casefold()].append(column)
        self._namesakes = {column: alike for alike in by_title.values() for column in alike}

    def usable(self, query: Query, listing: Listing) -> dict[str, Entry]:
        """Return the listed entries that are in the catalogue and not yet named in the dialogue, by item id."""
        found: dict[str, Entry] = {}
        for entry in listing.entries:
            if entry.item_id in self.column_of and entry.item_id not in query.named:
                found.setdefault(entry.item_id, entry)
        return dict([*found.items()][:LONGEST_LIST])

    def of(self, queries: Sequence[Query], lists: Listings, habits: Floats) -> Floats:
        """Return an array of shape (features, queries, catalogue).

        `habits` measures how often each item is listed whatever the dialogue. It broadcasts to the last two axes.
        """
        features = np.zeros((len(FEATURES), len(queries), len(self.column_of)), np.float32)
        named = dict(zip(FEATURES, features, strict=True))
        listed = [self.usable(query, lists[query.turn_id]) for query in queries]
        liking = (
            (query.turn_id, [*each][:_LIKED_ENTRIES]) for query, each in zip(queries, listed, strict=True)
        )
        named["score"][:] = self._log_shares(queries)
        named["neighbour_score"][:] = self._log_shares(
            [Query(turn_id, (), liked=liked, seeds=liked) for turn_id, liked in liking]
        )
        named["habit"][:], named["is_allowed"][:] = habits, 1
        for row, (query, entries) in enumerate(zip(queries, listed, strict=True)):
            cells = {name: values[row] for name, values in named.items()}
            cells["is_allowed"][[self.column_of[each] for each in query.named if each in self.column_of]] = 0
            cells["has_list"][:] = cells["is_allowed"] * bool(entries)
            self._mark_listed(cells, entries)
        return features

    def _mark_listed(self, cells: dict[str, Floats], entries: dict[str, Entry]) -> None:
        """Set the features of the listed items for one query.

        A title without a year may mean any item of that name. So its namesakes are marked as listed too, and
        `namesake_share` favours the one that the retriever scores highest.
        """
        columns = [self.column_of[item_id] for item_id in entries]
        ranks = np.log(np.arange(1, len(columns) + 1) + _RANK_OFFSET)
        cells["is_listed"][columns], cells["rank"][columns] = 1, ranks
        for column, rank, entry in zip(columns, ranks, entries.values(), strict=True):
            if len(alike := self._namesakes[column]) == 1 or not entry.title or split_year(entry.title)[1]:
                continue
            others = [each for each in alike if cells["is_allowed"][each] and not cells["is_listed"][each]]
            cells["is_listed"][others], cells["is_namesake"][others], cells["rank"][others] = 1, 1, rank
            scores = cells["score"][[column, *others]]
            cells["namesake_share"][[column, *others]] = scores - np.logaddexp.reduce(scores)

    def _log_shares(self, queries: Sequence[Query]) -> Floats:
        """Return the log of each item's share of the positive scores, which is free of the retriever's scale."""
        scores = np.fmax(self.retriever.score(queries), np.float32(1e-30))
        return np.log(scores / scores.sum(axis=1, keepdims=True) + np.float32(1e-9)) - _USUAL_LOG_SHARE


def part_scores(features: Floats, weights: Floats) -> Floats:
    """Turn features of shape (features, ...) and weights of shape (parts, features) into scores (parts, ...)."""
    # Clipping prevents overflow in single precision, whatever weights the optimiser tries.
    return np.exp(np.tensordot(weights, features, 1).clip(-40, 40)) * features[: len(PARTS)]


class Blender:
    """A fitted blend. If `weights` is empty, it ignores the lists and returns the retriever's scores."""

    def __init__(self, retriever: Retriever, titles: Mapping[str, str], weights: pd.DataFrame) -> None:
        self.features, self.uses_lists = BlendFeatures(retriever, titles), bool(len(weights))
        self._weights = np.zeros((len(PARTS), len(FEATURES)), np.float32)
        self._habits = np.zeros(len(retriever.catalog), np.float32)
        for part, feature, item_id, weight in records(weights, "part", "feature", "item_id", "weight"):
            self._weights[[*PARTS].index(part), FEATURES.index(feature)] = 1 if item_id else weight
            # A protocol may have a different catalogue from the one that the weights were fitted on.
            if item_id in self.features.column_of:
                self._habits[self.features.column_of[item_id]] = weight

    def score(self, queries: Sequence[Query], lists: Listings) -> Floats:
        if not self.uses_lists:
            return self.features.retriever.score(queries)
        return part_scores(self.features.of(queries, lists, self._habits), self._weights).sum(axis=0)


class Blended:
    """Binds a blend to the lists for some turns, so that it can be used as a retriever for those turns."""

    def __init__(self, blender: Blender, lists: Listings) -> None:
        self.blender, self.lists, self.catalog = blender, lists, blender.features.retriever.catalog

    def score(self, queries: Sequence[Query]) -> Floats:
        return self.blender.score(queries, self.lists)


def blend_lists(
    queries: pd.DataFrame,
    lists: pd.DataFrame,
    retriever: Retriever,
    catalog: pd.DataFrame,
    weights: pd.DataFrame,
    k: int,
) -> pa.Table:
    """Rank the top `k` items for each query. If the blend uses the lists, a turn without a good list fails."""
    listings = defaultdict(lambda: Listing((), "failed"), read_listings(lists))
    blender = Blender(retriever, dict(records(catalog, "item_id", "title")), weights)
    statuses = [listings[turn_id].status if blender.uses_lists else "ok" for turn_id in queries["turn_id"]]
    asked = QUERIES.conform(queries.assign(status=statuses))
    return RETRIEVALS.conform(retrieval_rows(Blended(blender, listings), asked, k, fill=True))
