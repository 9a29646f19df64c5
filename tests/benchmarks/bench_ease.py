"""Fitting EASE on long-tailed likes, for a catalogue of 4,752 of the items.

LensKit needs PyTorch and an older pandas, so it lives in a folder of its own, which only its process sees:

    pip install --target FOLDER torch==2.13.0 lenskit
    CRAG_LENSKIT=FOLDER python -m tests.benchmarks ease

That process imports this module first, hence the imports inside functions.
"""

import os
import sys

from tests.benchmarks.harness import Benchmark, Contender

CATALOG = 4_752
USERS = 150_000
L2_PENALTY = 100.0
COMPARED = 300
"""The liked items whose rows of weights are compared."""


def prepare(items, folder):
    """Short dialogues over Zipf's law. The catalogue leans to popular items, but leaves some out."""
    import numpy as np
    import pandas as pd

    random = np.random.default_rng(0)
    chance = 1 / (np.arange(items) + 10)
    users = np.repeat(np.arange(USERS), 1 + random.geometric(0.25, USERS))
    liked = random.choice(items, len(users), p=chance / chance.sum())
    liked[random.choice(len(liked), items, replace=False)] = np.arange(items)
    pd.DataFrame({"user_id": users, "item_id": liked}).drop_duplicates().to_parquet(folder / "likes.parquet")
    np.save(folder / "catalog.npy", np.argsort(-chance * random.lognormal(0, 0.5, items))[:CATALOG])
    np.save(folder / "compared.npy", random.choice(items, COMPARED, replace=False))


def _read(folder):
    import numpy as np
    import pandas as pd

    arrays = (np.load(folder / f"{name}.npy") for name in ("catalog", "compared"))
    return pd.read_parquet(folder / "likes.parquet"), *arrays


def ours(folder):
    import pandas as pd

    import crag_assets.retrievers.ease_solver  # noqa: F401
    from crag_assets.dialogue.query import Query
    from crag_assets.retrievers.config import EaseConfig
    from crag_assets.retrievers.ease import fit_ease

    likes, catalog, compared = _read(folder)
    likes, catalog = likes.astype(str), pd.DataFrame({"item_id": catalog}).astype(str)
    queries = [Query("", (), liked=[str(item)]) for item in compared]
    return lambda: fit_ease(likes, catalog, EaseConfig(l2_penalty=L2_PENALTY)).score(queries)


def lenskit(folder):
    sys.path.insert(0, os.environ["CRAG_LENSKIT"])
    import numpy as np
    from lenskit.data import from_interactions_df
    from lenskit.knn import EASEScorer

    likes, catalog, compared = _read(folder)
    data = from_interactions_df(likes)

    def work():
        scorer = EASEScorer(regularization=L2_PENALTY)
        scorer.train(data)
        return scorer.weights[np.ix_(scorer.items.numbers(compared), scorer.items.numbers(catalog))]

    return work


def float64_inverse(folder):
    import numpy as np
    from scipy import sparse

    likes, catalog, compared = _read(folder)

    def work():
        matrix = sparse.csr_array((np.ones(len(likes)), (likes["user_id"], likes["item_id"])))
        gram = (matrix.T @ matrix).toarray()
        gram[np.diag_indices_from(gram)] += L2_PENALTY
        precision = np.linalg.inv(gram)
        weights = -precision[np.ix_(compared, catalog)] / precision.diagonal()[catalog]
        return np.where(compared[:, None] == catalog, 0, weights)

    return work


def same_top_20(ours, theirs):
    """Our top 20 must score, by their weights, what their own top 20 do."""
    import numpy as np

    picked = np.take_along_axis(theirs, np.argsort(-ours)[:, :20], axis=1)
    np.testing.assert_allclose(picked, -np.sort(-theirs)[:, :20], rtol=1e-4, atol=1e-7)
    return f"same top 20, ties aside; weights within {np.abs(ours - theirs).max():.0e}"


HAS_LENSKIT = "CRAG_LENSKIT" in os.environ
BENCHMARKS = [
    Benchmark(
        "EASE",
        "items",
        (5_000, 20_000),
        prepare,
        Contender("crag-assets", ours),
        (
            *([Contender("LensKit", lenskit, target=2)] if HAS_LENSKIT else []),
            Contender("baseline: float64 inv", float64_inverse, target=10),
        ),
        same_top_20,
        "The targets, and half of LensKit's memory, are for 20,000."
        + ("" if HAS_LENSKIT else " LensKit is left out: see bench_ease.py."),
    )
]
