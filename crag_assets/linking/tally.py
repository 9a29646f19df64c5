"""Collects right and wrong answers, one at a time, as rows of `scores`."""

from collections import defaultdict
from collections.abc import Sequence

import pyarrow as pa

from crag_assets.evaluate.metrics import score_rows


class Tally:
    def __init__(self) -> None:
        self.units: dict[str, list[tuple[str, str, float, Sequence[str]]]] = defaultdict(list)
        """By metric."""

    def add(
        self, metric: str, subject: str, dialogue_id: str, is_right: bool, slices: Sequence[str] = ()
    ) -> None:
        self.units[metric].append((subject, dialogue_id, float(is_right), slices))

    def scores(self) -> pa.Table:
        parts = []
        for metric, rows in self.units.items():
            subjects, dialogues, values, slices = zip(*rows, strict=True)
            parts.append(score_rows(subjects, dialogues, {(metric, None): values}, slices=slices))
        return pa.concat_tables(parts)
