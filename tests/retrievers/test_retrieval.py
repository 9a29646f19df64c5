from dataclasses import dataclass

import numpy as np
import pytest

from crag_assets.dialogue.query import Query, queries_frame
from crag_assets.errors import CragError
from crag_assets.retrievers.ease import Ease
from crag_assets.retrievers.retrieve import retrieve, top_items
from crag_assets.store.parquet import read_rows
from crag_assets.store.tables.recommending import QUERIES, RETRIEVALS
from tests.support.stored import stored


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


@pytest.mark.parametrize("fill", [False, True])
def test_the_stage_stores_each_querys_top_items_in_batches(monkeypatch, fill):
    monkeypatch.setattr("crag_assets.retrievers.retrieve._TURNS_AT_ONCE", 7)
    random, ids = np.random.default_rng(0), [*"abcdefghij"]
    ease = Ease(ids[:8], ids[2:], random.normal(size=(8, 8)))
    likes = [random.choice(ids, n % 5).tolist() for n in range(40)]
    queries = [
        Query(f"t{n}", [], liked[1:], liked, status="ok" if n % 9 else "refused")
        for n, liked in enumerate(likes)
    ]
    wanted = []
    for query, *best in zip(queries, *top_items(ease, queries, 4, fill), strict=True):
        listed = [
            (ids[2 + at], float(score))
            for at, score in zip(*best, strict=True)
            if at >= 0 and query.status == "ok"
        ]
        entries = [(rank, *each) for rank, each in enumerate(listed, 1)] or [(0, None, None)]
        wanted += [(query.turn_id, *each, query.status) for each in entries]
    rows = read_rows(stored(RETRIEVALS, retrieve(stored(QUERIES, queries_frame(queries)), 4, fill, ease)))
    assert rows.schema == RETRIEVALS.schema and [tuple(row.values()) for row in rows.to_pylist()] == wanted
