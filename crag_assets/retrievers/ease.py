"""Asymmetric EASE: weights from every liked item to every item of the catalogue."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from crag_assets.errors import CragError
from crag_assets.retrievers.matrix import Floats, indicator, like_matrix, positions, top_columns
from crag_assets.retrievers.registry import Method
from crag_assets.store.output import Output
from crag_assets.store.schema import TEXT, Column, Table

if TYPE_CHECKING:
    import pandas as pd

    from crag_assets.dialogue.query import Query
    from crag_assets.retrievers.ease_config import EaseConfig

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
    """It only reads its weights, and lets other threads run meanwhile."""

    def __init__(
        self,
        source_ids: Sequence[str],
        catalog: Sequence[str],
        weights: Floats,
        notes: Mapping[str, int | float | str] | None = None,
    ) -> None:
        """`weights` has shape (`source_ids`, `catalog`)."""
        self.source_ids = list(source_ids)
        self.catalog = list(catalog)
        self.weights = np.ascontiguousarray(weights, np.float32)
        self.notes = dict(notes or {})

    @cached_property
    def _row_of(self) -> dict[str, int]:
        return positions(self.source_ids)

    @cached_property
    def _column_of(self) -> dict[str, int]:
        return positions(self.catalog)

    def score(self, queries: Sequence[Query]) -> Floats:
        return indicator([query.liked for query in queries], self._row_of) @ self.weights

    def because(self, liked: Sequence[str], item_ids: Sequence[str]) -> list[str | None]:
        """For each item, the liked item that speaks most for it; None where none does."""
        sources = [source for source in liked if source in self._row_of]
        rows = [self._row_of[source] for source in sources]

        def strongest(item_id: str) -> str | None:
            if not rows or item_id not in self._column_of:
                return None
            weights = self.weights[rows, self._column_of[item_id]]
            return sources[weights.argmax()] if weights.max() > 0 else None

        return [strongest(item_id) for item_id in item_ids]

    def save(self, folder: Path) -> Output:
        np.save(folder / "weights.npy", self.weights)
        described = {"source_ids": self.source_ids, "catalog": self.catalog, "notes": self.notes}
        (folder / "ease.json").write_text(json.dumps(described))
        starts = range(0, len(self.source_ids) or 1, 1024)
        return Output((self._neighbours(start, start + 1024) for start in starts), self.notes)

    @classmethod
    def load(cls, folder: Path) -> Ease:
        weights = np.load(folder / "weights.npy", mmap_mode="r")
        return cls(weights=weights, **json.loads((folder / "ease.json").read_text()))

    def _neighbours(self, start: int, end: int) -> pa.Table:
        block = self.weights[start:end]
        columns = top_columns(block, NEIGHBOURS)
        weights = np.take_along_axis(block, columns, axis=1)
        order = np.lexsort((columns, -weights))
        columns, weights = np.take_along_axis(columns, order, 1), np.take_along_axis(weights, order, 1)
        positive = weights > 0
        return pa.table(
            {
                "source_id": pa.array(self.source_ids[start:end], pa.string()).take(positive.nonzero()[0]),
                "item_id": pa.array(self.catalog, pa.string()).take(columns[positive]),
                "weight": weights[positive],
            }
        )


def fit_ease(
    interactions: pd.DataFrame,
    catalog: pd.DataFrame,
    config: EaseConfig,
    queries: pd.DataFrame | None = None,
    targets: pd.DataFrame | None = None,
) -> Ease:
    """`queries` and `targets` are validation rows. Without them, λ is chosen on likes that are held out."""
    from crag_assets.retrievers import ease_tuning

    if interactions.empty:
        raise CragError(
            "EASE has no likes to learn from. Add data.interactions, or leave out the systems that use it."
        )
    catalog_ids = catalog["item_id"].tolist()
    fit = _fitter(interactions, catalog_ids, config)
    if config.l2_penalty is not None:
        return fit(config.l2_penalty)
    if trial := ease_tuning.dialogue_trial(queries, targets):
        ease, notes = ease_tuning.best_fit(fit, trial)
    else:
        kept, trial = ease_tuning.held_out_trial(interactions)
        notes = ease_tuning.best_fit(_fitter(kept, catalog_ids, config), trial)[1]
        ease = fit(notes["l2_penalty"])
    ease.notes |= notes
    return ease


def _fitter(interactions: pd.DataFrame, catalog: list[str], config: EaseConfig) -> Callable[[float], Ease]:
    from crag_assets.retrievers.ease_solver import ease_weights

    counts = interactions["item_id"].value_counts().sort_index().sort_values(ascending=False, kind="stable")
    fitted = positions(counts.index[: config.max_items])
    columns = [column for column, item_id in enumerate(catalog) if item_id in fitted]
    head = [catalog[column] for column in columns]
    source_ids = list(dict.fromkeys([*head, *fitted]))
    likes = like_matrix(interactions, source_ids)
    scale = _popularity_scale(interactions, counts[head], config)

    def fit(l2_penalty: float) -> Ease:
        weights = ease_weights(likes, len(head), l2_penalty)
        if config.popularity_exponent or config.recency_exponent:
            weights *= scale
        if len(head) < len(catalog):
            weights, narrow = np.zeros((len(source_ids), len(catalog)), np.float32), weights
            weights[:, columns] = narrow
        notes = {"l2_penalty": l2_penalty, "items": len(fitted), "items_left_out": len(counts) - len(fitted)}
        return Ease(source_ids, catalog, weights, notes)

    return fit


def _popularity_scale(interactions: pd.DataFrame, counts: pd.Series, config: EaseConfig) -> Floats:
    """One factor a column (Steck, arXiv 1904.13033). One more like keeps an item that has no recent ones."""
    likes = counts.to_numpy(float)
    scale = likes**-config.popularity_exponent
    if config.recency_exponent:
        ordered = interactions.sort_values("created_at", kind="stable", na_position="first")["item_id"]
        newest = ordered.tail(max(1, round(len(ordered) * config.recent_share)))
        recent = newest.value_counts().reindex(counts.index, fill_value=0).to_numpy(float)
        scale *= ((recent + 1) / (likes + 1)) ** config.recency_exponent
    return scale.astype(np.float32)


METHOD = Method(fit_ease, EASE_WEIGHTS, Ease.load)
