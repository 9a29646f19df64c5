import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

import crag_assets
from crag_assets.errors import CragError
from crag_assets.pipeline.keys import paths_of
from crag_assets.pipeline.stage import Plan, Stage, map_leaves
from crag_assets.plans.sources import plan_he_turns, plan_source
from crag_assets.sources.config import DataConfig

BOOKS = Path(crag_assets.__file__).with_name("bundled") / "books"
RECORD = {
    "turn_id": "t1_a",
    "old": {"is_user": 0, "dialog_id": "t3_post_1/2", "resp": "Try Up"},
    "context_raw": [["USER", "Heat, not It"]],
    "clean_context_imdb_ids": [["tt1", "tt4"]],
    "clean_context_titles": [["Heat", "It"]],
    "clean_context_attitudes": [['2"', "-1"]],
    "clean_resp_imdb_ids": ["tt2"],
    "clean_resp_titles": ["Up"],
    "clean_resp_attitude": ["0"],
}


def planned(tmp_path, data=None, **settings):
    plan = Plan("x", data, tmp_path / "home")
    return plan, plan_source(plan, DataConfig(**settings))


def computed(stage):
    result = stage.compute(
        **map_leaves(stage.args, lambda leaf: computed(leaf) if isinstance(leaf, Stage) else leaf)
    )
    return getattr(result, "rows", result)


def test_planning_downloads_nothing_and_lists_what_is_missing(tmp_path):
    plan, source = planned(tmp_path, kind="redial", interactions=tmp_path / "movielens/ml-1m.zip")
    plan_he_turns(plan, "redial")
    assert list(plan.stages) == [
        "items/x",
        "turns/x",
        "mentions/x",
        "liked_labels/x",
        "interactions/x/outside",
        "he_turns/x",
    ]
    assert source.outside.args["path"] == tmp_path / "home/downloads/movielens/ml-1m.zip"
    assert len(plan.fetches) == 7 and not list(tmp_path.iterdir())


def test_inspired_trains_on_dev_only_when_told_to(tmp_path, data):
    plan, source = planned(tmp_path, data, kind="inspired")
    assert source.turns.args["train"].name == "train.tsv"
    plan, source = planned(tmp_path, data, kind="inspired", inspired_training="dev")
    assert source.turns.args["train"] is None and not plan.fetches and "dev.tsv stands in" in plan.notices[0]


def test_each_dump_has_a_stage_of_its_own_unless_it_is_still_arriving(tmp_path):
    for name in ("RC_2020-01.zst", "RC-2020-01.zst", "RC_2020-02.zst", "RC_2020-02.zst.part"):
        (tmp_path / name).touch()
    plan, source = planned(tmp_path, kind="reddit", dumps=tmp_path)
    assert [dump.args["path"].name for dump in source.turns.inputs[0].inputs] == [
        "RC-2020-01.zst",
        "RC_2020-01.zst",
    ]
    assert "RC_2020-02.zst" in plan.notices[0]
    assert source.items.args["ratings"] == tmp_path / "home/downloads/imdb/title.ratings.tsv.gz"


def test_the_books_example_needs_no_column_names(tmp_path):
    files = {"catalog": BOOKS / "books.csv", "interactions": BOOKS / "ratings.csv"}
    assert planned(tmp_path, **files)[1].turns is None
    _, source = planned(tmp_path, **files, dialogues=BOOKS / "dialogues.jsonl")
    assert list(computed(source.items).set_index("title").loc["Good Omens", "people"]) == [
        "Terry Pratchett",
        "Neil Gaiman",
    ]
    assert len(computed(source.outside)) == (pd.read_csv(BOOKS / "ratings.csv")["rating"] >= 4).sum()
    assert computed(source.turns).groupby("split")["dialogue_id"].nunique().tolist() == [2, 16, 2]


def test_a_plugins_source_is_an_argument_of_its_stage(tmp_path):
    (tmp_path / "mine.py").write_text("raise SystemExit")
    _, source = planned(
        tmp_path, catalog=tmp_path / "a.csv", dialogues=tmp_path, plugin=f"{tmp_path}/mine.py:read"
    )
    assert tmp_path / "mine.py" in paths_of(source.turns)


def test_settings_that_are_missing_or_would_be_ignored_are_named(tmp_path):
    for settings, message in [
        ({}, "--catalog"),
        ({"catalog": "a.csv"}, "data.interactions"),
        ({"kind": "reddit"}, "--dumps"),
    ]:
        with pytest.raises(CragError, match=message):
            planned(tmp_path, **settings)
    with pytest.raises(ValidationError, match=r"data.dumps is for kind reddit"):
        DataConfig(kind="redial", dumps="here")


def test_the_authors_release(tmp_path):
    model = "models/cf/large_pop_adj_07sym"
    seekers = {**RECORD, "turn_id": "t1_b", "old": {"is_user": 1}}
    contents = {
        "data/reddit/test_clean_with_titles.pkl": [RECORD, RECORD, seekers],
        "data/reddit/entity2id_with_titles.pkl": pd.DataFrame(
            {"title": ["Heat", "Up"], "imdb_id": ["tt1", "tt2"]}
        ),
        "data/reddit/entity2id_resp_with_titles.pkl": pd.DataFrame(
            {"title": list("abc"), "imdb_id": ["tt2", "tt3", "tt9"]}
        ),
        f"{model}/BBsim.pickle": np.arange(9.0).reshape(3, 3),
        f"{model}/imdb_ids.pickle": np.array(["tt3", "tt1", "tt2"], dtype=object),
        "data/reddit/entity2id.json": json.dumps({"Heat (1995)": "tt1"}),
        "data/imdb_data/imdb_titlenames_new.csv": "imdb_id,title_name\ntt1,Hot\ntt3,Us\ntt5,Us\ntt6,Obscure\n",
        "data/imdb_data/imdb_title_importance.csv": "imdb_id,importance_tier,importance_rank\n"
        "tt1,1,1\ntt3,2,5\ntt5,9,7\ntt6,30,9\n",
    }
    for name, content in contents.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else pickle.dumps(content))
    _, source = planned(tmp_path, kind="crag_release", release=tmp_path)
    assert computed(source.turns)[["turn_id", "dialogue_id", "is_seeker"]].values.tolist() == [
        ["t1_a:0", "post", True],
        ["t1_a", "post", False],
    ]
    assert computed(source.replies)["turn_id"].tolist() == ["t1_a"]
    assert computed(source.marks)[["item_id", "attitude"]].values.tolist() == [
        ["tt1", 2],
        ["tt4", -1],
        ["tt2", 0],
    ]
    items = computed(source.items).set_index("item_id")
    assert items["title"].to_dict() == {
        "tt1": "Heat",
        "tt2": "a",
        "tt3": "Us",
        "tt4": "It",
        "tt5": "Us",
        "tt9": "c",
    }
    assert items.loc["tt3", "popularity"] > items.loc["tt5", "popularity"]
    ease = source.fitted.get("ease").compute(**source.fitted.get("ease").args)
    assert (ease.source_ids, ease.weights.tolist()) == (["tt1", "tt2"], [[3, 5], [6, 8]])
    assert ease.catalog == computed(source.catalog)["item_id"].tolist() == ["tt3", "tt2"]
    (tmp_path / model / "BBsim.pickle").write_bytes(pickle.dumps(np.zeros((2, 2))))
    with pytest.raises(CragError, match=r"BBsim.pickle is not a square array .* 3 ids"):
        computed(source.fitted.get("ease"))


def test_real_test_turns_in_the_authors_format(tmp_path, data):
    plan, source = planned(tmp_path, data, kind="crag_release")
    marks, turns = computed(source.marks), computed(source.turns)
    assert (len(computed(source.replies)), turns["dialogue_id"].nunique(), marks["item_id"].nunique()) == (
        92,
        87,
        458,
    )
    assert len(computed(source.items)) == 143_650 + 458 - 416
    assert marks["attitude"].notna().all()
    assert marks[marks["item_id"] == "tt1213663"]["attitude"].tolist()[:1] == [
        0
    ]  # its record's lists are shifted
    assert source.fitted.get("ease") is None and "test turns only" in plan.notices[0]
