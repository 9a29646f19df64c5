"""The fitted ranker."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from crag_assets.dialogue.query import Query
from crag_assets.retrievers.matrix import Floats, indicator, positions, softmax
from crag_assets.retrievers.ranker.content import Content
from crag_assets.retrievers.ranker.first_pass import PRIOR, first_pass, item_evidence, prior_scores
from crag_assets.retrievers.ranker.queries import QueryBatch
from crag_assets.retrievers.ranker.second_pass import SecondPass, find_candidates
from crag_assets.retrievers.ranker.signals import Signals
from crag_assets.retrievers.ranker.storage import load_record, save_record
from crag_assets.retrievers.ranker.utterances import Utterances, Vocabulary
from crag_assets.store.output import Output
from crag_assets.store.schema import FLOAT, TEXT, Column, Table

RANKER_FEATURES = Table(
    "ranker_features",
    "One row per feature of the learned retriever, most important first. The model is stored beside it.",
    ("feature",),
    (
        Column(
            "feature", TEXT, "Its name. The docstring of `retrievers/ranker/second_pass.py` explains each."
        ),
        Column("prior_weight", FLOAT, "Its fixed weight in the first pass; null if it has no part in that."),
        Column(
            "importance",
            FLOAT,
            "How far the learnt correction moves, in log-odds, when it is held at its mean. "
            "Null with no dialogues to learn from.",
        ),
    ),
)
WORTH_NAMING = 0.5
"""The log-odds that a liked item must add, to be given as the reason for another."""
POOLED = 0.5
"""The share of its chance that an item gives to the likeliest item of the same title."""


@dataclass(frozen=True)
class Ranker:
    signals: Signals
    vocabulary: list[str]
    """The training dialogues' terms."""
    rarity: Floats
    blend: SecondPass | None
    """Stored rankers hold it under this name. It has nothing to do with the system `blend`."""
    candidates: int
    notes: dict[str, int | float | str]
    dialogue_ids: list[str] = field(default_factory=list)
    """Every dialogue that it was given, so that a check can hold them against those that it is scored on."""
    mannerisms: Vocabulary = field(default_factory=lambda: Vocabulary.of([], 0))

    is_thread_safe: ClassVar[bool] = True

    @property
    def content(self) -> Content:
        """What it knows of the items' words, from which the server gives reasons."""
        return self.signals.content

    @cached_property
    def catalog(self) -> list[str]:
        return self.content.item_ids[: self.content.catalog_size]

    @cached_property
    def _terms(self) -> Vocabulary:
        return Vocabulary(self.vocabulary, self.rarity)

    def read(self, queries: Sequence[Query]) -> QueryBatch:
        utterances = Utterances(queries, self.content)
        return utterances.read(self._terms, self.mannerisms, self.signals.extras(utterances))

    def score(self, queries: Sequence[Query]) -> Floats:
        """Each item's chance of being the one to recommend. Named items have none.

        A query's scores are the same to the last bit whatever others are scored with it.
        """
        chances = np.empty((len(queries), len(self.catalog)), np.float32)
        for part in batches(*chances.shape):
            batch = self.read(queries[part])
            batch.sort_indices()
            scores, evidence = first_pass(self.signals, batch)
            if self.blend:
                found = find_candidates(self.signals, batch, scores, evidence, self.candidates)
                corrections = self.blend.correct(self.blend.standardise(found.features))
                np.put_along_axis(scores, found.columns, found.first + corrections, axis=1)
            np.maximum(softmax(scores), 1e-35, out=chances[part])
            if self.signals.learnt and self.signals.learnt.text:
                _pool_namesakes(chances[part], self.content.namesakes)
            chances[part][batch.named[:, : len(self.catalog)].nonzero()] = 0
        return chances

    def because(self, liked: Sequence[str], item_ids: Sequence[str]) -> list[str | None]:
        """For each item, the liked item that speaks most for it; None where none says much."""
        return self.causes([(liked, item_ids)])[0]

    def causes(self, asked: Sequence[tuple[Sequence[str], Sequence[str]]]) -> list[list[str | None]]:
        """`because`, for several pairs of its arguments at once."""
        row_of, size = self.content.row_of, self.content.catalog_size
        place_of = positions(dict.fromkeys(source for liked, _ in asked for source in liked))
        evidence = item_evidence(self.signals, indicator([[source] for source in place_of], row_of))
        support = prior_scores(evidence, (len(place_of), size))

        def strongest(liked: Sequence[str], item_ids: Sequence[str]) -> list[str | None]:
            columns = [row_of.get(item_id, size) for item_id in item_ids]
            rows = [support[place_of[source]].take(columns, mode="clip").tolist() for source in liked]
            return [
                liked[own.index(max(own))] if column < size and max(own, default=0) >= WORTH_NAMING else None
                for column, *own in zip(columns, *rows, strict=True)
            ]

        return [strongest(*pair) for pair in asked]

    def save(self, folder: Path) -> Output:
        save_record(self, folder / "ranker")
        learnt = (
            dict(zip(self.blend.names, self.blend.importances.tolist(), strict=True)) if self.blend else {}
        )
        fixed = PRIOR | self.signals.extra_weights
        rows = (
            {"feature": name, "prior_weight": fixed.get(name), "importance": learnt.get(name)}
            for name in sorted({**fixed, **learnt}, key=lambda name: -learnt.get(name, 0))
        )
        return Output(RANKER_FEATURES.frame(rows), self.notes)

    @classmethod
    def load(cls, folder: Path) -> Ranker:
        return load_record(cls, folder / "ranker")


def _pool_namesakes(chances: Floats, namesakes: Sequence[NDArray[np.intp]]) -> None:
    """Move a share of each item's chance to the likeliest item of the same title, in place.

    People often mark the wrong one of two namesakes, and a list that repeats a title wastes a place.
    """
    for columns in namesakes:
        own = chances.take(columns, axis=1)
        is_best = own == own.max(axis=1, keepdims=True)
        pools = own.sum(axis=1, keepdims=True) / is_best.sum(axis=1, keepdims=True)
        chances[:, columns] = (1 - POOLED) * own + POOLED * is_best * pools


def batches(queries: int, catalog_size: int) -> list[slice]:
    """Slices of the queries. Scoring holds many (queries, catalogue) matrices, so each gets a million cells."""
    step = max(1, min(256, 2**20 // catalog_size))
    return [slice(start, start + step) for start in range(0, queries, step)]
