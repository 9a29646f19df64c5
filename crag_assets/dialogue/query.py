"""A dialogue so far, as every retriever and prompt sees it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate, chain, pairwise
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    import pyarrow as pa
    from numpy.typing import NDArray

_QUERIES_A_CHUNK = 512
"""Queries are converted so many at a time, which bounds the memory that their contexts take meanwhile."""


@dataclass(frozen=True, slots=True)
class Utterance:
    turn_id: str
    is_seeker: bool
    text: str
    item_ids: Sequence[str] = ()
    attitudes: Sequence[int | None] = ()
    """One for each of `item_ids`; None where nothing judged it."""


@dataclass(frozen=True, slots=True)
class Query:
    """A row of the `queries` table, which describes the fields."""

    turn_id: str
    context: Sequence[Utterance]
    named: Sequence[str] = ()
    liked: Sequence[str] = ()
    seeds: Sequence[str] = ()
    notes: str | None = None
    dialogue_id: str = ""
    split: str = "test"
    user_id: str | None = None
    created_at: datetime | None = None
    status: str = "ok"


class Retriever(Protocol):
    """Anything that scores the catalogue for a batch of dialogues.

    One with `is_thread_safe = True` is run on every core. One that reads only likes may offer `score_likes`, which
    takes a binary matrix of queries by its `source_ids`, and spares making a `Query` of each row.
    """

    @property
    def catalog(self) -> Sequence[str]:
        """The item id of each column of `score`."""

    def score(self, queries: Sequence[Query]) -> NDArray[np.float32]:
        """Shape (queries, catalogue). Higher is better; an item at or below zero is not retrieved."""


def read_queries(rows: pd.DataFrame | pa.Table) -> list[Query]:
    from crag_assets.store.tables.recommending import QUERIES

    batches = QUERIES.compact.conform(rows).to_batches(_QUERIES_A_CHUNK)
    columns = ([_values(batch[name]) for name in Query.__slots__] for batch in batches)
    return [query for each in columns for query in map(Query, *each)]


def _values(column: pa.Array) -> list[Any]:
    """Convert as `to_pylist` does, but make an element that recurs in a column of lists only once."""
    import pyarrow as pa

    if not pa.types.is_list(column.type):
        return column.to_pylist()
    elements, ends = column.flatten(), column.offsets.to_numpy()
    if pa.types.is_struct(elements.type):
        distinct, places = _utterances(elements)
    else:
        encoded = elements.dictionary_encode(null_encoding="encode")
        distinct, places = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
    values = [*map(distinct.__getitem__, places.tolist())]
    return [values[start:end] for start, end in pairwise((ends - ends[0]).tolist())]


def _utterances(rows: pa.StructArray) -> tuple[list[Any], NDArray[np.integer]]:
    """Give the distinct utterances and each row's place among them. If copies of one differ, every row is distinct."""
    import numpy as np

    from crag_assets.store.tables.recommending import UTTERANCE

    # Dictionary-encoded text is compared by its indices. The first field is the turn's id.
    fields = [getattr(each, "indices", each) for each in rows.flatten()]
    _, first, places = np.unique(fields[0].fill_null(-1).to_numpy(), return_index=True, return_inverse=True)
    if not all(each.take(first[places]).equals(each) for each in fields):
        first = places = np.arange(len(rows))
    return [*map(Utterance, *map(_values, rows.take(first).cast(UTTERANCE).flatten()))], places


def queries_frame(queries: Sequence[Query]) -> pd.DataFrame:
    import pyarrow as pa

    from crag_assets.store.tables.recommending import QUERIES

    rows = QUERIES.compact.frame({**_fields(query), "context": None} for query in queries)
    kind, starts = rows["context"].dtype, range(0, len(queries), _QUERIES_A_CHUNK)
    chunks = [_contexts(queries[at : at + _QUERIES_A_CHUNK], kind.pyarrow_dtype) for at in starts]
    return rows.assign(context=kind.__from_arrow__(pa.chunked_array(chunks, kind.pyarrow_dtype)))


def _contexts(queries: Sequence[Query], kind: pa.ListType) -> pa.Array:
    """An utterance that several queries share is converted once."""
    import numpy as np
    import pyarrow as pa

    said = [*chain.from_iterable(query.context for query in queries)]
    _, first, places = np.unique(np.fromiter(map(id, said), np.int64), return_index=True, return_inverse=True)
    distinct = pa.array([_fields(said[at]) for at in first], kind.value_type)
    ends = [*accumulate((len(query.context) for query in queries), initial=0)]
    return pa.ListArray.from_arrays(ends, distinct.take(places))


def _fields(record: Query | Utterance) -> dict[str, Any]:
    return {name: getattr(record, name) for name in record.__slots__}
