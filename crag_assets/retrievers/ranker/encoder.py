"""A dialogue encoder: dialogues and items as vectors whose product says what comes next.

An item's vector is the sum of vectors for itself, its genres, period, people and plot words, so that a rare
item borrows from its like. A dialogue's comes from a small network over the sums of its items and its terms.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from crag_assets.retrievers.matrix import Floats, bands, row_product, unit_rows
from crag_assets.retrievers.ranker.queries import QueryBatch

TERMS = 5_000
"""Only this many of the most frequent terms get vectors."""


@dataclass(frozen=True)
class Network:
    trait_vectors: Floats
    term_vectors: Floats
    inner: Floats
    """The weights from the inputs to the dialogue's vector and to the hidden layer, side by side."""
    outer: Floats

    def forward(self, inputs: Floats) -> tuple[Floats, Floats]:
        """The dialogues' vectors, and the hidden layer."""
        direct, hidden = np.split(inputs @ self.inner, [self.outer.shape[1]], axis=-1)
        hidden = np.maximum(hidden, 0)
        return direct + hidden @ self.outer, hidden


@dataclass(frozen=True)
class DialogueEncoder:
    """The mean of several networks, which differ by chance alone."""

    traits: sparse.csr_array
    """(items, traits): what each item's vector is the sum of."""
    networks: Sequence[Network]
    bias: Floats
    """For each item of the catalogue, its log-odds before anything is said."""

    @cached_property
    def _vectors(self) -> tuple[Floats, Floats]:
        """The vectors of the items and those of the terms, with all networks' side by side."""
        return (
            self.traits @ np.hstack([network.trait_vectors for network in self.networks]),
            np.hstack([network.term_vectors for network in self.networks]),
        )

    def affinity(self, queries: QueryBatch) -> Floats:
        """(queries, catalogue): what the dialogue adds to `bias`, for a recommender's next turn."""
        of_items, of_terms, plain = views(queries, np.zeros(len(queries), bool))
        items, terms = self._vectors
        sums = np.stack([view @ items for view in of_items] + [view @ terms for view in of_terms])
        dialogues = [
            network.forward(np.hstack([*own, plain])[:, None])[0][:, 0]
            for network, own in zip(self.networks, np.dsplit(sums, len(self.networks)), strict=True)
        ]
        mean = np.hstack(dialogues) / np.float32(len(self.networks))
        # A band of the items stays in the processor's cache from one row to the next.
        return np.hstack([row_product(mean, items[band].T) for band in bands(len(self.bias))])


def views(
    queries: QueryBatch, is_seeker: NDArray[np.bool_]
) -> tuple[list[sparse.csr_array], list[sparse.csr_array], Floats]:
    """A network's inputs: weights on items, weights on terms, and numbers that go in as they are."""
    plain = (
        queries.wanted,
        queries.last_wanted,
        queries.refused,
        queries.shape / 3,
        is_seeker,
        np.ones(len(queries)),
    )
    return (
        [unit_rows(view) for view in (queries.seekers, queries.recent, queries.last)],
        [view[:, :TERMS] for view in (queries.last_terms, queries.seeker_terms, queries.recommender_terms)],
        np.column_stack(plain).astype(np.float32),
    )
