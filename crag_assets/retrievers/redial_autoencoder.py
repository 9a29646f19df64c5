"""ReDial's autoencoder as a retriever. Its model, in `baselines/`, imports PyTorch and so is loaded late."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from crag_assets.retrievers.baselines.tables import epochs_table
from crag_assets.retrievers.registry import Method

if TYPE_CHECKING:
    import pandas as pd

    from crag_assets.dialogue.query import Retriever
    from crag_assets.retrievers.baselines.config import AutoencoderConfig
    from crag_assets.store.workspace import Workspace

AUTOENCODER_EPOCHS = epochs_table("autoencoder", "the autoencoder")


def train_autoencoder(
    catalog: pd.DataFrame,
    turns: pd.DataFrame | None,
    mentions: pd.DataFrame | None,
    splits: Sequence[str],
    interactions: pd.DataFrame,
    config: AutoencoderConfig,
    workspace: Workspace,
) -> Retriever:
    from crag_assets.retrievers.baselines.autoencoder import prepare
    from crag_assets.retrievers.baselines.examples import TrainingData
    from crag_assets.retrievers.baselines.training import TrainingLoop

    data = TrainingData.of(catalog, turns, mentions, splits, config.max_turns)
    data, network, training, pretraining = prepare(data, interactions, config)
    return TrainingLoop(network, data, config, workspace).run(AUTOENCODER_EPOCHS, training, pretraining)


def load_autoencoder(folder: Path) -> Retriever:
    from crag_assets.retrievers.baselines.autoencoder import Autoencoder
    from crag_assets.retrievers.baselines.network import TrainedBaseline

    return TrainedBaseline.load(Autoencoder, folder)


METHOD = Method(train_autoencoder, AUTOENCODER_EPOCHS, load_autoencoder, needs_torch=True)
