from pathlib import Path

import pytest

from crag_assets.errors import CragError
from crag_assets.experiment.loading import (
    current_experiment,
    last_saved,
    load_experiment,
    parse_assignment,
)
from crag_assets.experiment.saved import save_experiment
from crag_assets.store.home import Home


@pytest.fixture
def load(tmp_path):
    def load(text, *assignments):
        path = tmp_path / "study" / "My Study.toml"
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return load_experiment(path, Home.resolve(tmp_path), dict(map(parse_assignment, assignments)))

    return load


@pytest.mark.parametrize(
    ("text", "assignment", "message"),
    [
        (
            "[ease]\nl2_penality = 3",
            "k=5",
            r"My Study.toml: setting 'ease.l2_penality' is unknown. Did you mean 'ease.l2_penalty'",
        ),
        ("", "promts.rerank=x", "Setting 'promts.rerank' is unknown. Did you mean 'prompts.rerank'"),
        ("", "l2_penalty=3", "Did you mean"),
        ("", "k=many", "Setting 'k.0'"),
        ("", "systems=crga", "'crga' is not one of"),
        ("", "name=../up", "Setting 'name'"),
        ("", "k", "key=value"),
        ("k = 5", "k.x=1", "'k' has no parts"),
        ("k = [5", "k=5", "My Study.toml is not valid TOML"),
        ("k = " + "[" * 5000, "k=5", "My Study.toml is not valid TOML"),
        ("", "model.base_url=http://127.0.0.1:1/v1", "needs the name of a model"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_named(load, text, assignment, message):
    with pytest.raises(CragError, match=message):
        load(text, assignment)


def test_values_as_people_type_them(load):
    experiment = load(
        "\ufeffmodel = 'a'\r\nk = 10", "endings=[rag, rec]", "limits.usd=none", "l2_penalties=1,2"
    )
    assert (experiment.name, experiment.model.name, experiment.k) == ("my_study", "a", (10,))
    assert (experiment.endings, experiment.limits.usd, experiment.l2_penalties) == (
        ("rag", "rec"),
        None,
        (1, 2),
    )


def test_paths_are_relative_to_where_they_were_written(load, tmp_path):
    experiment = load("model = 'm.gguf'\n[data]\ncatalog = 'films.csv'", "data.dialogues=talk.csv")
    assert experiment.data.catalog == tmp_path / "study/films.csv"
    assert experiment.model.name == str(tmp_path / "study/m.gguf")
    assert experiment.data.dialogues == Path.cwd() / "talk.csv"


def test_other_text_is_never_taken_for_a_path(load):
    assert load("note = 'Made with m.gguf'").note == "Made with m.gguf"


def test_another_model_keeps_the_endpoint_but_not_the_prices(load):
    text = "[model]\nname = 'a'\nbase_url = 'http://127.0.0.1:1/v1'\ninput_price = 1\noutput_price = 2"
    model = load(text, "model=b").model
    assert (model.name, model.base_url, model.input_price) == ("b", "http://127.0.0.1:1/v1", None)
    assert load(text, "model=local").model.is_embedded


def test_a_saved_experiment_comes_back_equal(load, tmp_path):
    experiment = load(
        "models = ['a', 'local']\n[stage_models]\njudge = 'b'\n[data]\ncatalog = 'films.csv'",
        "model.base_url=http://127.0.0.1:1/v1",
        "limits.usd=none",
        "data.threads.test_from=2022-12-01",
    )
    save_experiment(Home.resolve(tmp_path), experiment)
    for read in (current_experiment, last_saved):
        assert dict(read(Home.resolve(tmp_path), "my_study", {})) == dict(experiment)


@pytest.mark.parametrize("place", ["extractor", "stage_models.judge"])
def test_a_bare_name_keeps_its_endpoint_when_a_field_is_set(load, place):
    text = f"{place} = 'b'\n[model]\nname = 'a'\nbase_url = 'http://gpu/v1'\napi_key_env = 'GPU_KEY'"

    def second(*fields):
        experiment = load(text, *(f"{place}.{field}" for field in fields))
        model = experiment.stage_models.get("judge", experiment.extractor)
        return model.name, model.base_url, model.api_key_env, model.input_price

    assert second("input_price=1", "output_price=2") == ("b", "http://gpu/v1", "GPU_KEY", 1)
    assert second("name=c") == ("c", "http://gpu/v1", "GPU_KEY", None)
    assert second("name=local") == ("local", None, None, None)
    assert second("base_url=http://other/v1") == ("b", "http://other/v1", None, None)


def test_no_two_files_share_a_name(tmp_path):
    home = Home.resolve(tmp_path)
    files = [
        "2023",
        "2024",
        "1_base",
        "2_base",
        "my study",
        "my-study",
        "old/my study",
        "映画",
        "本",
        "x" * 70,
    ]

    def run(source):
        experiment = load_experiment(source, home)
        save_experiment(home, experiment)
        return experiment.name

    paths = [tmp_path / f"{name}.toml" for name in (*files, "books")]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        path.touch()
    names = [*map(run, [*paths, "books"])]
    assert names[:2] == ["experiment_2023", "experiment_2024"] and len(set(names)) == len(names)
    assert [*map(run, [*paths, "books"])] == names
    assert run(paths[4].rename(tmp_path / "My Study.toml")) == "my_study"


@pytest.mark.parametrize("own", [{"outside": {"newer": {"path": "a.csv"}}}, {"retrievers": {"newer": "a:b"}}])
def test_a_users_system_keeps_its_name_over_a_newer_built_in_one(monkeypatch, own):
    from crag_assets.crag import systems
    from crag_assets.experiment.experiment import Experiment

    monkeypatch.setitem(systems.SYSTEMS, "newer", systems.CRAG)
    listed = Experiment(systems=["newer"], **own).listed_systems
    assert listed == ({} if "outside" in own else {"newer": systems.System(retriever="newer")})
    with pytest.raises(ValueError, match="'ease' is taken"):
        Experiment(**{kind: {"ease": named["newer"]} for kind, named in own.items()})
