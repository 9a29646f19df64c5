"""From any retriever's scores to an order of the items that an answer may hold."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from crag_assets.dialogue.query import Query, Retriever
from crag_assets.errors import CragError
from crag_assets.retrievers.matrix import Floats
from crag_assets.serving.facets import Facets, Mask
from crag_assets.serving.relatives import Relatives

Rows = NDArray[np.intp]
_CLOSE_RELATIVES = 5


class Ranking:
    def __init__(self, facets: Facets, relatives: Relatives) -> None:
        self.facets, self._relatives = facets, relatives
        self._places: dict[type, tuple[Sequence[str], Rows, Rows]] = {}
        """For each kind of retriever: its catalogue, and the columns and rows of the items that both have."""

    def scores(self, retriever: Retriever, queries: Sequence[Query]) -> Floats:
        """Shape (queries, the items that may be recommended); zero for an item that is not retrieved."""
        given, catalog = np.asarray(retriever.score(queries), np.float32), retriever.catalog
        if given.shape != (len(queries), len(catalog)):
            raise CragError(
                f"{type(retriever).__name__}.score gave shape {given.shape}. It must give one row a query "
                f"and one column a catalogue item: {(len(queries), len(catalog))}."
            )
        known, columns, rows = self._places.get(type(retriever), (None, None, None))
        if known is not catalog or rows is None:
            every = np.array([self.facets.row_of.get(item_id, -1) for item_id in catalog], np.intp)
            columns, rows = np.flatnonzero(every >= 0), every[every >= 0]
            self._places[type(retriever)] = catalog, columns, rows
        scores = np.zeros((len(queries), len(self.facets.ids)), np.float32)
        scores[:, rows] = np.fmax(given[:, columns], 0)
        return scores

    def pushed_down(
        self, retriever: Retriever, attitudes: Mapping[str, int], alike: Mapping[str, Floats]
    ) -> Mask:
        """Stray namesakes of what was named, and the sequels and close relatives of what is disliked.

        `alike` has the scores for somebody who likes a disliked item. Its close relatives are the best of those,
        unless a liked item speaks more for them.
        """
        relatives, ids = self._relatives, self.facets.ids
        liked = [item_id for item_id, attitude in attitudes.items() if attitude > 0]
        down = {other for item_id in attitudes for other in relatives.strays(item_id)}
        if disliked := [item_id for item_id, attitude in attitudes.items() if attitude < 0]:
            series = {other for item_id in disliked for other in relatives.series(item_id)}
            down |= series.difference(*map(relatives.series, liked))
        for item_id, scores in alike.items():
            near = [ids[row] for row in _best(scores, np.flatnonzero(scores > 0), _CLOSE_RELATIVES)]
            causes = retriever.because([*liked, item_id], near)  # type: ignore[attr-defined]
            down.update(other for other, cause in zip(near, causes, strict=True) if cause == item_id)
        return self.facets.mask(down)


def best_rows(scores: Floats, allowed: Mask, down: Mask, count: int) -> Rows:
    """The allowed items by score, then by likes. Those that are pushed `down` come after all others."""
    rows = _best(scores, np.flatnonzero(allowed & ~down), count)
    if len(rows) == count:
        return rows
    return np.concatenate([rows, _best(scores, np.flatnonzero(allowed & down), count - len(rows))])


def _best(scores: Floats, rows: Rows, count: int) -> Rows:
    own = scores[rows]
    if len(rows) > count:
        kept = own >= np.partition(own, -count)[-count]
        rows, own = rows[kept], own[kept]
    return rows[np.argsort(-own, kind="stable")[:count]]
