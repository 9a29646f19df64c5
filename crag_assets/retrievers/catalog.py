"""The items that may be recommended, the most liked first."""

import pandas as pd

from crag_assets.errors import CragError
from crag_assets.retrievers.config import CatalogConfig
from crag_assets.store.columns import among
from crag_assets.store.output import NOTICE, Output
from crag_assets.store.tables.recommending import CATALOG


def training_catalog(items: pd.DataFrame, interactions: pd.DataFrame, config: CatalogConfig) -> Output:
    likes = interactions["item_id"].value_counts()
    chosen = items if config.source == "items" else likes[likes >= config.min_count].reset_index()
    catalog = _most_liked_first(items, chosen, likes)
    if catalog.empty:
        raise CragError(
            "No item is liked in the training data, so nothing can be recommended. Check that the catalogue "
            "holds what the dialogues talk about, or set catalog.source = 'items'."
        )
    if len(catalog) <= config.max_items:
        return Output(catalog)
    cut = (
        f"Only the {config.max_items:,} most liked of {len(catalog):,} items can be recommended. "
        "Raise catalog.max_items to keep more."
    )
    return Output(catalog.head(config.max_items), {NOTICE: cut})


def replies_catalog(
    items: pd.DataFrame, interactions: pd.DataFrame, turns: pd.DataFrame, mentions: pd.DataFrame, split: str
) -> pd.DataFrame:
    """The CRAG paper's catalogue: whatever the evaluated replies name. This flatters retrieval."""
    replies = turns.loc[(turns["split"] == split) & ~turns["is_seeker"].astype(bool), "turn_id"]
    return catalog_of(items, mentions[among(mentions["turn_id"], replies)], interactions)


def catalog_of(items: pd.DataFrame, chosen: pd.DataFrame, interactions: pd.DataFrame) -> pd.DataFrame:
    """The items whose `item_id` is in `chosen`, the most liked first."""
    return _most_liked_first(items, chosen, interactions["item_id"].value_counts())


def _most_liked_first(items: pd.DataFrame, chosen: pd.DataFrame, likes: pd.Series) -> pd.DataFrame:
    rows = items[among(items["item_id"], chosen["item_id"])]
    rows = rows.assign(likes=rows["item_id"].map(likes).fillna(0).astype(int))
    rows = rows.sort_values(["likes", "popularity", "item_id"], ascending=[False, False, True])
    remade = rows["title"].duplicated(keep=False) & rows["year"].notna()
    titles = rows["title"].mask(remade, rows["title"] + " (" + rows["year"].astype(str) + ")")
    return CATALOG.frame(rows[["item_id", "likes"]].assign(title=titles))
