"""Asymmetric EASE: weights from every liked item to every item of the catalogue, and the choice of its penalty."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from crag_assets.cores import matrix_threads
from crag_assets.dialogue.query import Query, read_queries
from crag_assets.errors import CragError
from crag_assets.retrievers.matrix import (
    Floats,
    bands,
    best_cells,
    indicator,
    like_matrix,
    positions,
    top_columns,
)
from crag_assets.retrievers.registry import Method
from crag_assets.store.output import Output
from crag_assets.store.schema import TEXT, Column, Table

if TYPE_CHECKING:
    import pandas as pd
    from scipy import sparse

    from crag_assets.retrievers.config import EaseConfig
    from crag_assets.retrievers.ease_solver import BandedWeights


GRID = (1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1_000.0, 3_000.0, 10_000.0, 30_000.0)
FIRST_TRIED = 100.0
CUTOFF = 20
MAX_TURNS = 10_000

Validation = list[tuple[Query, list[str]]]
"""Queries, each with the items that it should find."""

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
        """For each item, the liked item that speaks most for it; None where none does."""
        sources = [source for source in liked if source in self._row_of]
        rows = [self._row_of[source] for source in sources]

        def strongest(item_id: str) -> str | None:
            if not rows or item_id not in self.column_of:
                return None
            weights = self.weights[rows, self.column_of[item_id]]
            return sources[weights.argmax()] if weights.max() > 0 else None

        return [strongest(item_id) for item_id in item_ids]

    def save(self, folder: Path) -> Output:
        described = {"source_ids": self.source_ids, "catalog": self.catalog, "notes": self.notes}
        (folder / "ease.json").write_text(json.dumps(described), encoding="utf-8")
        path, shape = folder / "weights.npy", (len(self.source_ids), len(self.catalog))
        # Written as a file, since the pages of a memory map would all count as this process's.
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
    """`queries` and `targets` are validation rows. Without them, λ is chosen on likes that are held out."""
    if interactions.empty:
        raise CragError(
            "EASE has no likes to learn from. Add data.interactions, or leave out the systems that use it."
        )
    catalog_ids = catalog["item_id"].tolist()
    fit = _fitter(interactions, catalog_ids, config)
    if config.l2_penalty is not None:
        return fit(config.l2_penalty)
    if validation := _from_dialogues(queries, targets):
        ease, notes = _best_fit(fit, validation)
    else:
        kept, validation = _from_held_out_likes(interactions)
        notes = _best_fit(_fitter(kept, catalog_ids, config), validation)[1]
        ease = fit(notes["l2_penalty"])
    ease.notes |= notes
    return ease


def _fitter(interactions: pd.DataFrame, catalog: list[str], config: EaseConfig) -> Callable[[float], Ease]:
    from crag_assets.retrievers.ease_solver import BandedWeights, ease_weights

    counts = interactions["item_id"].value_counts().sort_index().sort_values(ascending=False, kind="stable")
    fitted = positions(counts.index[: config.max_items])
    columns = [column for column, item_id in enumerate(catalog) if item_id in fitted]
    head = [catalog[column] for column in columns]
    source_ids = list(dict.fromkeys([*head, *fitted]))
    likes = like_matrix(interactions, source_ids)
    scale = _popularity_scale(interactions, counts[head], config)

    def fit(l2_penalty: float) -> Ease:
        plain = ease_weights(likes, len(head), l2_penalty)

        def band(rows: slice) -> Floats:
            weights = plain[rows]
            weights *= scale
            if len(head) < len(catalog):
                weights, narrow = np.zeros((len(weights), len(catalog)), np.float32), weights
                weights[:, columns] = narrow
            return weights

        notes = {"l2_penalty": l2_penalty, "items": len(fitted), "items_left_out": len(counts) - len(fitted)}
        return Ease(source_ids, catalog, BandedWeights((len(source_ids), len(catalog)), band), notes)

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


def _from_dialogues(queries: pd.DataFrame | None, targets: pd.DataFrame | None) -> Validation:
    """Empty when no query both likes something and has a target."""
    if queries is None or targets is None:
        return []
    wanted = targets.groupby("turn_id")["item_id"].agg(list).to_dict()
    spread = read_queries(queries.iloc[:: len(queries) // MAX_TURNS + 1].drop(columns="context"))
    return [(query, wanted[query.turn_id]) for query in spread if query.liked and query.turn_id in wanted]


def _from_held_out_likes(interactions: pd.DataFrame) -> tuple[pd.DataFrame, Validation]:
    """Set a fifth of the users aside. A few of each one's likes ask, as in a dialogue, for the others."""
    random = np.random.default_rng(0)
    sizes = interactions["user_id"].value_counts().sort_index()
    users = random.permutation(sizes.index[sizes > 1].to_numpy())
    aside = interactions["user_id"].isin(users[: min(len(users) // 5, MAX_TURNS)])
    validation = []
    for user_id, item_ids in interactions[aside].groupby("user_id")["item_id"]:
        likes = random.permutation(item_ids.to_numpy()).tolist()
        given = likes[: min(5, len(likes) // 2)]
        validation.append((Query(str(user_id), (), named=given, liked=given), likes[len(given) :]))
    return interactions[~aside], validation


def _best_fit(fit: Callable[[float], Ease], validation: Validation) -> tuple[Ease, dict[str, float]]:
    """Walk along the grid from its middle, for as long as recall rises. The notes hold the penalty chosen."""
    start = GRID.index(FIRST_TRIED)
    best, notes = fit(FIRST_TRIED), {"l2_penalty": FIRST_TRIED}
    if not validation:
        return best, notes
    best_recall = _recall(best, validation)
    for way in (GRID[start + 1 :], GRID[start - 1 :: -1]):
        for l2_penalty in way:
            ease = fit(l2_penalty)
            recall = _recall(ease, validation)
            if recall <= best_recall:
                del ease
                break
            best, best_recall, notes["l2_penalty"] = ease, recall, l2_penalty
        if notes["l2_penalty"] != FIRST_TRIED:
            break
    return best, notes | {
        f"validation_recall_at_{CUTOFF}": best_recall,
        "validation_queries": len(validation),
    }


def _recall(ease: Ease, validation: Validation) -> float:
    """The mean over queries."""
    total = 0.0
    for start in range(0, len(validation), 1024):
        queries, wanted = zip(*validation[start : start + 1024], strict=True)
        scores = ease.score(queries)
        scores[indicator([query.named for query in queries], ease.column_of).nonzero()] = 0
        found = (scores > 0) & (indicator(wanted, ease.column_of).toarray() > 0)
        hits = np.take_along_axis(found, top_columns(scores, CUTOFF), axis=1).sum(axis=1)
        total += (hits / [len(item_ids) for item_ids in wanted]).sum()
    return float(total / len(validation))


METHOD = Method(fit_ease, EASE_WEIGHTS, Ease.load)
