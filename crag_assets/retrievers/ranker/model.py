"""The fitted ranker."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from crag_assets.dialogue.query import Query
from crag_assets.retrievers.matrix import Floats, indicator, positions
from crag_assets.retrievers.ranker.adam import softmax
from crag_assets.retrievers.ranker.blend import Blend
from crag_assets.retrievers.ranker.content import Content
from crag_assets.retrievers.ranker.features import batches, find_candidates
from crag_assets.retrievers.ranker.first_pass import PRIOR, first_pass, item_evidence
from crag_assets.retrievers.ranker.reading import Utterances
from crag_assets.retrievers.ranker.signals import Signals
from crag_assets.retrievers.ranker.storage import load_record, save_record
from crag_assets.store.output import Output
from crag_assets.store.schema import FLOAT, TEXT, Column, Table

RANKER_FEATURES = Table(
    "ranker_features",
    "One row per feature of the learned retriever, most important first. The model is stored beside it.",
    ("feature",),
    (
        Column("feature", TEXT, "Its name, as docs/retrievers.md explains it."),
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


@dataclass(frozen=True)
class Ranker:
    signals: Signals
    vocabulary: list[str]
    """The training dialogues' terms."""
    rarity: Floats
    blend: Blend | None
    candidates: int
    notes: dict[str, int | float | str]
    dialogue_ids: list[str] = field(default_factory=list)
    """Every dialogue that it was given, so that a check can hold them against those that it is scored on."""

    @property
    def content(self) -> Content:
        """What it knows of the items' words, from which the server gives reasons."""
        return self.signals.content

    @cached_property
    def catalog(self) -> list[str]:
        return self.signals.content.item_ids[: self.signals.content.catalog_size]

    @cached_property
    def _column_of(self) -> dict[str, int]:
        return positions(self.vocabulary)

    def score(self, queries: Sequence[Query]) -> Floats:
        """Each item's chance of being the one to recommend. Named items have none."""
        chances = np.empty((len(queries), len(self.catalog)), np.float32)
        for part in batches(*chances.shape):
            reading = Utterances(queries[part], self.signals.content).read(self._column_of, self.rarity)
            scores, evidence = first_pass(self.signals, reading)
            if self.blend:
                found = find_candidates(self.signals, reading, scores, evidence, self.candidates)
                scores[np.arange(len(scores))[:, None], found.columns] += self.blend.correct(found.features)
            chances[part] = np.maximum(softmax(scores), 1e-35)
            chances[part][reading.named[:, : len(self.catalog)].nonzero()] = 0
        return chances

    def because(self, liked: Sequence[str], item_ids: Sequence[str]) -> list[str | None]:
        """For each item, the liked item that speaks most for it; None where none says much."""
        content = self.signals.content
        sources = [source for source in liked if source in content.row_of]
        evidence = item_evidence(self.signals, indicator([[source] for source in sources], content.row_of))
        support = np.sum([PRIOR[name] * values for name, values in evidence.items()], axis=0)

        def strongest(column: int) -> str | None:
            if column >= content.catalog_size or support[:, column].max(initial=0) < WORTH_NAMING:
                return None
            return sources[support[:, column].argmax()]

        return [strongest(content.row_of.get(item_id, content.catalog_size)) for item_id in item_ids]

    def save(self, folder: Path) -> Output:
        save_record(self, folder / "ranker")
        learnt = (
            dict(zip(self.blend.names, self.blend.importances.tolist(), strict=True)) if self.blend else {}
        )
        rows = (
            {"feature": name, "prior_weight": PRIOR.get(name), "importance": learnt.get(name)}
            for name in sorted({**PRIOR, **learnt}, key=lambda name: -learnt.get(name, 0))
        )
        return Output(RANKER_FEATURES.frame(rows), self.notes)

    @classmethod
    def load(cls, folder: Path) -> Ranker:
        return load_record(cls, folder / "ranker")
