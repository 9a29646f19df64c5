"""UniCRS as a retriever. Its model, in `baselines/`, imports PyTorch and so is loaded late."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from crag_assets.retrievers.baselines.tables import epochs_table
from crag_assets.retrievers.registry import Method

if TYPE_CHECKING:
    import pandas as pd

    from crag_assets.dialogue.query import Retriever
    from crag_assets.retrievers.baselines.config import UnicrsConfig
    from crag_assets.store.workspace import Workspace

UNICRS_EPOCHS = epochs_table("unicrs", "UniCRS")


def train_unicrs(
    catalog: pd.DataFrame,
    turns: pd.DataFrame | None,
    mentions: pd.DataFrame | None,
    splits: Sequence[str],
    entities: pd.DataFrame,
    triples: pd.DataFrame,
    config: UnicrsConfig,
    workspace: Workspace,
) -> Retriever:
    from crag_assets.retrievers.baselines.examples import TrainingData
    from crag_assets.retrievers.baselines.training import TrainingLoop
    from crag_assets.retrievers.baselines.unicrs import prepare

    data = TrainingData.of(catalog, turns, mentions, splits, config.max_turns).required("unicrs")
    network, training, pretraining = prepare(data, entities, triples, config, workspace.folder)
    notice = config.departures and f"UniCRS is reduced or changed from its paper's: {config.departures}."
    loop = TrainingLoop(network, data, config, workspace, config.max_cpu_hours)
    return loop.run(UNICRS_EPOCHS, training, pretraining, notice)


def load_unicrs(folder: Path) -> Retriever:
    from crag_assets.retrievers.baselines.network import TrainedBaseline
    from crag_assets.retrievers.baselines.unicrs import Unicrs

    return TrainedBaseline.load(Unicrs, folder)


METHOD = Method(train_unicrs, UNICRS_EPOCHS, load_unicrs, reads="dialogue", needs_torch=True)
