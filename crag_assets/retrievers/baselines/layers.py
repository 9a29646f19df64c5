"""Graph layers that compute only the nodes which a model reads or scores, from structure worked out once.

A layer takes no input, and gives a vector for each of those nodes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

Numbers = NDArray[np.int64]
BASES = 8
MAX_NEIGHBOURS = 500
"""The most that one node has by one relation. A genre may join most of a catalogue, and each item has weights."""


@dataclass(frozen=True)
class Edges:
    """The edges that lead into the first `outputs` nodes, of `inputs` nodes in all."""

    sources: Numbers
    relations: Numbers
    targets: Numbers
    shares: NDArray[np.float32]
    """One over the number of the target's edges of that relation."""
    outputs: int
    inputs: int

    @classmethod
    def into(cls, nodes: Sequence[int], triples: Numbers, rare: int = 0) -> Self:
        """Both ways, with self-loops as a relation, and without relations of `rare` triples or fewer.

        `rare` is meant for a graph of ReDial's size, and shrinks with a smaller one.
        """
        kept = np.bincount(triples[:, 1])[triples[:, 1]] > min(rare, len(triples) // 300)
        loops = np.column_stack([nodes, np.full(len(nodes), -1), nodes])
        edges = np.concatenate([triples[kept], triples[kept, ::-1], loops])
        edges = np.unique(edges[np.isin(edges[:, 0], nodes)], axis=0)
        _, first, group = np.unique(edges[:, :2], axis=0, return_index=True, return_inverse=True)
        kept = np.arange(len(edges)) - first[group] < MAX_NEIGHBOURS
        (targets, relations, sources), group = edges[kept].T, group[kept]
        inputs = np.concatenate([nodes, np.setdiff1d(sources, nodes)])
        place = np.zeros(inputs.max() + 1, np.int64)
        place[inputs] = np.arange(len(inputs))
        shares = (1 / np.bincount(group)[group]).astype(np.float32)
        relations = np.unique(relations, return_inverse=True)[1]
        return cls(place[sources], relations, place[targets], shares, len(nodes), len(inputs))

    def by_relation(self, ends: Numbers) -> tuple[Numbers, Numbers, Numbers]:
        """The distinct pairs of a relation and one of these ends, sorted by relation; and each edge's pair."""
        pairs, pair_of_edge = np.unique(self.relations * self.inputs + ends, return_inverse=True)
        return pairs // self.inputs, pairs % self.inputs, pair_of_edge


class _WithGradient(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, product: Tensor, _: Tensor, gradient: Callable[[Tensor], Tensor]) -> Tensor:
        context.gradient = gradient
        return product.view_as(product)

    @staticmethod
    def backward(context: Any, incoming: Tensor) -> tuple[Tensor, Tensor, None]:
        return incoming, context.gradient(incoming.contiguous()), None


class _SortedCells(nn.Module):
    order: Tensor
    columns: Tensor
    starts: Tensor

    def __init__(self, rows: Numbers, columns: Numbers, height: int) -> None:
        super().__init__()
        order = np.argsort(rows, kind="stable")
        starts = np.searchsorted(rows[order], np.arange(height))
        hold(self, order=order, columns=columns[order], starts=starts)

    def forward(self, dense: Tensor, values: Tensor) -> Tensor:
        weights = values.index_select(0, self.order).to(dense.dtype)
        return F.embedding_bag(self.columns, dense, self.starts, mode="sum", per_sample_weights=weights)


class SparseProduct(nn.Module):
    """A matrix whose cells are fixed, times a dense one.

    PyTorch's own backward pass would sort the cells at each step. Here the transpose is sorted once.
    """

    def __init__(self, rows: Numbers, columns: Numbers, height: int, width: int) -> None:
        super().__init__()
        self.rows, self.transposed = _SortedCells(rows, columns, height), _SortedCells(columns, rows, width)

    def forward(self, dense: Tensor, values: Tensor) -> Tensor:
        product = self.rows(dense.detach(), values)
        return _WithGradient.apply(
            product, dense, lambda incoming: self.transposed(incoming, values.detach())
        )


class OneHotRgcn(nn.Module):
    """R-GCN (Schlichtkrull et al., 2018) on one-hot inputs: h[v] = W₀[v] + Σᵣ mean of Wᵣ[u], Wᵣ = Σₖ aᵣₖBₖ.

    Wᵣ[u] is formed only where u sends a message by r, which is a few of all pairs.
    """

    relations: Tensor
    shares: Tensor

    def __init__(self, edges: Edges, dimensions: int) -> None:
        super().__init__()
        relations, sources, message_of_edge = edges.by_relation(edges.sources)
        # In the order of their sources, the messages read the bases once from end to end.
        order = np.argsort(sources, kind="stable")
        rows, columns = np.arange(len(order)).repeat(BASES), sources[order, None] * BASES + np.arange(BASES)
        self.compose = SparseProduct(rows, columns.ravel(), len(order), edges.inputs * BASES)
        self.gather = SparseProduct(
            edges.targets, order.argsort()[message_of_edge], edges.outputs, len(order)
        )
        hold(self, relations=relations[order], shares=edges.shares)
        self.bases = glorot(edges.inputs * BASES, dimensions, fan=edges.inputs + dimensions)
        self.mixtures = glorot(int(relations.max()) + 1, BASES)
        self.root = glorot(edges.outputs, dimensions, fan=edges.inputs + dimensions)
        self.bias = nn.Parameter(torch.zeros(dimensions))

    def forward(self) -> Tensor:
        messages = self.compose(self.bases, F.embedding(self.relations, self.mixtures).flatten())
        return self.gather(messages, self.shares) + self.root + self.bias


class ResidualRgcn(nn.Module):
    """The same on learnt embeddings x, which are added back: x[v] + x[v]W₀ + Σᵣ (mean of x[u]) Wᵣ."""

    shares: Tensor
    ones: Tensor

    def __init__(self, edges: Edges, dimensions: int) -> None:
        super().__init__()
        relations, targets, mean_of_edge = edges.by_relation(edges.targets)
        self.outputs, self.sizes = edges.outputs, np.bincount(relations).tolist()
        self.average = SparseProduct(mean_of_edge, edges.sources, len(targets), edges.inputs)
        self.gather = SparseProduct(targets, np.arange(len(targets)), edges.outputs, len(targets))
        hold(self, shares=edges.shares, ones=np.ones(len(targets), np.float32))
        self.embeddings = glorot(edges.inputs, dimensions)
        self.bases = glorot(BASES, dimensions, dimensions)
        self.mixtures = glorot(len(self.sizes), BASES)
        self.root = glorot(dimensions, dimensions)
        self.bias = nn.Parameter(torch.zeros(dimensions))

    def forward(self) -> Tensor:
        means = self.average(self.embeddings, self.shares).split(self.sizes)
        weights = torch.einsum("rk,kio->rio", self.mixtures, self.bases)
        messages = torch.cat([mean @ weight for mean, weight in zip(means, weights, strict=True)])
        own = self.embeddings[: self.outputs]
        return own + own @ self.root + self.gather(messages, self.ones) + self.bias


class Gcn(nn.Module):
    """Kipf and Welling's layer on learnt embeddings, for the first `outputs` nodes of an undirected graph."""

    shares: Tensor

    def __init__(self, pairs: Numbers, outputs: int, dimensions: int) -> None:
        super().__init__()
        nodes = np.arange(max(outputs, pairs.max(initial=0) + 1))
        edges = np.unique(np.concatenate([pairs, pairs[:, ::-1], np.column_stack([nodes, nodes])]), axis=0)
        degrees = np.bincount(edges[:, 0])
        targets, sources = edges[edges[:, 0] < outputs].T
        inputs, places = np.unique(sources, return_inverse=True)
        self.average = SparseProduct(targets, places, outputs, len(inputs))
        hold(self, shares=((degrees[targets] * degrees[sources]) ** -0.5).astype(np.float32))
        self.embeddings = nn.Parameter(torch.randn(len(inputs), dimensions) * dimensions**-0.5)
        self.weight = glorot(dimensions, dimensions)
        self.bias = nn.Parameter(torch.zeros(dimensions))

    def forward(self) -> Tensor:
        return self.average(self.embeddings, self.shares) @ self.weight + self.bias


class AttentionPooling(nn.Module):
    """For each list of rows H: softmax(tanh(HA)b)ᵀH, or zero for an empty list."""

    def __init__(self, dimensions: int) -> None:
        super().__init__()
        self.a, self.b = glorot(dimensions, dimensions), glorot(dimensions, 1)

    def forward(self, vectors: Tensor, lists: Sequence[Sequence[int]]) -> Tensor:
        rows, is_given = padded(lists, vectors.device)
        # A row's logit does not depend on its list, so it is computed once.
        distinct, rows = rows.unique(return_inverse=True)
        vectors = F.embedding(distinct, vectors)
        logits = F.embedding(rows, torch.tanh(vectors @ self.a) @ self.b).squeeze(-1)
        weights, counts = logits.masked_fill(~is_given, -1e9).softmax(1)[is_given], is_given.sum(1)
        starts = counts.cumsum(0) - counts
        return F.embedding_bag(rows[is_given], vectors, starts, mode="sum", per_sample_weights=weights)


def padded(lists: Sequence[Sequence[int]], device: torch.device) -> tuple[Tensor, Tensor]:
    """A matrix with each list at the end of its row, and a mask of the cells that are given."""
    lengths = np.fromiter(map(len, lists), np.int64)
    is_given = np.arange(max(lengths.max(), 1), 0, -1) <= lengths[:, None]
    cells = np.zeros(is_given.shape, np.int64)
    cells[is_given] = np.fromiter(chain.from_iterable(lists), np.int64)
    return torch.from_numpy(cells).to(device), torch.from_numpy(is_given).to(device)


def glorot(*shape: int, fan: int = 0) -> nn.Parameter:
    bound = (6 / (fan or sum(shape[-2:]))) ** 0.5
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))


def hold(module: nn.Module, **arrays: NDArray[Any]) -> None:
    """Keeps the arrays as buffers, which move to the GPU with the module and are not stored."""
    for name, array in arrays.items():
        module.register_buffer(name, torch.from_numpy(np.ascontiguousarray(array)), persistent=False)
