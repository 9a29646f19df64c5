"""KGSF as a retriever. Its model, in `baselines/`, imports PyTorch and so is loaded late."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from crag_assets.retrievers.baselines.tables import epochs_table
from crag_assets.retrievers.registry import Method

if TYPE_CHECKING:
    import pandas as pd

    from crag_assets.dialogue.query import Retriever
    from crag_assets.retrievers.baselines.config import KgsfConfig
    from crag_assets.store.workspace import Workspace

KGSF_EPOCHS = epochs_table("kgsf", "KGSF")


def train_kgsf(
    catalog: pd.DataFrame,
    turns: pd.DataFrame | None,
    mentions: pd.DataFrame | None,
    splits: Sequence[str],
    entities: pd.DataFrame,
    triples: pd.DataFrame,
    word_edges: pd.DataFrame,
    config: KgsfConfig,
    workspace: Workspace,
) -> Retriever:
    from crag_assets.retrievers.baselines.examples import TrainingData
    from crag_assets.retrievers.baselines.kgsf import prepare
    from crag_assets.retrievers.baselines.training import TrainingLoop

    data = TrainingData.of(catalog, turns, mentions, splits, config.max_turns).required("kgsf")
    network, training, pretraining = prepare(data, entities, triples, word_edges, config)
    return TrainingLoop(network, data, config, workspace).run(KGSF_EPOCHS, training, pretraining)


def load_kgsf(folder: Path) -> Retriever:
    from crag_assets.retrievers.baselines.kgsf import Kgsf
    from crag_assets.retrievers.baselines.network import TrainedBaseline

    return TrainedBaseline.load(Kgsf, folder)


METHOD = Method(train_kgsf, KGSF_EPOCHS, load_kgsf, reads="dialogue", redial_graph="kgsf", needs_torch=True)
