"""KBRD as a retriever. Its model, in `baselines/`, imports PyTorch and so is loaded late."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from crag_assets.retrievers.baselines.tables import epochs_table
from crag_assets.retrievers.registry import Method

if TYPE_CHECKING:
    import pandas as pd

    from crag_assets.dialogue.query import Retriever
    from crag_assets.retrievers.baselines.config import KbrdConfig
    from crag_assets.store.workspace import Workspace

KBRD_EPOCHS = epochs_table("kbrd", "KBRD")


def train_kbrd(
    catalog: pd.DataFrame,
    turns: pd.DataFrame | None,
    mentions: pd.DataFrame | None,
    splits: Sequence[str],
    entities: pd.DataFrame,
    triples: pd.DataFrame,
    config: KbrdConfig,
    workspace: Workspace,
) -> Retriever:
    from crag_assets.retrievers.baselines.examples import TrainingData
    from crag_assets.retrievers.baselines.kbrd import prepare
    from crag_assets.retrievers.baselines.training import TrainingLoop

    data = TrainingData.of(catalog, turns, mentions, splits, config.max_turns).required("kbrd")
    network, training = prepare(data, entities, triples, config)
    return TrainingLoop(network, data, config, workspace).run(KBRD_EPOCHS, training)


def load_kbrd(folder: Path) -> Retriever:
    from crag_assets.retrievers.baselines.kbrd import Kbrd
    from crag_assets.retrievers.baselines.network import TrainedBaseline

    return TrainedBaseline.load(Kbrd, folder)


METHOD = Method(train_kbrd, KBRD_EPOCHS, load_kbrd, reads="dialogue", redial_graph="kgsf", needs_torch=True)
