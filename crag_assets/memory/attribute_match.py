"""MemInsight's part in a search: a bonus for the memories whose attributes agree with the query's."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from crag_assets.memory.attributes import Pairs
from crag_assets.memory.records import Record
from crag_assets.memory.search.words import idf, stems
from crag_assets.retrievers.vectors import Vectors

FULL_BONUS = 2.0
"""For a memory that has all the query's attributes: a clear preference, which a far better text still beats."""

_Term = tuple[str | None, str]


class AttributeMatcher:
    """Each word of a value counts by its rarity, and again when it stands under the same name."""

    def __init__(self) -> None:
        self._holders: dict[_Term, list[int]] = defaultdict(list)
        self._size = 0

    def __len__(self) -> int:
        return self._size

    def add(self, records: Iterable[Record]) -> None:
        for record in records:
            for term in _terms(record.pairs):
                self._holders[term].append(self._size)
            self._size += 1

    def bonus(self, asked: Pairs) -> Vectors:
        """One for each row, from 0 to `FULL_BONUS`."""
        bonus, total = np.zeros(self._size, np.float32), 0.0
        for term in _terms(asked):
            rows = self._holders.get(term, [])
            rarity = float(idf(len(rows), self._size))
            bonus[rows] += rarity
            total += rarity
        return bonus * (FULL_BONUS / (total or 1))


def _terms(pairs: Pairs) -> dict[_Term, None]:
    return dict.fromkeys(
        (under, stem) for name, value in pairs for stem in stems(value) for under in (None, name.casefold())
    )
