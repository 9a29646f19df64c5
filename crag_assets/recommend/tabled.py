"""The steps of `steps.py` and the retrievers as stages: tables in, a table out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from crag_assets.llm.messages import Ask
from crag_assets.recommend import steps
from crag_assets.recommend.config import Wording
from crag_assets.recommend.item_texts import item_texts
from crag_assets.recommend.listings import Entry, Listing, listing_rows, read_listings
from crag_assets.recommend.queries import column, make_query, records, said_by_turn
from crag_assets.recommend.query import Query, Retriever, queries_frame, read_queries
from crag_assets.recommend.retrieval import Descriptions, Popularity, top_items
from crag_assets.recommend.shelf import Shelf
from crag_assets.store.tables.recommending import RECOMMENDATIONS, REFLECTIONS, RERANKS, RETRIEVALS

if TYPE_CHECKING:
    import pandas as pd

    from crag_assets.linking.linker import Linker
    from crag_assets.llm.embedder import Embedder

_PEOPLE = 3
_PLOT_CHARS = 300


def shelf_of(catalog: pd.DataFrame, linker: Linker) -> Shelf:
    return Shelf(_titles(catalog), linker, dict(records(catalog, "item_id", "likes")))


def _titles(catalog: pd.DataFrame) -> dict[str, str]:
    return dict(records(catalog, "item_id", "title"))


def _times(queries: pd.DataFrame) -> dict[str, datetime | None]:
    return dict(records(queries, "turn_id", "created_at"))


def reread_queries(queries: pd.DataFrame, mentions: pd.DataFrame, threshold: int) -> pd.DataFrame:
    """The same dialogues, with the mentions and attitudes that a model read in them."""
    said = said_by_turn(mentions)
    unread = mentions[mentions["status"] != "ok"]
    statuses = dict(zip(unread["turn_id"], unread["status"], strict=True))

    def reread(query: Query) -> Query:
        context = [
            replace(
                each, item_ids=[*said.get(each.turn_id, {})], attitudes=[*said.get(each.turn_id, {}).values()]
            )
            for each in query.context
        ]
        read = make_query(query.turn_id, context, threshold)
        status = next((statuses[each.turn_id] for each in context if each.turn_id in statuses), "ok")
        return replace(query, context=context, named=read.named, liked=read.liked, status=status)

    return queries_frame([reread(query) for query in read_queries(queries)])


def seed_queries(
    queries: pd.DataFrame, catalog: pd.DataFrame, linker: Linker, ask: Ask, wording: Wording
) -> pd.DataFrame:
    shelf = shelf_of(catalog, linker).during(_times(queries))
    return queries_frame(steps.guess_seeds(read_queries(queries), shelf, ask, wording))


def retrieve(queries: pd.DataFrame, retriever: Retriever, k: int, fill: bool = False) -> pa.Table:
    asked = read_queries(queries)
    columns, scores = top_items(retriever, asked, k, fill)
    columns[[query.status != "ok" for query in asked]] = -1
    kept = columns >= 0
    kept[:, 0] = True
    turns, places = np.nonzero(kept)
    empty = columns[kept] < 0
    return RETRIEVALS.conform(
        pa.table(
            {
                "turn_id": pa.array([query.turn_id for query in asked], pa.string()).take(turns),
                "rank": np.where(empty, 0, places + 1).astype(np.int32),
                "item_id": pa.array(retriever.catalog, pa.string()).take(pa.array(columns[kept], mask=empty)),
                "score": pa.array(scores[kept].astype(np.float64), mask=empty),
                "status": pa.array([query.status for query in asked], pa.string()).take(turns),
            }
        )
    )


def retrieve_popular(queries: pd.DataFrame, catalog: pd.DataFrame, k: int, fill: bool) -> pa.Table:
    return retrieve(
        queries, Popularity(column(catalog, "item_id"), catalog["likes"].to_numpy(np.float32)), k, fill
    )


def retrieve_by_description(
    queries: pd.DataFrame, catalog: pd.DataFrame, items: pd.DataFrame, embedder: Embedder, k: int, fill: bool
) -> pa.Table:
    described = _described(catalog, items)
    return retrieve(
        queries, Descriptions([*described], embedder.embed([*described.values()]), embedder), k, fill
    )


def _described(catalog: pd.DataFrame, items: pd.DataFrame) -> dict[str, str]:
    rows = items.set_index("item_id").loc[catalog["item_id"]].reset_index()
    return item_texts(rows, _PEOPLE, _PLOT_CHARS)


def reflect(
    queries: pd.DataFrame,
    retrievals: pd.DataFrame,
    catalog: pd.DataFrame,
    ask: Ask,
    wording: Wording,
    about: Mapping[str, str] | None = None,
) -> pa.Table:
    judged = steps.reflect(
        read_queries(queries), read_listings(retrievals), _titles(catalog), ask, wording, about
    )
    return listing_rows(REFLECTIONS, judged)


def first_k(rows: pd.DataFrame, k: int) -> pd.DataFrame:
    return rows[rows["rank"] <= k]


def recommend(
    queries: pd.DataFrame,
    catalog: pd.DataFrame,
    linker: Linker,
    ask: Ask,
    wording: Wording,
    n: int,
    retrieved: pd.DataFrame | None = None,
    opening: str = "",
    ending: str = "",
    items: pd.DataFrame | None = None,
) -> pa.Table:
    """`retrieved` holds retrievals or reflections. Given `items`, the prompt describes each, as Naive-RAG's does."""
    lists = {} if retrieved is None else read_listings(retrieved)
    reflected = retrieved is not None and "keep" in retrieved
    shelf = shelf_of(catalog, linker).during(_times(queries), lists, reflected)
    shown, separator = (shelf.titles, "; ") if items is None else (_described(catalog, items), "\n")
    hints = steps.hints_from(lists, shown, opening, ending, reflected, separator)
    statuses = {turn_id: listing.status for turn_id, listing in lists.items()}
    listed = steps.recommend(read_queries(queries), hints, statuses, shelf, ask, wording, n)
    return listing_rows(RECOMMENDATIONS, listed)


def rerank(queries: pd.DataFrame, recommendations: pd.DataFrame, ask: Ask, wording: Wording) -> pa.Table:
    listed = read_listings(recommendations)
    scored = steps.score_titles(read_queries(queries), listed, ask, wording)
    return listing_rows(RERANKS, steps.order_by_score(listed, scored))


def score_pooled(
    queries: pd.DataFrame, lists: Sequence[pd.DataFrame], ask: Ask, wording: Wording
) -> pa.Table:
    """Score every title that any variant lists for a turn, in one request."""
    asked = read_queries(queries)
    pools: dict[str, dict[str | None, Entry]] = {query.turn_id: {} for query in asked}
    for rows in lists:
        for turn_id, (entries, _) in read_listings(rows).items():
            pools[turn_id].update((entry.title, entry) for entry in entries)
    pooled = {turn_id: Listing([*pool.values()]) for turn_id, pool in pools.items()}
    return listing_rows(RERANKS, steps.score_titles(asked, pooled, ask, wording))


def rerank_from_pool(recommendations: pd.DataFrame, pool: pd.DataFrame) -> pa.Table:
    return listing_rows(RERANKS, steps.order_by_score(read_listings(recommendations), read_listings(pool)))
