"""The ranker with outside knowledge: a pretrained embedder's vectors, and a knowledge graph."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from crag_assets.errors import CragError
from crag_assets.retrievers.ranker import of_splits
from crag_assets.retrievers.ranker.model import RANKER_FEATURES, Ranker
from crag_assets.retrievers.registry import Method

if TYPE_CHECKING:
    import pandas as pd

    from crag_assets.llm.embedder import Embedder
    from crag_assets.retrievers.config import RankerConfig

SEMANTIC_RANKER_FEATURES = replace(
    RANKER_FEATURES,
    name="semantic_ranker_features",
    description="As `ranker_features`, for the ranker that also has an embedder and a knowledge graph.",
)


def train_semantic_ranker(
    items: pd.DataFrame,
    catalog: pd.DataFrame,
    interactions: pd.DataFrame,
    splits: Sequence[str],
    config: RankerConfig,
    embedder: Embedder,
    entities: pd.DataFrame,
    triples: pd.DataFrame,
    turns: pd.DataFrame | None = None,
    mentions: pd.DataFrame | None = None,
) -> Ranker:
    from crag_assets.retrievers.ranker.fit import fit_ranker
    from crag_assets.retrievers.ranker.semantics import SemanticRanker, add_semantics

    if not embedder.config.is_embedded:
        raise CragError(
            f"semantic_ranker embeds each request itself, and {embedder.config.label} is at an endpoint. "
            "Name an ONNX model in embedding.name, or use ranker."
        )
    extend = partial(add_semantics, embedder=embedder, entities=entities, triples=triples)
    ranker = fit_ranker(items, catalog, of_splits(turns, splits), mentions, interactions, config, extend)
    return SemanticRanker(**vars(ranker))


def load_semantic_ranker(folder: Path) -> Ranker:
    from crag_assets.retrievers.ranker.semantics import SemanticRanker

    return SemanticRanker.load(folder)


METHOD = Method(train_semantic_ranker, SEMANTIC_RANKER_FEATURES, load_semantic_ranker, reads="dialogue")
