"""Stage functions that fit retrievers, on nothing of the evaluated split."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from crag_assets.errors import CragError
from crag_assets.plugins import Plugin
from crag_assets.recommend.query import Retriever
from crag_assets.recommend.tabled import retrieve

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from crag_assets.recommend.ranker.config import RankerConfig
    from crag_assets.recommend.ranker.model import Ranker


def train_ranker(
    items: pd.DataFrame,
    catalog: pd.DataFrame,
    turns: pd.DataFrame | None,
    mentions: pd.DataFrame | None,
    interactions: pd.DataFrame,
    splits: Sequence[str],
    config: RankerConfig,
) -> Ranker:
    from crag_assets.recommend.ranker.fit import fit_ranker

    return fit_ranker(items, catalog, _of_splits(turns, splits), mentions, interactions, config)


def _of_splits(turns: pd.DataFrame | None, splits: Sequence[str]) -> pd.DataFrame | None:
    return None if turns is None else turns[turns["split"].isin(splits)]


def load_ranker(folder: Path) -> Ranker:
    from crag_assets.recommend.ranker.model import Ranker

    return Ranker.load(folder)


def fit_plugin(
    plugin: str, items: pd.DataFrame, catalog: pd.DataFrame, interactions: pd.DataFrame
) -> Retriever:
    retriever = Plugin(plugin).load()(items=items, catalog=catalog, interactions=interactions)
    if not hasattr(retriever, "catalog") or not hasattr(retriever, "score"):
        raise CragError(f"{plugin} must return an object with `catalog` and `score(queries)`.")
    if outside := set(retriever.catalog) - set(catalog["item_id"]):
        raise CragError(
            f"{plugin} scores the item {min(outside, key=str)!r}, which is not in the catalogue it was given."
        )
    return retriever


def retrieve_by_plugin(
    queries: pd.DataFrame,
    items: pd.DataFrame,
    catalog: pd.DataFrame,
    interactions: pd.DataFrame,
    plugin: Plugin,
    k: int,
    fill: bool,
) -> pa.Table:
    """`source` is the plug-in's file, so that editing it recomputes this stage."""
    return retrieve(queries, fit_plugin(plugin.spec, items, catalog, interactions), k, fill)
