"""rank-bm25's Okapi statistics in one sparse matrix, since its own scoring loops over every document."""

from collections.abc import Sequence

import numpy as np
from rank_bm25 import BM25Okapi
from scipy import sparse


class SparseBm25:
    def __init__(self, documents: Sequence[Sequence[str]]) -> None:
        # rank-bm25 divides by the number of distinct words.
        okapi = BM25Okapi(documents if any(documents) else [[""]])
        self._numbers = {word: number for number, word in enumerate(okapi.idf)}
        weights = self._counts(documents)
        idf = np.array(list(okapi.idf.values()))[weights.indices]
        lengths = np.repeat(weights.sum(axis=1), np.diff(weights.indptr))
        damping = okapi.k1 * (1 - okapi.b + okapi.b * lengths / okapi.avgdl)
        weights.data = idf * weights.data * (okapi.k1 + 1) / (weights.data + damping)
        self._weights = weights.T.tocsr()

    def scores(self, queries: Sequence[Sequence[str]]) -> sparse.csr_array:
        """(queries, documents). A document that shares no word with a query has no entry."""
        return self._counts(queries) @ self._weights

    def _counts(self, texts: Sequence[Sequence[str]]) -> sparse.csr_array:
        words = np.array([self._numbers.get(word, -1) for text in texts for word in text], np.int32)
        rows, known = np.repeat(np.arange(len(texts), dtype=np.int32), list(map(len, texts))), words >= 0
        shape = (len(texts), len(self._numbers))
        return sparse.csr_array((np.ones(known.sum()), (rows[known], words[known])), shape)
