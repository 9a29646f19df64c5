"""ReDial's autoencoder (Li et al., NeurIPS 2018): from the liked items to a score for each item.

The authors fit known ratings by squared error. Nearly all of those are likes, which leaves items unranked, so the
loss here is that of CRSLab's version: cross-entropy on the items that come next.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from crag_assets.dialogue.query import Query, Utterance
from crag_assets.retrievers.baselines.config import AutoencoderConfig
from crag_assets.retrievers.baselines.examples import HELD_OUT, Recommending, TrainingData
from crag_assets.retrievers.baselines.layers import padded
from crag_assets.retrievers.baselines.network import BaselineNetwork, cross_entropy
from crag_assets.retrievers.baselines.training import Phase, Setup, seeded
from crag_assets.retrievers.matrix import positions
from crag_assets.store.columns import grouped

PRETRAINING_EPOCHS = 5


class Autoencoder(BaselineNetwork):
    def __init__(self, outline: dict[str, Any]) -> None:
        super().__init__(outline)
        self.column_of, size = positions(outline["items"]), outline["dimensions"]
        self.encoder = nn.Parameter(torch.randn(len(self.column_of), size) * 0.01)
        self.bias = nn.Parameter(torch.zeros(size))
        self.decoder = nn.Linear(size, len(self.column_of))

    def read(self, queries: Sequence[Query]) -> list[list[int]]:
        return [[self.column_of[item] for item in query.liked if item in self.column_of] for query in queries]

    def forward(self, inputs: Sequence[Sequence[int]]) -> Tensor:
        columns, is_liked = padded(inputs, self.device)
        counts = is_liked.sum(1)
        sums = F.embedding_bag(columns[is_liked], self.encoder, counts.cumsum(0) - counts, mode="sum")
        # The decoder's bias could absorb the half. Without it, a step does not shift every score at once.
        return self.decoder(torch.sigmoid(sums + self.bias) - 0.5)


def prepare(data: TrainingData, config: AutoencoderConfig, interactions: pd.DataFrame) -> Setup:
    """Likes from outside the dialogues pre-train it, as MovieLens does in the paper, or else train it."""
    with seeded(config):
        network = Autoencoder({"items": data.catalog, "dimensions": config.dimensions})
    outside = interactions[interactions["dialogue_id"].isna() & interactions["item_id"].isin(data.catalog)]
    users = [likes for likes in grouped(outside, "user_id", "item_id").values() if len(likes) > 1]
    users = users[-config.max_turns :]

    def denoising(batch: list[list[str]], rng: np.random.Generator) -> Tensor:
        hidden = [_hide_some(likes, network.column_of, rng) for likes in batch]
        return cross_entropy(
            network(network.read([each.query for each in hidden])), [each.columns for each in hidden]
        )

    if not data.training and len(users) > 1:
        rng, count = np.random.default_rng(config.seed), max(1, int(HELD_OUT * len(users)))
        data = replace(data, validation=[_hide_some(each, network.column_of, rng) for each in users[-count:]])
        return Setup(network, data, Phase(users[:-count], denoising, config.epochs, config.learning_rate))
    data.require_turns("redial_autoencoder")
    training = Phase(network.examples(data), network.loss, config.epochs, config.learning_rate)
    pretraining = Phase(users, denoising, PRETRAINING_EPOCHS, config.learning_rate) if users else None
    return Setup(network, data, training, pretraining)


def _hide_some(likes: list[str], column_of: dict[str, int], rng: np.random.Generator) -> Recommending:
    """From one to all but one of a user's likes are shown, and the others asked for."""
    shuffled, count = [likes[place] for place in rng.permutation(len(likes))], rng.integers(1, len(likes))
    query = Query("", [], named=shuffled[:count], liked=shuffled[:count])
    return Recommending(query, Utterance("", False, ""), [column_of[item] for item in shuffled[count:]])
