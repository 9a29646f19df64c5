"""Adds what a returning user liked and disliked in earlier dialogues to CRAG's query and prompt."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from pydantic import Field

from crag_assets.config import Config
from crag_assets.dialogue.contexts import is_positive
from crag_assets.dialogue.query import Query, queries_frame, read_queries
from crag_assets.meminsight.histories import Attitudes, SeekerHistories
from crag_assets.meminsight.texts import fill, item_titles

if TYPE_CHECKING:
    import pandas as pd


class ReturningConfig(Config):
    max_items: int = Field(20, ge=1)
    """How many of the newest likes are used, and how many dislikes the prompt tells of."""
    join_below: int = Field(1, ge=0)
    """Remembered likes join the query only while the dialogue itself likes fewer items than this. The default
    harmed EASE least on ReDial's validation turns; always adding them harms it much more."""
    likes_note: str = "They liked: {titles}."
    """Tells the prompt of remembered likes."""
    dislikes_note: str = "They disliked: {titles}."
    """Tells the prompt of remembered dislikes."""


def remember_users(
    queries: pd.DataFrame,
    turns: pd.DataFrame,
    mentions: pd.DataFrame,
    items: pd.DataFrame,
    config: ReturningConfig,
    threshold: int = 0,
) -> pd.DataFrame:
    """The same queries, with remembered likes in `liked` and `seeds`, dislikes in `named`, and `notes`."""
    histories, titles, asked = SeekerHistories(turns, mentions), item_titles(items), read_queries(queries)
    tastes = {name: histories.before(name) for name in {query.dialogue_id for query in asked}}
    return queries_frame(
        [with_tastes(query, tastes[query.dialogue_id], titles, config, threshold) for query in asked]
    )


def with_tastes(
    query: Query, tastes: Attitudes, titles: dict[str, str], config: ReturningConfig, threshold: int = 0
) -> Query:
    """What the present dialogue says of an item overrules what is remembered of it."""
    named = set(query.named)
    recalled = {item: attitude for item, attitude in tastes.items() if item in titles and item not in named}
    likes = [item for item, attitude in recalled.items() if is_positive(attitude, threshold)]
    dislikes = [item for item, attitude in recalled.items() if attitude is not None and attitude < 0]
    likes = [item for item in likes if item not in dislikes][: config.max_items]
    notes = [
        fill(template, titles="; ".join(titles[item] for item in listed[: config.max_items]))
        for template, listed in ((config.likes_note, likes), (config.dislikes_note, dislikes))
        if listed
    ]
    if not notes:
        return query

    seeds = likes if len(named.intersection(query.liked)) < config.join_below else []

    def joined(present: Sequence[str]) -> list[str]:
        return [item for item in dict.fromkeys([*present, *seeds]) if item not in dislikes]

    return replace(
        query,
        liked=joined(query.liked),
        seeds=joined(query.seeds),
        named=[*query.named, *dislikes],
        notes=" ".join(filter(None, [query.notes, *notes])),
    )
