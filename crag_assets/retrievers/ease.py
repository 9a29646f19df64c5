"""The EASE retriever (Steck, 2019), which scores an item by summing the weights that the liked items give it.

The weights run from every liked item to every item of the catalogue, so their matrix need not be square.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from crag_assets.cores import matrix_threads
from crag_assets.dialogue.query import Query
from crag_assets.errors import CragError
from crag_assets.retrievers.matrix import (
    Floats,
    bands,
    best_cells,
    indicator,
    like_matrix,
    positions,
)
from crag_assets.retrievers.registry import Method
from crag_assets.store.output import Output
from crag_assets.store.schema import TEXT, Column, Table

if TYPE_CHECKING:
    import pandas as pd
    from scipy import sparse

    from crag_assets.retrievers.config import EaseConfig
    from crag_assets.retrievers.ease_solver import BandedWeights


NEIGHBOURS = 100
EASE_WEIGHTS = Table(
    "ease_weights",
    "One row per liked item and each of its 100 strongest neighbours. The whole matrix is stored beside it.",
    ("source_id", "item_id"),
    (
        Column("source_id", TEXT, "The liked item."),
        Column("item_id", TEXT, "The catalogue item that it speaks for."),
        Column("weight", pa.float32(), "How strongly."),
    ),
)


class Ease:
    is_thread_safe = True
    """Scoring only reads the weights, and releases the interpreter's lock."""

    def __init__(
        self,
        source_ids: Sequence[str],
        catalog: Sequence[str],
        weights: Floats | BandedWeights,
        notes: Mapping[str, int | float | str] | None = None,
    ) -> None:
        """`weights` has shape (`source_ids`, `catalog`)."""
        self.source_ids = list(source_ids)
        self.catalog = list(catalog)
        self._given = weights
        self.notes = dict(notes or {})
        self._row_of, self.column_of = positions(self.source_ids), positions(self.catalog)

    @cached_property
    def weights(self) -> Floats:
        return np.ascontiguousarray(self._given, np.float32)

    def score(self, queries: Sequence[Query]) -> Floats:
        return self.score_likes(indicator([query.liked for query in queries], self._row_of))

    def score_likes(self, liked: sparse.csr_array) -> Floats:
        return liked @ self.weights

    def because(self, liked: Sequence[str], item_ids: Sequence[str]) -> list[str | None]:
        """For each item, the liked item with the highest weight for it, or None if no weight is positive."""
        sources = [source for source in liked if source in self._row_of]
        rows = [self.weights[self._row_of[source]] for source in sources]

        def strongest(column: int | None) -> str | None:
            weights = [] if column is None else [row[column] for row in rows]
            return sources[weights.index(best)] if (best := max(weights, default=0)) > 0 else None

        return [strongest(self.column_of.get(item_id)) for item_id in item_ids]

    def save(self, folder: Path) -> Output:
        described = {"source_ids": self.source_ids, "catalog": self.catalog, "notes": self.notes}
        (folder / "ease.json").write_text(json.dumps(described), encoding="utf-8")
        path, shape = folder / "weights.npy", (len(self.source_ids), len(self.catalog))
        # The bands are written as to a file, since every page of a memory map would count as memory in use.
        header = np.lib.format.open_memmap(path, "w+", np.float32, shape).offset
        sources, items = pa.array(self.source_ids, TEXT), pa.array(self.catalog, TEXT)

        def write(rows: slice) -> pa.Table:
            band = np.ascontiguousarray(self._given[rows], np.float32)
            with path.open("r+b") as file:
                file.seek(header + rows.start * band[0].nbytes)
                file.write(band.data)
            at, _, columns = best_cells(band, NEIGHBOURS, positive_only=True)
            strongest = sources[rows].take(at), items.take(columns), band[at, columns]
            return pa.table(strongest, EASE_WEIGHTS.schema.names)

        with matrix_threads() as pool:
            return Output(list(pool.map(write, bands(shape[0]))), self.notes)

    @classmethod
    def load(cls, folder: Path) -> Ease:
        weights = np.load(folder / "weights.npy", mmap_mode="r")
        return cls(weights=weights, **json.loads((folder / "ease.json").read_text(encoding="utf-8")))


def fit_ease(
    interactions: pd.DataFrame,
    catalog: pd.DataFrame,
    config: EaseConfig,
    queries: pd.DataFrame | None = None,
    targets: pd.DataFrame | None = None,
) -> Ease:
    """Unless the penalty is set, it is chosen on the validation `queries` and `targets`, or on held-out likes."""
    from crag_assets.retrievers.ease_penalty import (
        MAX_ITEMS_SEARCHED,
        best_fit,
        from_dialogues,
        from_held_out_likes,
    )

    if interactions.empty:
        raise CragError(
            "EASE has no likes to learn from. Add data.interactions, or leave out the systems that use it."
        )
    catalog_ids = catalog["item_id"].tolist()
    fit = _fitter(interactions, catalog_ids, config)
    if config.l2_penalty is not None:
        return fit(config.l2_penalty, only_to_store=True)
    if validation := from_dialogues(queries, targets):
        ease, notes = best_fit(fit, validation)
    else:
        kept, validation = from_held_out_likes(interactions)
        searched = set(_like_counts(kept).index[: min(config.max_items, MAX_ITEMS_SEARCHED)])
        smaller = config.model_copy(update={"max_items": len(searched)})
        shorter = [item_id for item_id in catalog_ids if item_id in searched]
        notes = best_fit(_fitter(kept, shorter, smaller), validation)[1]
        ease = fit(notes["l2_penalty"], only_to_store=True)
    ease.notes |= notes
    return ease


def _fitter(interactions: pd.DataFrame, catalog: list[str], config: EaseConfig) -> Callable[..., Ease]:
    """Builds the matrix of likes once, and returns a function that fits it with a given penalty."""
    from crag_assets.retrievers.ease_solver import BandedWeights, EaseSolver

    counts = _like_counts(interactions)
    fitted = positions(counts.index[: config.max_items])
    columns = [column for column, item_id in enumerate(catalog) if item_id in fitted]
    head = [catalog[column] for column in columns]
    source_ids = list(dict.fromkeys([*head, *fitted]))
    solver = EaseSolver(like_matrix(interactions, source_ids), len(head))
    scale = _popularity_scale(interactions, counts[head], config)
    pa.default_memory_pool().release_unused()  # Arrow would keep the memory in which the likes were read.

    def fit(l2_penalty: float, only_to_store: bool = False) -> Ease:
        plain = solver.weights(l2_penalty)

        def band(rows: slice) -> Floats:
            weights = plain[rows]
            weights *= scale
            if len(head) < len(catalog):
                weights, narrow = np.zeros((len(weights), len(catalog)), np.float32), weights
                weights[:, columns] = narrow
            return weights

        notes = {"l2_penalty": l2_penalty, "items": len(fitted), "items_left_out": len(counts) - len(fitted)}
        weights = BandedWeights((len(source_ids), len(catalog)), band)
        return Ease(source_ids, catalog, weights if only_to_store else np.asarray(weights), notes)

    return fit


def _like_counts(interactions: pd.DataFrame) -> pd.Series:
    """By item, the most liked first. Ties are in the order of their ids."""
    return interactions["item_id"].value_counts().sort_index().sort_values(ascending=False, kind="stable")


def _popularity_scale(interactions: pd.DataFrame, counts: pd.Series, config: EaseConfig) -> Floats:
    """A factor for each column of weights, which favours rare or recently liked items (Steck, arXiv 1904.13033).

    Both counts of likes are raised by one, so that an item without recent likes can still be retrieved.
    """
    likes = counts.to_numpy(float)
    scale = likes**-config.popularity_exponent
    if config.recency_exponent:
        ordered = interactions.sort_values("created_at", kind="stable", na_position="first")["item_id"]
        newest = ordered.tail(max(1, round(len(ordered) * config.recent_share)))
        recent = newest.value_counts().reindex(counts.index, fill_value=0).to_numpy(float)
        scale *= ((recent + 1) / (likes + 1)) ** config.recency_exponent
    return scale.astype(np.float32)


METHOD = Method(fit_ease, EASE_WEIGHTS, Ease.load)
