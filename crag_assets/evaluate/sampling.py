"""Seeded samples, of which larger ones contain smaller ones."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import xxhash

from crag_assets.store.columns import among, column

if TYPE_CHECKING:
    import pandas as pd


def sample_ids(ids: Iterable[str], n: int | None, seed: int = 0) -> list[str]:
    """Choose `n` of the ids, or all for None, in their given order. Adding ids changes the choice very little."""
    distinct = list(dict.fromkeys(ids))
    if n is None or n >= len(distinct):
        return distinct
    chosen = set(sorted(distinct, key=lambda name: xxhash.xxh3_64_intdigest(name.encode(), seed))[:n])
    return [name for name in distinct if name in chosen]


def sample_rows(rows: pd.DataFrame, key: str, n: int | None, seed: int) -> pd.DataFrame:
    """Keep the rows whose id in the column `key` is among the `n` that `sample_ids` chooses."""
    return rows[among(rows[key], sample_ids(column(rows, key), n, seed))]
