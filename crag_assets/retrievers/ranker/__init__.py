"""The learned retriever: a fixed formula, a dialogue encoder and a small network that corrects them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from crag_assets.retrievers.ranker.model import RANKER_FEATURES, Ranker
from crag_assets.retrievers.registry import Method

if TYPE_CHECKING:
    import pandas as pd

    from crag_assets.retrievers.config import RankerConfig


def train_ranker(
    items: pd.DataFrame,
    catalog: pd.DataFrame,
    interactions: pd.DataFrame,
    splits: Sequence[str],
    config: RankerConfig,
    turns: pd.DataFrame | None = None,
    mentions: pd.DataFrame | None = None,
) -> Ranker:
    from crag_assets.retrievers.ranker.fit import fit_ranker

    return fit_ranker(items, catalog, of_splits(turns, splits), mentions, interactions, config)


def of_splits(turns: pd.DataFrame | None, splits: Sequence[str]) -> pd.DataFrame | None:
    return None if turns is None else turns[turns["split"].isin(splits)]


METHOD = Method(train_ranker, RANKER_FEATURES, Ranker.load, reads="dialogue")
