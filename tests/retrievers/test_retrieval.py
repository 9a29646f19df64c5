from dataclasses import dataclass

import numpy as np
import pytest

from crag_assets.dialogue.query import Query
from crag_assets.errors import CragError
from crag_assets.retrievers.retrieve import top_items


@dataclass
class Given:
    scores: np.ndarray

    @property
    def catalog(self):
        return [str(n) for n in range(self.scores.shape[1])]

    def score(self, queries):
        return self.scores[[int(query.turn_id) for query in queries]]


@pytest.mark.parametrize("fill", [False, True])
@pytest.mark.parametrize(
    ("width", "k", "levels"), [(1, 3, 3), (7, 20, 4), (300, 20, 5), (3000, 60, 10**6), (999, 200, 50)]
)
def test_top_items_agree_with_a_full_stable_sort(width, k, levels, fill):
    random = np.random.default_rng(width)
    scores = (random.integers(-levels, levels, (400, width)) / levels).astype(np.float32)
    scores[::7] = 0
    scores[1::9, 0] = np.nan
    queries = [
        Query(str(n), [], named=[str(random.integers(width)), "elsewhere"]) for n in range(len(scores))
    ]
    columns, best = top_items(Given(scores), queries, k, fill)
    for query, row, ours, values in zip(queries, scores, columns, best, strict=True):
        allowed = [
            at
            for at in np.argsort(-row, kind="stable")
            if str(at) not in query.named and not np.isnan(row[at])
        ]
        wanted = [at for at in allowed if fill or row[at] > 0][:k]
        assert ours.tolist() == wanted + [-1] * (k - len(wanted))
        assert values[: len(wanted)].tolist() == row[wanted].tolist()


def test_a_retriever_with_the_wrong_shape_is_named():
    class Narrow(Given):
        def score(self, queries):
            return np.zeros((1, 1))

    with pytest.raises(CragError, match=r"Narrow\.score gave shape"):
        top_items(Narrow(np.zeros((1, 5))), [Query("0", [])], 3)
