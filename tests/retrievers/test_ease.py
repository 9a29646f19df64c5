import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import linalg, sparse

from crag_assets.dialogue.query import Query, queries_frame
from crag_assets.errors import CragError
from crag_assets.retrievers import ease_solver, matrix, symmetric
from crag_assets.retrievers.config import EaseConfig
from crag_assets.retrievers.ease import EASE_WEIGHTS, Ease, fit_ease
from crag_assets.store.tables.recommending import CATALOG, TARGETS
from crag_assets.store.tables.sources import INTERACTIONS


def interactions_of(likes):
    cells = zip(*likes.nonzero(), strict=True)
    return INTERACTIONS.frame({"user_id": f"u{user}", "item_id": f"i{item}"} for user, item in cells)


def catalog_of(items):
    return CATALOG.frame({"item_id": f"i{item}"} for item in items)


def random_likes(users, items, density=0.2):
    return (np.random.default_rng(0).random((users, items)) < density).astype(float)


def asking(*liked):
    return Query("t", (), named=liked, liked=liked)


@pytest.mark.parametrize(
    ("users", "items", "catalog", "sparse_cost"),
    [
        pytest.param(60, 12, range(12), 0, id="no tail"),
        pytest.param(60, 30, range(29, 0, -3), 10**9, id="dense tail"),
        pytest.param(60, 30, range(29, 0, -3), 0, id="sparse tail"),
        pytest.param(9, 30, range(5, 30), 0, id="few users"),
    ],
)
@pytest.mark.parametrize("l2_penalty", [0.5, 200])
def test_weights_match_one_ridge_regression_per_column(
    monkeypatch, users, items, catalog, sparse_cost, l2_penalty
):
    monkeypatch.setattr(ease_solver, "SPARSE_COST", sparse_cost)
    monkeypatch.setattr(matrix, "BAND", 4)
    monkeypatch.setattr(symmetric, "INVERTED_EXACTLY", 9)
    monkeypatch.setattr(ease_solver, "SOLVED_TOGETHER", 3)
    likes = random_likes(users, items)
    ease = fit_ease(interactions_of(likes), catalog_of(catalog), EaseConfig(l2_penalty=l2_penalty))
    weights = ease.score([asking(f"i{item}") for item in range(items)])
    for column, item in enumerate(catalog):
        others = np.delete(likes, item, axis=1)
        ridge = np.linalg.solve(others.T @ others + l2_penalty * np.eye(items - 1), others.T @ likes[:, item])
        np.testing.assert_allclose(weights[:, column], np.insert(ridge, item, 0.0), atol=2e-5)


def test_scores_sum_each_known_liked_item_once():
    ease = Ease(["a", "b"], ["x", "y", "z"], np.array([[1, 2, -1], [4, 0, 0]]))
    scores = ease.score([asking("a", "b", "a", "unknown"), asking()])
    assert scores.tolist() == [[5, 2, -1], [0, 0, 0]]
    assert ease.because(["a", "b", "unknown"], ["x", "y", "z", "other"]) == ["b", "a", None, None]


@pytest.mark.parametrize("likes", [np.eye(2), np.ones((1, 2))])
def test_next_to_no_data_still_fits_and_saves(likes, tmp_path):
    ease = fit_ease(interactions_of(likes), catalog_of([7, 8]), EaseConfig())
    assert ease.score([asking("i0")]).tolist() == [[0, 0]]
    assert sum(map(len, ease.save(tmp_path).rows)) == 0
    assert Ease.load(tmp_path).score([asking("i0")]).tolist() == [[0, 0]]


def test_reweighting_scales_columns():
    likes = np.array([[1, 1, 0], [1, 1, 1], [1, 0, 0], [1, 0, 1]])

    def weights(**settings):
        config = EaseConfig(l2_penalty=1, **settings)
        return fit_ease(interactions_of(likes), catalog_of(range(3)), config).weights

    np.testing.assert_allclose(weights(popularity_exponent=1), weights() / [4, 2, 2], rtol=1e-6)
    recent = weights(recency_exponent=1, recent_share=0.25)
    np.testing.assert_allclose(recent, weights() * [2 / 5, 1 / 3, 2 / 3], rtol=1e-6)


def clustered_likes():
    random = np.random.default_rng(1)
    same = np.arange(300)[:, None] % 6 == np.arange(150) % 6
    return (random.random(same.shape) < np.where(same, 0.25, 0.02)).astype(float)


def test_the_penalty_is_a_peak_of_validation_recall():
    likes = clustered_likes()
    interactions, catalog = interactions_of(likes[:200]), catalog_of(range(150))
    rows = [[f"i{item}" for item in row.nonzero()[0]] for row in likes[200:]]
    queries = [Query(str(n), (), named=row[1:], liked=row[1:]) for n, row in enumerate(rows)]
    targets = TARGETS.frame({"turn_id": str(n), "item_id": row[0]} for n, row in enumerate(rows))

    def recall(l2_penalty):
        ease = fit_ease(interactions, catalog, EaseConfig(l2_penalty=l2_penalty))
        scores = [pd.Series(row, ease.catalog) for row in ease.score(queries)]
        return np.mean([row[0] in s.drop(row[1:]).nlargest(20) for s, row in zip(scores, rows, strict=True)])

    notes = fit_ease(interactions, catalog, EaseConfig(), queries_frame(queries), targets).notes
    assert notes["validation_recall_at_20"] == pytest.approx(recall(notes["l2_penalty"]))
    assert notes["validation_recall_at_20"] >= max(recall(30), recall(100), recall(300)) - 1e-9


def test_without_dialogues_the_penalty_comes_from_held_out_users_and_all_are_then_fitted(monkeypatch):
    monkeypatch.setattr("crag_assets.retrievers.ease_penalty.MAX_ITEMS_SEARCHED", 100)
    interactions, catalog = interactions_of(clustered_likes()), catalog_of(range(150))
    ease = fit_ease(interactions, catalog, EaseConfig())
    assert ease.notes["validation_queries"] == 60 and ease.notes["items"] == 150
    fixed = fit_ease(interactions, catalog, EaseConfig(l2_penalty=ease.notes["l2_penalty"]))
    np.testing.assert_array_equal(ease.weights, fixed.weights)


def test_a_problem_too_large_is_refused_and_the_named_setting_cures_it(monkeypatch):
    monkeypatch.setattr(ease_solver.psutil, "virtual_memory", lambda: SimpleNamespace(available=400_000))
    interactions, catalog = interactions_of(random_likes(600, 400, 0.01)), catalog_of(range(400))
    with pytest.raises(CragError, match="max_items"):
        fit_ease(interactions, catalog, EaseConfig(l2_penalty=1))
    assert len(fit_ease(interactions, catalog, EaseConfig(l2_penalty=1, max_items=50)).source_ids) == 50


def test_saved_weights_load_without_pandas_and_the_table_holds_the_strongest(tmp_path):
    ease = fit_ease(interactions_of(clustered_likes()), catalog_of(range(150)), EaseConfig(l2_penalty=5000))
    table = EASE_WEIGHTS.frame(pa.concat_tables(ease.save(tmp_path).rows))
    row = pd.Series(ease.score([asking("i3")])[0], ease.catalog)
    assert table[table.source_id == "i3"].weight.tolist() == row[row > 0].nlargest(100).tolist()
    np.testing.assert_array_equal(Ease.load(tmp_path).weights, ease.weights)
    script = (
        "import sys, pathlib; from crag_assets.retrievers.ease import Ease;"
        "Ease.load(pathlib.Path(sys.argv[1])).score([]); assert 'pandas' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)


def test_no_likes_is_an_error_and_not_a_list_by_chance():
    with pytest.raises(CragError, match="no likes to learn from"):
        fit_ease(INTERACTIONS.frame(), CATALOG.frame([{"item_id": "a"}]), EaseConfig())


def test_large_weights_are_as_accurate_as_lapacks_and_the_same_on_any_number_of_cores(monkeypatch):
    random = np.random.default_rng(0)
    likes = (random.random((3_000, 1_100)) < 20 / (np.arange(1_100) + 30)).astype(np.float32)
    gram = likes.T @ likes + np.eye(1_100, dtype=np.float32)

    def weights_from(precision):
        return np.eye(1_100) - precision / precision.diagonal()

    def ours(cores):
        monkeypatch.setattr("crag_assets.cores.usable_cores", lambda: cores)
        return np.asarray(ease_solver.EaseSolver(sparse.csr_array(likes), 1_100).weights(1.0))

    exact, lapacks = weights_from(linalg.inv(gram.astype(float))), weights_from(linalg.inv(gram))
    weights = ours(1)
    assert np.abs(weights - exact).max() < 3 * np.abs(lapacks - exact).max()
    np.testing.assert_array_equal(weights, ours(3))
