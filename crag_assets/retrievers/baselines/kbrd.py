"""KBRD's recommender (Chen et al., EMNLP 2019): attention over the dialogue's entities in an R-GCN."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from crag_assets.dialogue.query import Query
from crag_assets.retrievers.baselines.config import KbrdConfig
from crag_assets.retrievers.baselines.examples import TrainingData
from crag_assets.retrievers.baselines.layers import AttentionPooling, Edges, OneHotRgcn
from crag_assets.retrievers.baselines.network import BaselineNetwork, choose_nodes, named_nodes
from crag_assets.retrievers.baselines.training import Phase, Setup, seeded
from crag_assets.retrievers.graph import EntityLinker, numbered_triples

RARE_RELATION = 500


class Kbrd(BaselineNetwork):
    def __init__(self, outline: dict[str, Any], **graphs: nn.Module) -> None:
        super().__init__(outline, **graphs)
        self.linker = EntityLinker(**outline["linker"])
        self.attention = AttentionPooling(outline["dimensions"])
        self.bias = nn.Parameter(torch.zeros(outline["nodes"]))

    def read(self, queries: Sequence[Query]) -> list[list[int]]:
        return named_nodes(self.linker, queries)

    def forward(self, inputs: Sequence[list[int]]) -> Tensor:
        entities = self.graphs["entities"]()
        return F.linear(self.attention(entities, inputs), entities, self.bias)


def prepare(data: TrainingData, config: KbrdConfig, entities: pd.DataFrame, triples: pd.DataFrame) -> Setup:
    data.require_turns("kbrd")
    nodes, linker = choose_nodes(EntityLinker.of(entities), data)
    edges = Edges.into(nodes, numbered_triples(entities, triples), RARE_RELATION)
    outline = {"linker": asdict(linker), "nodes": len(nodes), "dimensions": config.dimensions}
    with seeded(config):
        network = Kbrd(outline, entities=OneHotRgcn(edges, config.dimensions))
    return Setup(
        network, data, Phase(network.examples(data), network.loss, config.epochs, config.learning_rate)
    )
