"""UniCRS's recommender (Wang et al., KDD 2022): a frozen language model, prompted with the dialogue's entities.

Unlike its authors' code, it pre-trains only on turns that recommend, and gets no template of the reply.
"""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any, NamedTuple

import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from crag_assets.dialogue.query import Query, Utterance
from crag_assets.retrievers.baselines.config import UnicrsConfig
from crag_assets.retrievers.baselines.examples import TrainingData
from crag_assets.retrievers.baselines.language_models import FrozenModel, Gpt2, Roberta
from crag_assets.retrievers.baselines.layers import Edges, ResidualRgcn, padded
from crag_assets.retrievers.baselines.network import (
    BaselineNetwork,
    best_device,
    choose_nodes,
    each_utterance,
    named_nodes,
)
from crag_assets.retrievers.baselines.state_cache import StateCache
from crag_assets.retrievers.baselines.training import Phase, Setup, seeded
from crag_assets.retrievers.graph import EntityLinker, numbered_triples
from crag_assets.store.workspace import Workspace

MAX_ENTITIES, TASK_VECTORS = 32, 10
WARM_UP, WEIGHT_DECAY, PRETRAINING_SPEED = 0.1, 0.01, 5
_LONGEST_TOKEN = 20


class Prompted(NamedTuple):
    nodes: list[int]
    tokens: list[int]
    encoder_tokens: tuple[int, ...]


class ResidualMlp(nn.Sequential):
    def __init__(self, size: int) -> None:
        super().__init__(nn.Linear(size, size // 2), nn.ReLU(), nn.Linear(size // 2, size))

    def forward(self, inputs: Tensor) -> Tensor:
        return inputs + super().forward(inputs)


class EntityEncoder(nn.Module):
    def __init__(self, edges: Edges, size: int) -> None:
        super().__init__()
        self.convolution = ResidualRgcn(edges, size // 2)
        self.projection = nn.Sequential(ResidualMlp(size // 2), nn.Linear(size // 2, size))

    def forward(self) -> Tensor:
        return self.projection(self.convolution())


class Centring(nn.Module):
    """Only for a language model that is cut short. Its last state is nearly the same for all dialogues, and
    unless that common part is shrunk, training learns nothing but popularity."""

    mean: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))

    def forward(self, states: Tensor) -> Tensor:
        mean = self.mean
        if torch.is_grad_enabled():
            mean = states.float().mean(0)
            self.mean.lerp_(mean.detach(), 0.2)
        return 0.3 * (states - mean) + 0.05 * mean.detach()


class Unicrs(BaselineNetwork):
    at_once = 128

    def __init__(self, outline: dict[str, Any], **graphs: nn.Module) -> None:
        super().__init__(outline, **graphs)
        self.linker = EntityLinker(**outline["linker"])
        with torch.device("meta"):
            self.language_model, self.encoder = Gpt2(outline["language_model"]), Roberta(outline["encoder"])
        size, layers = self.language_model.size, len(self.language_model.h)
        self.text_projection = nn.Sequential(
            ResidualMlp(self.encoder.size), nn.Linear(self.encoder.size, size)
        )
        self.affinity = nn.Linear(size, size, bias=False)
        self.task, self.task_projection = nn.Parameter(torch.randn(TASK_VECTORS, size)), ResidualMlp(size)
        self.prompt_projection = nn.Sequential(ResidualMlp(size), nn.Linear(size, layers * 2 * size))
        self.centring = Centring(size) if self.language_model.is_cut else nn.Identity()

    def read(self, queries: Sequence[Query]) -> list[Prompted]:
        limit = self.outline["tokens"]

        def tokens(model: FrozenModel) -> list[list[int]]:
            end = model.outline["eos_token_id"]

            def of(said: Utterance) -> list[int]:
                text = f"{'User' if said.is_seeker else 'System'}: {said.text}"
                return [*model.tokens(text[-limit * _LONGEST_TOKEN :]), end]

            return [found[-limit:] or [end] for found in each_utterance(queries, of)]

        start = self.encoder.outline["bos_token_id"]
        found = zip(
            named_nodes(self.linker, queries), tokens(self.language_model), tokens(self.encoder), strict=True
        )
        return [
            Prompted(nodes[-MAX_ENTITIES:], own, (start, *other[1 - limit :])) for nodes, own, other in found
        ]

    def forward(self, inputs: Sequence[Prompted], with_task: bool = True) -> Tensor:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=has_bfloat16()):
            entities = self.graphs["entities"]()
            nodes, is_node = padded([each.nodes for each in inputs], self.device)
            named = F.embedding(nodes, entities)
            encoded = [each.encoder_tokens for each in inputs]
            tokens, is_token = padded(encoded, self.device)
            states = self.cache(self.encoder, encoded) if self.cache else self.encoder(tokens, is_token)
            text = self.text_projection(states.float())
            affinities = self.affinity(named) @ text.mT / self.language_model.size
            fused = named + affinities.masked_fill(~is_token[:, None], -1e4).softmax(2) @ text

            # Most places are padding, and the task's vectors are the same for all, so neither is projected often.
            projected = self.prompt_projection(fused[is_node])
            prompts = projected.new_zeros(*is_node.shape, projected.shape[1]).index_put((is_node,), projected)
            if with_task:
                task = self.prompt_projection(self.task_projection(self.task))
                prompts = torch.cat([task.expand(len(inputs), -1, -1), prompts], 1)
                is_node = F.pad(is_node, (TASK_VECTORS, 0), value=True)
            for_layers = prompts.chunk(len(self.language_model.h), 2)
            state = self.language_model(
                *padded([each.tokens for each in inputs], self.device), for_layers, is_node
            )
            # Taking out the mean entity changes no ranking, and keeps the logits small enough for 16 bits.
            return F.linear(self.centring(state), entities - entities.mean(0))


def has_bfloat16() -> bool:
    """Whether the hardware is faster with it. Elsewhere it is emulated, slowly."""
    if best_device().type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def prepare(
    data: TrainingData,
    config: UnicrsConfig,
    entities: pd.DataFrame,
    triples: pd.DataFrame,
    workspace: Workspace,
) -> Setup:
    data.require_turns("unicrs")
    language_model = Gpt2.published(config.language_model, config.folder, config.layers)
    encoder = Roberta.published(config.text_encoder, config.folder, config.layers)
    nodes, linker = choose_nodes(EntityLinker.of(entities), data)
    edges = Edges.into(nodes, numbered_triples(entities, triples))
    outline = {"linker": asdict(linker), "tokens": config.tokens}
    outline |= {"language_model": language_model.outline, "encoder": encoder.outline}
    with seeded(config):
        network = Unicrs(outline, entities=EntityEncoder(edges, language_model.size))
    network.language_model, network.encoder = language_model, encoder

    speeds = {network.graphs["entities"].convolution.embeddings: config.embedding_speed}

    def phase(examples: list[Any], epochs: int, rate: float, with_task: bool) -> Phase:
        loss = partial(network.loss, with_task=with_task)
        return Phase(examples, loss, epochs, rate, WARM_UP, WEIGHT_DECAY, speeds=speeds)

    examples = network.examples(data)
    answered = _with_replies(network, data) if config.pretraining_epochs else []
    validation = network.read([turn.query for turn in data.validation])
    read = [*validation, *(each for each, _ in (*examples, *answered))]
    network.cache = StateCache(
        workspace.folder / "states", [each.encoder_tokens for each in read], encoder.size
    )
    pretraining = phase(answered, config.pretraining_epochs, PRETRAINING_SPEED * config.learning_rate, False)
    return Setup(
        network,
        data,
        phase(examples, config.epochs, config.learning_rate, True),
        pretraining if answered else None,
        config.departures and f"UniCRS is reduced or changed from its paper's: {config.departures}.",
        config.max_cpu_hours,
    )


def _with_replies(network: Unicrs, data: TrainingData) -> list[tuple[Prompted, list[int]]]:
    """The text includes the reply, whose entities are the targets. The prompt has only those before it."""
    queries = [turn.query for turn in data.training]
    whole = network.read(
        [replace(query, context=[*query.context, reply]) for query, reply, _ in data.training]
    )
    return [
        (read._replace(nodes=before[-MAX_ENTITIES:]), [*columns, *network.linker.others(reply)])
        for read, before, (_, reply, columns) in zip(
            whole, named_nodes(network.linker, queries), data.training, strict=True
        )
    ]
