"""LensKit's side of `bench_ratings.py`, run by a Python that has it: python lenskit_job.py FOLDER L2_PENALTY"""

import sys
from pathlib import Path

import numpy as np
from lenskit.data import from_interactions_df
from lenskit.knn import EASEScorer
from pyarrow import compute, csv

folder = Path(sys.argv[1])
likes = csv.read_csv(
    folder / "ratings.csv",
    convert_options=csv.ConvertOptions(include_columns=["user_id", "item_id", "rating"]),
)
likes = likes.filter(compute.field("rating") >= 3.5).select(["user_id", "item_id"]).to_pandas()
data = from_interactions_df(likes)
del likes
scorer = EASEScorer(regularization=float(sys.argv[2]))
scorer.train(data)
np.save(folder / "lenskit_weights.npy", scorer.weights)
np.save(folder / "lenskit_ids.npy", scorer.items.ids())
