"""What the semantic ranker knows besides: the meaning of requests and items, and the items' neighbours in a graph."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from scipy import sparse

from crag_assets.llm.config import EmbeddingConfig
from crag_assets.llm.embedded.encoder import OnnxEncoder
from crag_assets.llm.embedder import Embedder, unit
from crag_assets.retrievers.graph import EntityLinker, numbered_triples
from crag_assets.retrievers.item_texts import item_texts
from crag_assets.retrievers.matrix import Floats, indicator, positions, scaled, unit_rows
from crag_assets.retrievers.ranker.model import Ranker
from crag_assets.retrievers.ranker.queries import Examples, Extras, QueryBatch
from crag_assets.retrievers.ranker.signals import Learnt, Signals
from crag_assets.retrievers.ranker.utterances import WORD_DECAY, Utterances

if TYPE_CHECKING:
    import pandas as pd

PEOPLE = 5
PLOT_CHARACTERS = 200
REQUEST_CHARACTERS = 600
"""Embedding takes most of the time, so it gets no more of a text than these."""
RIDGE = 2.0
"""The regression's penalty, as a multiple of an input's mean sum of squares."""


@dataclass(frozen=True)
class Regressions:
    """What the training dialogues add to the embedder's vectors."""

    follows: Floats
    """(inputs, catalogue): how much likelier each item is after a request and liked items of this meaning."""
    mean: Floats
    """The mean of those inputs in training."""
    discussed: Floats
    """(items, dimensions): each item's vector, moved towards what seekers said when it was the last one named."""


@dataclass(frozen=True, kw_only=True)
class SemanticSignals(Signals):
    embedding: str
    """The embedder's settings, as JSON."""
    centre: Floats
    """The mean vector of the training requests."""
    described: Floats
    """(items, dimensions): unit vectors of the items' descriptions, less their mean."""
    linker: EntityLinker
    """It numbers entities as the columns of `neighbours`."""
    neighbours: sparse.csr_array
    """TF-IDF (items, entities): each item's own entity, and those one edge from it."""
    regressions: Regressions | None = None

    extra_weights: ClassVar = {
        "asked_meaning": 2.0,
        "same_meaning": 1.0,
        "same_neighbours": 0.5,
        "named_neighbours": 1.0,
    }

    @cached_property
    def _encoder(self) -> OnnxEncoder:
        return OnnxEncoder(EmbeddingConfig.model_validate_json(self.embedding))

    @cached_property
    def _nodes(self) -> dict[int, int]:
        return positions(range(self.neighbours.shape[1]))

    @cached_property
    def _by_neighbour(self) -> sparse.csr_array:
        return self.neighbours[: self.content.catalog_size].T.tocsr()

    def extras(self, utterances: Utterances) -> Extras:
        """Embed the seekers' words. This avoids the cache of vectors, which would keep a trace of every request."""
        texts = _requests(utterances)
        vectors = np.empty((len(texts), len(self.centre)), np.float32)
        for rows, _, states in self._encoder.encode(texts):
            vectors[rows] = unit(self._encoder.pool(states))
        return self.extras_from(utterances, vectors)

    def extras_from(self, utterances: Utterances, vectors: Floats) -> Extras:
        """`vectors` are those of the seekers' utterances."""
        is_seeker = np.array([said.is_seeker for said in utterances.said], bool)
        requests = utterances.fading(is_seeker, WORD_DECAY)[:, np.flatnonzero(is_seeker)]
        named = indicator([self.linker.others(said) for said in utterances.said], self._nodes)
        return {
            "meaning": unit(requests @ (vectors - self.centre)),
            "entities": utterances.fading(np.ones_like(is_seeker), WORD_DECAY) @ named,
        }

    def extra_evidence(self, queries: QueryBatch) -> dict[str, Floats]:
        size, meaning, taste = self.content.catalog_size, queries.extras["meaning"], queries.taste
        evidence = {
            "asked_meaning": meaning @ self.described[:size].T,
            "same_meaning": taste @ self.described @ self.described[:size].T,
            "same_neighbours": np.sqrt((taste @ self.neighbours @ self._by_neighbour).toarray()),
            "named_neighbours": np.sqrt((queries.extras["entities"] @ self._by_neighbour).toarray()),
        }
        if fitted := self.regressions:
            evidence["after_meaning"] = (self._inputs(queries) - fitted.mean) @ fitted.follows
            evidence["asked_discussed"] = meaning @ fitted.discussed[:size].T
            evidence["same_discussed"] = taste @ fitted.discussed @ fitted.discussed[:size].T
        return evidence

    def taught(self, examples: Examples, learnt: Learnt) -> Self:
        inputs, targets = self._inputs(examples.queries), unit_rows(examples.targets)
        mean = inputs.mean(axis=0)
        inputs -= mean
        gram = inputs.T @ inputs
        gram[np.diag_indices_from(gram)] += RIDGE * np.trace(gram) / len(gram) + 1
        # Each item's mean input, shrunk if it is rare, as in linear discriminant analysis.
        means = targets.T @ inputs / (targets.sum(axis=0)[:, None] + 10)
        said = examples.queries.last.T @ inputs[:, : len(self.centre)]
        fitted = Regressions(
            len(inputs) * np.linalg.inv(gram) @ means.T, mean, unit(self.described + said / 2)
        )
        return replace(self, learnt=learnt, regressions=fitted)

    def _inputs(self, queries: QueryBatch) -> Floats:
        return np.hstack([queries.extras["meaning"], queries.taste @ self.described])


@dataclass(frozen=True)
class SemanticRanker(Ranker):
    """A ranker with semantic signals. The annotation of `signals` tells `load` which class to rebuild."""

    signals: SemanticSignals

    is_thread_safe: ClassVar[bool] = False
    """Its embedder has threads of its own."""


def add_semantics(
    signals: Signals,
    items: pd.DataFrame,
    utterances: Utterances,
    embedder: Embedder,
    entities: pd.DataFrame,
    triples: pd.DataFrame,
) -> tuple[SemanticSignals, Extras]:
    """`items` are those that the ranker knows, and `utterances` those that it learns from."""
    texts = item_texts(items.fillna({"title": ""}), PEOPLE, PLOT_CHARACTERS)
    described = embedder.embed([*texts.values()])
    vectors = embedder.embed(_requests(utterances)).reshape(-1, described.shape[1])
    semantic = SemanticSignals(
        **vars(signals),
        **_graph(signals.content.item_ids, entities, triples),
        embedding=embedder.config.model_dump_json(),
        centre=vectors.sum(axis=0) / (len(vectors) + 1),
        described=unit(described - described.mean(axis=0)),
    )
    return semantic, semantic.extras_from(utterances, vectors)


def _requests(utterances: Utterances) -> list[str]:
    """The seekers' texts. Embedding the recommender's would double the time, and add next to nothing."""
    return [(said.text or "")[:REQUEST_CHARACTERS] for said in utterances.said if said.is_seeker]


def _graph(item_ids: Sequence[str], entities: pd.DataFrame, triples: pd.DataFrame) -> dict[str, Any]:
    linker, (heads, _, tails) = EntityLinker.of(entities), numbered_triples(entities, triples).T
    edges = sparse.csr_array((np.ones(len(heads), np.float32), (heads, tails)), (len(entities),) * 2)
    own = indicator([[item_id] for item_id in item_ids], linker.node_of_item)
    own.resize(len(item_ids), len(entities))
    near = (own + own @ (edges + edges.T)).sign()
    counts = near.sum(axis=0)
    kept = np.flatnonzero(counts)
    return {
        "linker": linker.renumbered(positions(kept.tolist())),
        "neighbours": unit_rows(scaled(near[:, kept], np.log((len(item_ids) + 1) / counts[kept]))),
    }
