"""From any retriever's scores to an order of the items that an answer may hold."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crag_assets.dialogue.query import Query, Retriever
from crag_assets.errors import CragError
from crag_assets.retrievers.matrix import Floats, positions
from crag_assets.retrievers.ranker.model import Ranker
from crag_assets.retrievers.vectors import top
from crag_assets.serving.batching import Call, batched
from crag_assets.serving.facets import Facets, Mask
from crag_assets.serving.relatives import Relatives

Rows = NDArray[np.intp]
_CLOSE_RELATIVES = 5
_FIRST_ROWS = 512


class Ranking:
    def __init__(self, facets: Facets, relatives: Relatives) -> None:
        self.facets, self._relatives = facets, relatives
        self._columns: dict[type, tuple[Sequence[str], Rows | None]] = {}
        """For each kind of retriever: its catalogue and, if that is not ours, each item's column in it or -1."""

    def scores(self, retriever: Retriever, queries: Sequence[Query]) -> Floats:
        """Shape (queries, the items that may be recommended); zero for an item that is not retrieved."""
        return batched(Call.SCORE, partial(self._scores, retriever), queries)

    def _scores(self, retriever: Retriever, queries: Sequence[Query]) -> Floats:
        given, catalog = np.asarray(retriever.score(queries), np.float32), retriever.catalog
        if given.shape != (len(queries), len(catalog)):
            raise CragError(
                f"{type(retriever).__name__}.score gave shape {given.shape}. It must give one row a query "
                f"and one column a catalogue item: {(len(queries), len(catalog))}."
            )
        known, columns = self._columns.get(type(retriever), (None, None))
        if known is not catalog:
            column_of = positions(catalog)
            columns = np.array([column_of.get(item_id, -1) for item_id in self.facets.ids], np.intp)
            columns = None if list(catalog) == self.facets.ids else columns
            self._columns[type(retriever)] = catalog, columns
        scores = given if columns is None else np.pad(given, [(0, 0), (0, 1)]).take(columns, axis=1)
        return scores if scores.min(initial=0) >= 0 else np.fmax(scores, 0)

    def pushed_down(
        self, retriever: Retriever, attitudes: Mapping[str, int], alike: Mapping[str, Floats]
    ) -> Mask:
        """The items to list last: obscure namesakes of named items, and the sequels and relatives of disliked ones.

        For each disliked item, `alike` has the scores for somebody who likes it. Its close relatives are the best
        by those scores, unless a liked item speaks more for them.
        """
        relatives, ids = self._relatives, self.facets.ids
        liked = [item_id for item_id, attitude in attitudes.items() if attitude > 0]
        down = {other for item_id in attitudes for other in relatives.strays(item_id)}
        if disliked := [item_id for item_id, attitude in attitudes.items() if attitude < 0]:
            series = {other for item_id in disliked for other in relatives.series(item_id)}
            down |= series.difference(*map(relatives.series, liked))
        for item_id, scores in alike.items():
            near = [ids[row] for row in _best(scores, scores > 0, _CLOSE_RELATIVES)]
            causes = because(Call.BECAUSE_OF_DISLIKE, retriever, [*liked, item_id], near)
            down.update(other for other, cause in zip(near, causes, strict=True) if cause == item_id)
        return self.facets.mask(down)


def because(call: Call, retriever: Any, liked: Sequence[str], item_ids: Sequence[str]) -> list[str | None]:
    """For each item, the liked item that speaks most for it, if any does."""
    if not liked:
        return [None] * len(item_ids)
    if isinstance(retriever, Ranker):
        return batched(call, retriever.causes, [(liked, item_ids)])[0]
    return list(retriever.because(liked, item_ids))


def best_rows(scores: Floats, allowed: Mask, down: Mask, count: int) -> Rows:
    """The allowed items by score, then by likes. Those that are pushed `down` come after all others."""
    rows = _best(scores, allowed & ~down, count)
    if len(rows) == count:
        return rows
    return np.concatenate([rows, _best(scores, allowed & down, count - len(rows))])


def _best(scores: Floats, among: Mask, count: int) -> Rows:
    """The best rows `among` those allowed. Ties go to the earlier row.

    The first rows are the most liked items, so their best scores set a bar that rules out most other rows.
    """
    first = np.sort(scores[:_FIRST_ROWS][among[:_FIRST_ROWS]])
    if len(first) >= count > 0:
        among = among & (scores >= first[-count])
        among[_FIRST_ROWS:] &= scores[_FIRST_ROWS:] > first[-count]
    rows = np.flatnonzero(among)
    return rows[top(scores[rows], count)]
