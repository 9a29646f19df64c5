"""Seeded samples, of which larger ones contain smaller ones."""

from collections.abc import Iterable

import xxhash


def sample_ids(ids: Iterable[str], n: int | None, seed: int = 0) -> list[str]:
    """Choose `n` of the ids, or all for None, in their given order. Adding ids changes the choice very little."""
    distinct = list(dict.fromkeys(ids))
    if n is None or n >= len(distinct):
        return distinct
    chosen = set(sorted(distinct, key=lambda name: xxhash.xxh3_64_intdigest(name.encode(), seed))[:n])
    return [name for name in distinct if name in chosen]
