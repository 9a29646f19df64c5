"""No fitted model sees a test dialogue, and a run in which one does fails."""

import pandas as pd
import pytest

from crag_assets.errors import CragError
from crag_assets.experiment.loading import load_experiment
from crag_assets.pipeline.runner import Runner
from crag_assets.pipeline.stage import with_inputs
from crag_assets.plans import shared
from crag_assets.plans.planning import make_plan
from crag_assets.retrievers import ranker as learned
from crag_assets.retrievers.interactions import build_interactions
from crag_assets.store.home import Home
from tests.support.scripted import compute, run

PLUGIN = """
import numpy as np
class Flat:
    def __init__(self, items, catalog, interactions):
        self.catalog = list(catalog["item_id"])
    def score(self, queries):
        return np.ones((len(queries), len(self.catalog)), np.float32)
"""


@pytest.mark.parametrize(("split", "allowed"), [("test", {"train", "validation"}), ("validation", {"train"})])
def test_the_ranker_learns_from_the_earlier_splits_alone(tmp_path, split, allowed):
    home = Home.resolve(tmp_path)
    experiment = load_experiment("sample", home, {"model": "none", "systems": "ranker", "split": split}, None)
    stages = make_plan(experiment, home).stages
    with Runner(home, experiment) as runner:
        runner.compute(with_inputs(stages["ranker_features/sample"]))
        turns, ranker = (runner.load(stages[f"{table}/sample"]) for table in ("turns", "ranker_features"))
    assert set(turns.loc[turns["dialogue_id"].isin(ranker.dialogue_ids), "split"]) == allowed


def test_a_ranker_trained_on_every_split_fails_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr(learned, "of_splits", lambda turns, splits: turns)
    with pytest.raises(CragError, match="the retriever was trained on dialogue"):
        compute(tmp_path, systems="ranker")


@pytest.mark.parametrize("system", ["ease", "popularity", "flat"])
def test_a_test_dialogue_in_the_matrix_fails_the_run(tmp_path, monkeypatch, system):
    def leaking(turns: pd.DataFrame, **others):
        return build_interactions(turns.assign(split="train"), **others)

    monkeypatch.setattr("crag_assets.plans.shared.build_interactions", leaking)
    (tmp_path / "flat.py").write_text(PLUGIN)
    with pytest.raises(CragError, match="both held out and in the training matrix"):
        compute(tmp_path / "home", systems=system, retrievers__flat=f"{tmp_path}/flat.py:Flat")


def test_ease_tuned_on_test_turns_fails_the_run(tmp_path, monkeypatch):
    make = shared.make_targets

    def make_targets(split, **others):
        return make(split="test", **others)

    monkeypatch.setattr(shared, "make_targets", make_targets)
    with pytest.raises(CragError, match="EASE was tuned on the test dialogue"):
        run(tmp_path, systems="ease")
