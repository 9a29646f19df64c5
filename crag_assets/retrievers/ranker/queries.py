"""A batch of queries as matrices, one row a query, and such a batch with its targets, to learn from."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from crag_assets.retrievers.matrix import Floats, unit_rows

Extras = dict[str, Any]
"""More matrices with a row for each query, which a variant of the ranker reads."""


@dataclass(frozen=True)
class QueryBatch:
    liked: sparse.csr_array
    """(queries, items), as are the next four."""
    named: sparse.csr_array
    recent: sparse.csr_array
    """Liked items, fading with each later utterance that names any. Guessed or remembered ones count half."""
    last: sparse.csr_array
    """The liked items of the last utterance that names any."""
    seekers: sparse.csr_array
    """The liked items that the seeker named, fading."""
    last_terms: sparse.csr_array
    """(queries, the dialogues' terms), as are the next two."""
    seeker_terms: sparse.csr_array
    recommender_terms: sparse.csr_array
    manner: sparse.csr_array
    """(queries, mannerisms): TF-IDF of all that the recommender has typed."""
    asked: sparse.csr_array
    """(queries, the items' terms): the seeker's terms, with older ones fading."""
    offered: sparse.csr_array
    """The same for the recommender."""
    wanted: Floats
    """(queries, genres), as are the next three. Older wishes fade."""
    last_wanted: Floats
    unfit: Floats
    refused: Floats
    period: Floats
    """(queries, 2): first and last year, or NaN."""
    shape: Floats
    """(queries, `SHAPE`): how the dialogue stands."""
    extras: Extras = field(default_factory=dict)

    @cached_property
    def taste(self) -> sparse.csr_array:
        """The liked items, as shares that favour the latest."""
        return unit_rows(self.recent + 0.2 * self.liked, norm=1)

    def sort_indices(self) -> None:
        """Sort in place. SciPy orders a sum's cells by whether every row is sorted, and rounding follows that order."""
        for part in vars(self).values():
            if isinstance(part, sparse.csr_array):
                part.sort_indices()

    def __getitem__(self, rows: slice | NDArray[np.intp]) -> QueryBatch:
        parts = (getattr(self, each.name)[rows] for each in fields(self) if each.name != "extras")
        return QueryBatch(*parts, extras={name: part[rows] for name, part in self.extras.items()})  # type: ignore[misc]

    def __len__(self) -> int:
        return len(self.shape)


SHAPE = ("turns", "items_named", "turns_since_item", "turns_since_wish", "seeker_named_last", "last_length")


@dataclass(frozen=True)
class Examples:
    """The turns to learn from, oldest first. A seeker's own favourites count too: they show what goes with what."""

    queries: QueryBatch
    targets: sparse.csr_array
    """Binary (turns, catalogue)."""
    is_seeker: NDArray[np.bool_]
    dialogues: NDArray[np.intp]
    """Each turn's dialogue, numbered from 0."""

    def __getitem__(self, rows: slice | NDArray[np.intp]) -> Examples:
        return Examples(*(getattr(self, each.name)[rows] for each in fields(self)))

    def __len__(self) -> int:
        return len(self.dialogues)

    @property
    def ages(self) -> NDArray[np.float32]:
        """From 1 for the oldest turn to 0 for the newest."""
        return np.linspace(1, 0, len(self), dtype=np.float32)

    @property
    def by_dialogue(self) -> sparse.csr_array:
        """Binary (dialogues, turns)."""
        places = self.dialogues.astype(np.int32), np.arange(len(self), dtype=np.int32)
        return sparse.csr_array((np.ones(len(self), np.float32), places))
