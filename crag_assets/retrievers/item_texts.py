"""Items in words, for a prompt or an embedder."""

from __future__ import annotations

from typing import TYPE_CHECKING

from crag_assets.sources.titles import with_year
from crag_assets.store.columns import records

if TYPE_CHECKING:
    import pandas as pd

_PEOPLE = 3
_PLOT_CHARS = 300


def item_texts(items: pd.DataFrame, max_people: int, plot_chars: int) -> dict[str, str]:
    """By id: title and year, genres, the first people and the start of the description."""
    texts = {}
    for item_id, title, year, genres, people, plot in records(
        items, "item_id", "title", "year", "genres", "people", "description"
    ):
        facts = [", ".join(genres or ()), ", ".join((people or ())[:max_people]), (plot or "")[:plot_chars]]
        texts[item_id] = ". ".join(filter(None, [with_year(title, year), *facts]))
    return texts


def describe(items: pd.DataFrame, catalog: pd.DataFrame) -> dict[str, str]:
    """The catalogue as Naive-RAG embeds and shows it."""
    return item_texts(items.set_index("item_id").loc[catalog["item_id"]].reset_index(), _PEOPLE, _PLOT_CHARS)
