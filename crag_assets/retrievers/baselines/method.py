"""Makes a baseline a retriever of the registry. PyTorch is imported only when one is trained or loaded."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crag_assets.retrievers.registry import Method
from crag_assets.store.schema import BOOL, FLOAT, INT, TEXT, Column, Table

if TYPE_CHECKING:
    import pandas as pd

    from crag_assets.dialogue.query import Retriever
    from crag_assets.retrievers.baselines.config import TrainingConfig
    from crag_assets.retrievers.baselines.network import BaselineNetwork
    from crag_assets.retrievers.baselines.training import Setup
    from crag_assets.store.workspace import Workspace

Model = tuple["type[BaselineNetwork]", Callable[..., "Setup"]]
"""A network's class, and the function that prepares its training from the data, the settings and further inputs."""


def baseline_method(
    table: Table, import_model: Callable[[], Model], inputs: Sequence[str], **options: Any
) -> Method:
    """`inputs` names the further inputs, from those that `Method.fit` lists. `options` are fields of `Method`."""

    def train(
        catalog: pd.DataFrame,
        turns: pd.DataFrame | None,
        mentions: pd.DataFrame | None,
        splits: Sequence[str],
        config: TrainingConfig,
        workspace: Workspace,
        **given: Any,
    ) -> Retriever:
        from crag_assets.retrievers.baselines.examples import TrainingData
        from crag_assets.retrievers.baselines.training import TrainingLoop

        _, prepare = import_model()
        data = TrainingData.of(catalog, turns, mentions, splits, config.max_turns)
        given |= {"workspace": workspace} if "workspace" in inputs else {}
        return TrainingLoop(prepare(data, config, **given), config, workspace).run(table)

    def load(folder: Path) -> Retriever:
        from crag_assets.retrievers.baselines.network import TrainedBaseline

        network, _ = import_model()
        return TrainedBaseline.load(network, folder)

    # A stage's key covers the imports of its function's module, which must lead to this model and to no other.
    train.__module__ = load.__module__ = import_model.__module__
    return Method(train, table, load, needs_torch=True, keywords=inputs, **options)


def epochs_table(name: str, title: str) -> Table:
    return Table(
        f"{name}_epochs",
        f"One row per pass of {title}'s training. The model is stored beside it.",
        ("phase", "epoch"),
        (
            Column("phase", TEXT, "`pretraining` or `training`."),
            Column("epoch", INT, "The pass, from 1."),
            Column("loss", FLOAT, "Its mean loss."),
            Column(
                "recall", FLOAT, "The mean of Recall@10 and @50 on validation turns; null in pre-training."
            ),
            Column("is_kept", BOOL, "Whether the stored model is the one after this pass."),
        ),
    )
