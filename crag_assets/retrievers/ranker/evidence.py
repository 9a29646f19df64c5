"""One kind of evidence has a value for each query and each item of the catalogue.

Most kinds are zero for nearly all items, or the same for many queries. They are kept in those forms, since
writing them out in full would take most of the time of scoring.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from crag_assets.retrievers.matrix import Floats


class SharedRows(NamedTuple):
    """A matrix whose equal rows are kept once."""

    distinct: Floats
    rows: NDArray[np.intp]
    """For each query, its row of `distinct`."""


Evidence: TypeAlias = Floats | sparse.csr_array | SharedRows
"""Of shape (queries, catalogue). A dense array may instead have one row, which holds for all queries."""


def shared_rows(function: Callable[[Floats], Floats], inputs: Floats) -> SharedRows:
    """`function(inputs)`, computed once for equal rows of `inputs`."""
    first_seen: dict[bytes, int] = {}
    firsts = [first_seen.setdefault(row.tobytes(), number) for number, row in enumerate(inputs)]
    distinct = np.array([*first_seen.values()], np.intp)
    return SharedRows(function(inputs[distinct]), np.searchsorted(distinct, firsts))


def add_evidence(scores: Floats, evidence: Mapping[str, Evidence], weights: Mapping[str, float]) -> Floats:
    """Add each kind that has a weight to the contiguous `scores`, in place and in the order of `weights`."""
    for name, weight in weights.items():
        values = evidence[name]
        if isinstance(values, SharedRows):
            weighted = [weight * row if row.any() else None for row in values.distinct]
            for own, row in zip(scores, values.rows.tolist(), strict=True):
                if weighted[row] is not None:
                    own += weighted[row]
        elif isinstance(values, sparse.csr_array):
            starts = np.repeat(np.arange(len(scores)) * scores.shape[1], np.diff(values.indptr))
            np.add.at(scores.reshape(-1), starts + values.indices, weight * values.data)
        else:
            scores += weight * values
    return scores


def values_at(values: Evidence, columns: NDArray[np.intp]) -> Floats:
    """The values in each query's own `columns`."""
    if isinstance(values, sparse.csr_array):
        if not values.nnz:
            return np.zeros(columns.shape, np.float32)
        values = values.toarray()
    dense, rows = values if isinstance(values, SharedRows) else (values, np.arange(len(values)))
    return dense.take(columns + dense.shape[1] * rows[:, None])
