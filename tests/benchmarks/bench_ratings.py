"""From a CSV of ratings of 15,000 items to a stored model: `crag run` beside a LensKit script, as whole commands.

LensKit needs PyTorch and an older pandas, so it lives in an environment of its own:

    uv venv FOLDER && uv pip install --python FOLDER torch lenskit
    CRAG_LENSKIT=FOLDER/bin/python python -m tests.benchmarks ratings

It gets every core and SciPy's solver, which works in place. LK_EASE_SOLVER=torch times its default instead.
Both get one penalty, since LensKit has no search for it.
"""

import json
import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from tests.benchmarks.harness import Benchmark, Contender

ITEMS, USERS, TASTES = 15_000, 50_000, 20
L2_PENALTY = 300
JOB = 'model = "none"\n[data]\ncatalog = "items.csv"\ninteractions = "ratings.csv"\n'
LENSKIT = os.environ.get("CRAG_LENSKIT")
# These choose an older kernel of BLAS, or fewer threads.
ENVIRONMENT = {
    name: value for name, value in os.environ.items() if not name.startswith(("OPENBLAS_", "OMP_"))
}


def prepare(ratings, folder):
    """Shaped like MovieLens: a few items have most ratings, a few users rate thousands, and users have tastes."""
    random = np.random.default_rng(0)
    activity = 20 + np.minimum(random.lognormal(3.9, 1.1, USERS), 4_000)
    users = np.repeat(np.arange(USERS), random.poisson(1.4 * ratings * activity / activity.sum()))
    chance = (np.arange(ITEMS) + 100.0) ** -1.4
    items = np.searchsorted(np.cumsum(chance / chance.sum()), random.random(len(users)))
    own_taste = random.random(len(users)) < 0.15
    items = np.where(own_taste, items - items % TASTES + users % TASTES, items)
    pairs = np.unique(users * ITEMS + random.permutation(ITEMS)[items])
    users, items = np.divmod(pairs[np.sort(random.choice(len(pairs), ratings, replace=False))], ITEMS)
    rows = {
        "user_id": users + 1,
        "item_id": items + 1,
        "rating": random.choice([1, 2, 3, 4, 5], ratings, p=[0.05, 0.1, 0.25, 0.35, 0.25]),
        "timestamp": random.integers(1_000_000_000, 1_700_000_000, ratings),
    }
    plainly = csv.WriteOptions(quoting_style="none", quoting_header="none")
    csv.write_csv(pa.table(rows), folder / "ratings.csv", plainly)
    ids = np.arange(ITEMS) + 1
    csv.write_csv(
        pa.table({"item_id": ids, "title": [f"Film {n}" for n in ids]}), folder / "items.csv", plainly
    )
    (folder / "job.toml").write_text(JOB)


def crag(system, folder, l2_penalty=L2_PENALTY):
    shutil.rmtree(folder / "home", ignore_errors=True)
    command = [
        Path(sys.executable).with_name("crag"),
        "--home",
        "home",
        "run",
        "job.toml",
        f"--set=systems={system}",
    ]

    def work():
        subprocess.run(
            [*command, f"--set=ease.l2_penalty={l2_penalty}"],
            cwd=folder,
            env=ENVIRONMENT,
            check=True,
            capture_output=True,
        )
        return folder

    return work


def lenskit(folder):
    threads = dict.fromkeys(("LK_NUM_THREADS", "LK_NUM_BACKEND_THREADS"), str(os.cpu_count()))
    command = [LENSKIT, Path(__file__).with_name("lenskit_job.py"), folder, str(L2_PENALTY)]
    settings = {"LK_EASE_SOLVER": "scipy", **threads, **ENVIRONMENT}
    return lambda: subprocess.run(command, env=settings, check=True, capture_output=True).returncode


def same_weights(folder, _):
    """Of every 50th item."""
    (stored,) = folder.glob("home/store/ease_weights/*/ease.json")
    ours, ids = np.load(stored.with_name("weights.npy"), mmap_mode="r"), json.loads(stored.read_text())
    place_of = {str(item): place for place, item in enumerate(np.load(folder / "lenskit_ids.npy"))}
    rows, columns = ([place_of[item] for item in ids[name]] for name in ("source_ids", "catalog"))
    gap = np.abs(
        ours[::50] - np.load(folder / "lenskit_weights.npy", mmap_mode="r")[rows[::50]][:, columns]
    ).max()
    assert gap < 1e-5, gap
    return f"weights within {gap:.0e}"


BENCHMARKS = [
    Benchmark(
        "Ratings to EASE",
        "ratings",
        (5_700_000,),
        prepare,
        Contender("crag run", partial(crag, "ease")),
        (Contender("LensKit", lenskit, target=2),) if LENSKIT else (),
        same_weights,
        "The target for memory is half of LensKit's."
        if LENSKIT
        else "LensKit is left out: see bench_ratings.py.",
    ),
    Benchmark(
        "Ratings to EASE, with the search for a penalty",
        "ratings",
        (5_700_000,),
        prepare,
        Contender("crag run", partial(crag, "ease", l2_penalty="none")),
    ),
    Benchmark(
        "Ratings to popularity",
        "ratings",
        (5_700_000,),
        prepare,
        Contender("crag run", partial(crag, "popularity")),
    ),
]
