import json

import pandas as pd
import pytest

from crag_assets.errors import CragError
from crag_assets.experiment.experiment import Experiment
from crag_assets.linking.config import LinkerConfig
from crag_assets.linking.evaluation import score_linking
from crag_assets.linking.labelled import ATTITUDES_FILE, FILES, read_labelled
from crag_assets.linking.linker import LINKERS, fit_linker
from crag_assets.linking.mentions import Mention
from crag_assets.pipeline.stage import Plan
from crag_assets.plans.linking import plan_linking
from tests.support.catalog import read_items


@pytest.fixture
def files(tmp_path):
    """Eight threads alike. Three films are found; two are labelled; one of each is a Thing, of different years."""
    record = {
        "utterance": "The Thing, Alien, Inception, the one with Neo, and Fargo",
        "candidates": [{"extracted": title} for title in ("The Thing", "The Matrix", "Fargo")],
        "linked_titles": ["The Thing", "The Matrix", "Fargo"],
        "linked_imdb_ids": ["tt0905372", "tt0133093", "tt2802850"],
    }
    turns = [{"turn_id": f"t1_{n}", "conv_id": f"t3_{n // 2}_{n}/16"} for n in range(16)]
    (tmp_path / "reddit_v2").mkdir()
    paths = [tmp_path / "reddit_v2" / name for name in FILES]
    for path, rows in zip(paths, [turns, [{**record, **turn} for turn in turns]], strict=True):
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return paths


def test_measures_match_a_case_worked_by_hand(files, linker):
    assert score_linking(files, linker, "test").groupby("metric")["value"].mean().to_dict() == pytest.approx(
        {
            "mention_precision": 1 / 3,
            "mention_recall": 1 / 2,
            "mention_f1": 2 * (1 / 3) * (1 / 2) / (1 / 3 + 1 / 2),
            "link_accuracy": 1,
            "mention_precision_by_id": 0,
            "mention_recall_by_id": 0,
            "mention_f1_by_id": 0,
            "link_accuracy_by_id": 1 / 2,
        }
    )


def test_each_thread_falls_in_one_half_and_counts_once(files):
    threads = [one.thread_id for half in ("validation", "test") for one in read_labelled(files, half)]
    assert sorted(threads) == [f"t3_{n}" for n in range(8)]


def test_a_broken_file_or_an_unrelated_catalogue_is_named(files, linker):
    books = fit_linker(pd.DataFrame({"item_id": ["a"], "title": ["Alien"]}), LinkerConfig())
    with pytest.raises(CragError, match="IMDb ids"):
        score_linking(files, books, "test")
    files[1].write_text('{"turn_id": ')
    with pytest.raises(CragError, match=FILES[1]):
        score_linking(files, linker, "test")


def test_the_plan_measures_both_halves(files, linker, tmp_path):
    plan = Plan("linking", files[0].parents[1], tmp_path)
    fitted = plan.add(LINKERS, "", list, {})
    plan_linking(plan, fitted, Experiment())
    stages = plan.stages_of("metrics")
    assert [stage.labels["split"] for stage in stages] == ["validation", "test"]
    assert len(stages[1].compute(**{**stages[1].args, "linker": linker}).rows) == 8
    with pytest.raises(CragError, match="CRAG_DATA"):
        plan_linking(Plan("linking", None, tmp_path), fitted, Experiment())


def test_accuracy_on_the_validation_half_holds(data):
    linker = fit_linker(read_items(data / "catalog/films.parquet"), LinkerConfig())
    scores = score_linking([data / "reddit_v2" / name for name in FILES], linker, "validation")
    means = scores.groupby("metric")["value"].mean()
    assert means["mention_f1"] > 0.9
    assert means["link_accuracy"] > 0.96


def test_a_models_mentions_and_attitudes_are_scored_like_the_rules(files, linker):
    text = read_labelled(files, "test")[0].text
    attitudes = files[0].with_name(ATTITUDES_FILE)
    attitudes.write_text(
        json.dumps({"utterance": text, "parsed": [["The Thing", '2"'], ["The Matrix", "-1"]]})
    )
    found = zip(linker.link(["The Thing", "The Matrix"]), (2, -2), strict=True)
    row = [Mention("", item_id, attitude, "model", "text") for item_id, attitude in found]
    rows = [row] * len(read_labelled(files, "test"))
    for mentions, expected in (None, [0.4, 0, 1]), (rows, [1, 0.5, 1]):
        means = score_linking([*files, attitudes], linker, "test", mentions).groupby("metric")["value"].mean()
        assert means[["mention_f1", "attitude_accuracy", "dislike_accuracy"]].tolist() == pytest.approx(
            expected
        )
