"""What the four models have in common, and a trained one as a retriever.

The graph models give vectors only to the catalogue and to the entities that training names, and take their
softmax over those. Unlike their authors' code, all four train only on items that are new to the dialogue.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from crag_assets.dialogue.query import Query, Utterance
from crag_assets.retrievers.baselines.examples import TrainingData
from crag_assets.retrievers.baselines.layers import padded
from crag_assets.retrievers.graph import EntityLinker
from crag_assets.retrievers.matrix import Floats
from crag_assets.store.output import Output

T = TypeVar("T")


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


class BaselineNetwork(nn.Module):
    """`outline` is the plain data from which it is built again when it is loaded. `graphs` are its graph layers."""

    at_once = 1024
    """How many dialogues it scores in one call."""

    def __init__(self, outline: dict[str, Any], **graphs: nn.Module) -> None:
        super().__init__()
        self.outline, self.graphs = outline, nn.ModuleDict(graphs)
        self.cache: nn.Module | None = None
        """What it keeps only while it trains."""

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def read(self, queries: Sequence[Query]) -> list[Any]:
        """What `forward` takes of each dialogue."""
        raise NotImplementedError

    def forward(self, inputs: Sequence[Any]) -> Tensor:
        """Logits, whose first columns are the catalogue's."""
        raise NotImplementedError

    def examples(self, data: TrainingData) -> list[tuple[Any, list[int]]]:
        """Each training turn's input and targets."""
        inputs = self.read([turn.query for turn in data.training])
        return [*zip(inputs, (turn.columns for turn in data.training), strict=True)]

    def loss(self, batch: list[Any], _: np.random.Generator, **options: Any) -> Tensor:
        inputs, targets = zip(*batch, strict=True)
        return cross_entropy(self(inputs, **options), targets)

    @torch.no_grad()
    def settle(self) -> None:
        """Drops all that only training needs."""
        self.cache = None
        for name, layer in self.graphs.items():
            self.graphs[name] = FixedVectors(layer())

    @torch.no_grad()
    def logits(self, inputs: Sequence[Any], columns: int) -> Iterator[Tensor]:
        for start in range(0, len(inputs), self.at_once):
            yield self(inputs[start : start + self.at_once])[:, :columns].float()


class FixedVectors(nn.Module):
    """Stands for a graph layer once training is over. It is a small part of the layer's size."""

    vectors: Tensor

    def __init__(self, vectors: Tensor) -> None:
        super().__init__()
        self.register_buffer("vectors", vectors.detach())

    def forward(self) -> Tensor:
        return self.vectors


def cross_entropy(logits: Tensor, targets: Sequence[Sequence[int]]) -> Tensor:
    """The mean over all targets, as if a turn with several were so many examples."""
    columns, is_given = padded(targets, logits.device)
    return -logits.float().log_softmax(1).gather(1, columns)[is_given].mean()


def each_utterance(queries: Sequence[Query], read: Callable[[Utterance], list[T]]) -> Iterator[list[T]]:
    """For each dialogue, all that `read` finds in it. An utterance that several share is read once."""

    @cache
    def once(is_seeker: bool, text: str, *item_ids: str) -> list[T]:
        return read(Utterance("", is_seeker, text, item_ids))

    before: Sequence[Utterance] = ()
    found: list[T] = []
    for query in queries:
        if query.context[: len(before)] != before:  # it does not continue the dialogue before it
            before, found = (), []
        later = (once(said.is_seeker, said.text, *said.item_ids) for said in query.context[len(before) :])
        before, found = query.context, [*found, *chain.from_iterable(later)]
        yield found


def named_nodes(linker: EntityLinker, queries: Sequence[Query]) -> list[list[int]]:
    """Each dialogue's items and other entities, once each and the latest last. Likes from elsewhere come first."""
    found = each_utterance(queries, lambda said: linker.others(said) + linker.items(said))
    seeds = (linker.items(Utterance("", True, "", query.seeds)) for query in queries)
    return [[*dict.fromkeys(reversed(first + said))][::-1] for first, said in zip(seeds, found, strict=True)]


def choose_nodes(linker: EntityLinker, data: TrainingData) -> tuple[list[int], EntityLinker]:
    """The catalogue's nodes, then the others that training names; and a linker that numbers them in that order."""
    named = named_nodes(linker, [turn.query for turn in data.training])
    nodes = [*dict.fromkeys(chain(map(linker.node_of_item.__getitem__, data.catalog), *named))]
    return nodes, linker.renumbered({node: number for number, node in enumerate(nodes)})


@dataclass(frozen=True)
class TrainedBaseline:
    network: BaselineNetwork
    catalog: list[str]
    dialogue_ids: list[str]
    """Every dialogue that it was given, so that a check can hold them against those that it is scored on."""
    output: Output | None = None

    def score(self, queries: Sequence[Query]) -> Floats:
        logits = self.network.logits(self.network.read(queries), len(self.catalog))
        chances = [part.softmax(1).clamp(min=1e-35).cpu().numpy() for part in logits]
        return np.concatenate(chances or [np.empty((0, len(self.catalog)), np.float32)])

    def save(self, folder: Path) -> Output:
        assert self.output
        save_file(self.network.state_dict(), folder / "weights.safetensors")
        facts = [self.network.outline, self.catalog, self.dialogue_ids]
        (folder / "model.json").write_text(json.dumps(facts), encoding="utf-8")
        return self.output

    @classmethod
    def load(cls, kind: type[BaselineNetwork], folder: Path) -> Self:
        outline, catalog, dialogue_ids = json.loads((folder / "model.json").read_text(encoding="utf-8"))
        weights = load_file(folder / "weights.safetensors")
        graphs = {
            name.split(".")[1]: FixedVectors(weights[name]) for name in weights if name.startswith("graphs.")
        }
        with torch.device("meta"):
            network = kind(outline, **graphs)
        network.load_state_dict(weights, assign=True)
        return cls(network.to(best_device()), catalog, dialogue_ids)
