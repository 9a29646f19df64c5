"""KGSF's recommender (Zhou et al., KDD 2020): KBRD's entity vector, gated with one from a graph of words."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from crag_assets.dialogue.query import Query, Utterance
from crag_assets.retrievers.baselines.config import KgsfConfig
from crag_assets.retrievers.baselines.examples import TrainingData
from crag_assets.retrievers.baselines.layers import AttentionPooling, Edges, Gcn, Numbers, OneHotRgcn, padded
from crag_assets.retrievers.baselines.network import (
    BaselineNetwork,
    choose_nodes,
    cross_entropy,
    each_utterance,
    named_nodes,
)
from crag_assets.retrievers.baselines.training import Phase, Setup, seeded
from crag_assets.retrievers.graph import EntityLinker, numbered_triples
from crag_assets.retrievers.matrix import positions
from crag_assets.sources.entity_names import common_words
from crag_assets.store.columns import records

RARE_RELATION = 250
MAX_WORDS, MAX_VOCABULARY = 256, 30_000
ALIGNMENT_WEIGHT = 0.025 / 32
"""The authors add 0.025 of it to the sum of 32 cross-entropies."""
MAX_NORM = 0.1

Named = tuple[list[int], list[int]]
"""A dialogue's entities and words."""


class Kgsf(BaselineNetwork):
    def __init__(self, outline: dict[str, Any], **graphs: nn.Module) -> None:
        super().__init__(outline, **graphs)
        size, nodes = outline["dimensions"], outline["nodes"]
        self.linker, self.vocabulary = EntityLinker(**outline["linker"]), positions(outline["vocabulary"])
        self.entity_attention, self.word_attention = AttentionPooling(size), AttentionPooling(size)
        self.gate = nn.Sequential(nn.Linear(2 * size, size), nn.Linear(size, 1), nn.Sigmoid())
        self.projection = nn.Linear(size, size)
        self.bias, self.alignment_bias = nn.Parameter(torch.zeros(nodes)), nn.Parameter(torch.zeros(nodes))

    def read(self, queries: Sequence[Query]) -> list[Named]:
        def known(said: Utterance) -> list[int]:
            return [self.vocabulary[word] for word in self.linker.words(said) if word in self.vocabulary]

        words = (found[-MAX_WORDS:] for found in each_utterance(queries, known))
        return [*zip(named_nodes(self.linker, queries), words, strict=True)]

    def encode(self, inputs: Sequence[Named]) -> tuple[Tensor, Tensor, Tensor]:
        """All entities' vectors, and each dialogue's entity vector and word vector."""
        entities, (named, words) = self.graphs["entities"](), zip(*inputs, strict=True)
        return (
            entities,
            self.entity_attention(entities, named),
            self.word_attention(self.graphs["words"](), words),
        )

    def recommend(self, entities: Tensor, named: Tensor, words: Tensor) -> Tensor:
        gate = self.gate(torch.cat([words, named], 1))
        return F.linear(gate * named + (1 - gate) * words, entities, self.bias)

    def forward(self, inputs: Sequence[Named]) -> Tensor:
        return self.recommend(*self.encode(inputs))

    def misalignment(self, entities: Tensor, words: Tensor, inputs: Sequence[Named]) -> Tensor:
        """The squared error with which the words tell the dialogue's entities. It stands for mutual information."""
        nodes, is_named = padded([named for named, _ in inputs], entities.device)
        scores = F.linear(self.projection(words), entities, self.alignment_bias)
        errors = scores.square().sum(1) + ((1 - 2 * scores.gather(1, nodes)) * is_named).sum(1)
        return (errors * is_named.any(1)).mean()


def prepare(
    data: TrainingData,
    config: KgsfConfig,
    entities: pd.DataFrame,
    triples: pd.DataFrame,
    word_edges: pd.DataFrame,
) -> Setup:
    data.require_turns("kgsf")
    nodes, linker = choose_nodes(EntityLinker.of(entities), data)
    edges = Edges.into(nodes, numbered_triples(entities, triples), RARE_RELATION)
    vocabulary, pairs = word_graph(data, linker, word_edges)
    size = config.dimensions
    outline = {"linker": asdict(linker), "nodes": len(nodes), "dimensions": size, "vocabulary": vocabulary}
    with seeded(config):
        network = Kgsf(outline, entities=OneHotRgcn(edges, size), words=Gcn(pairs, len(vocabulary), size))

    def aligning(batch: list[Any], _: object) -> Tensor:
        inputs = [named for named, _ in batch]
        vectors, _, words = network.encode(inputs)
        return network.misalignment(vectors, words, inputs)

    def recommending(batch: list[Any], _: object) -> Tensor:
        inputs, targets = zip(*batch, strict=True)
        vectors, named, words = network.encode(inputs)
        loss = cross_entropy(network.recommend(vectors, named, words), targets)
        return loss + ALIGNMENT_WEIGHT * network.misalignment(vectors, words, inputs)

    examples, rate = network.examples(data), config.learning_rate
    return Setup(
        network,
        data,
        Phase(examples, recommending, config.epochs, rate, max_norm=MAX_NORM),
        Phase(examples, aligning, config.pretraining_epochs, rate, max_norm=MAX_NORM),
    )


def word_graph(
    data: TrainingData, linker: EntityLinker, word_edges: pd.DataFrame
) -> tuple[list[str], Numbers]:
    """The training dialogues' words, and the edges between words other than stop words, which number those first."""
    utterances = {said.turn_id: said for turn in data.training for said in turn.query.context}
    counts = Counter(word for said in utterances.values() for word in linker.words(said))
    vocabulary = [word for word, _ in counts.most_common(MAX_VOCABULARY)] or ["|"]
    numbers = positions(vocabulary)
    pairs = [
        [numbers.setdefault(word, len(numbers)) for word in pair]
        for pair in records(word_edges, "head", "tail")
        if common_words().isdisjoint(pair)
    ]
    return vocabulary, np.array(pairs, np.int64).reshape(-1, 2)
