import itertools
import random
import statistics

import pytest

from crag_assets.errors import CragError
from crag_assets.experiment.loading import BUNDLED, current_experiment, load_experiment
from crag_assets.experiment.saved import save_experiment
from crag_assets.plans.planning import make_plan
from crag_assets.store.home import Home
from tests.support.llm_server import LlmServer
from tests.support.scripted import Scripted, compute, query, sample_titles

RECALL = "slice = 'all' AND metric = 'recall' AND cutoff = 10"
SAMPLE = (BUNDLED / "sample.toml").read_text().partition("[data]")[2].replace('"sample/', '"$BUNDLED/sample/')
STRICT = "Be strict, and keep only a sure fit: 1 if it does, else 0."


def loaded(folder, text, **changes):
    (folder / "mine.toml").write_text(f"{text}\n[data]{SAMPLE}")
    changes = {key.replace("__", "."): value for key, value in changes.items()}
    return load_experiment(folder / "mine.toml", Home.resolve(folder / "home"), changes)


def planned(folder, sweep, systems="crag", **changes):
    changes = {"systems": systems, "model": "m", **changes}
    return make_plan(loaded(folder, f"[sweep]\n{sweep}", **changes), Home.resolve(folder / "home"))


def names(plan, step):
    return [stage.variant_id.partition("/")[2] for stage in plan.stages_of(step)]


@pytest.mark.parametrize("key", ['"prompts.reflect"', "prompts.reflect"])
def test_a_prompt_is_named_by_its_words_and_only_what_follows_it_is_doubled(tmp_path, key):
    plan = planned(tmp_path, f'{key} = ["default", "{STRICT}"]', "zero_shot,crag")
    assert names(plan, "retrievals") == ["k20"]
    assert names(plan, "reflections") == ["k20/reflect_default", "k20/reflect_be_strict_and"]
    assert names(plan, "metrics") == [
        "zero_shot",
        "crag_k20_rag/reflect_default",
        "crag_k20_rag/reflect_be_strict_and",
    ]


@pytest.mark.parametrize(
    ("sweep", "expected"),
    [
        ('prompts.rerank = { old = "default", terse = "Rate." }', ["rerank old", "rerank terse"]),
        (
            'prompts.rerank = ["Rate each one of them kindly.", "Rate each one of them harshly."]',
            ["rerank kindly", "rerank harshly"],
        ),
        ('prompts.rerank = ["Rate.", "Rate!"]', ["rerank 1", "rerank 2"]),
        ("model.temperature = [0, 0.7, 0.7]", ["temperature 0", "temperature 0.7"]),
        ("positive = [-1, 1]", ["positive -1", "positive 1"]),
        ("titles = [5, 10]", ["titles 5", "titles 10"]),
        ('mode = "faithful, thrifty"', ["mode faithful", "mode thrifty"]),
        ('stage_models.rerank = ["a", "b"]', ["rerank a", "rerank b"]),
    ],
)
def test_variants_have_short_names(tmp_path, sweep, expected):
    scored = planned(tmp_path, sweep).stages_of("metrics")
    assert [stage.labels["swept"] for stage in scored] == expected
    assert len({stage.variant_id for stage in scored}) == 2


def test_the_list_settings_are_sweeps(tmp_path):
    lists = {
        "k": [0, 5],
        "endings": ["rag", "rec"],
        "models": ["a", "b"],
        "l2_penalties": [1, 2],
        "protocols": ["default", "crag"],
    }
    written = "\n".join(f"{key} = {values}" for key, values in lists.items())
    by_key = written.replace("models", "model").replace("l2_penalties", "ease.l2_penalty")
    home, systems = Home.resolve(tmp_path / "home"), "systems = ['ease', 'crag']\n"
    plans = [make_plan(loaded(tmp_path, systems + text), home) for text in (written, f"[sweep]\n{by_key}")]
    assert plans[0].stages.keys() == plans[1].stages.keys()
    assert "metrics/mine/crag/b/crag_k5_rec_l2_2" in plans[1].stages


def test_swept_models_keep_the_endpoint_and_the_temperature(tmp_path):
    text = "[model]\nbase_url = 'http://127.0.0.1:1/v1'\ntemperature = 0.5\n[sweep]\nmodel = ['a', 'b']"
    plan = make_plan(loaded(tmp_path, text, systems="zero_shot"), Home.resolve(tmp_path / "home"))
    asked = [stage.models[0] for stage in plan.stages_of("recommendations")]
    assert [(each.name, each.base_url, each.temperature) for each in asked] == [
        (name, "http://127.0.0.1:1/v1", 0.5) for name in "ab"
    ]


@pytest.mark.parametrize(
    ("sweep", "systems", "message"),
    [
        ("prompts.reflect = ['a', 'b']", "ease,zero_shot", "No listed system reads 'prompts.reflect'"),
        ("ranker.seed = [1, 2]", "ease,crag", "No listed system reads 'ranker.seed'"),
        ("model.concurrency = [1, 2]", "crag", "No listed system reads 'model.concurrency'"),
        ("extraction.pack_size = [2, 5]", "crag", "No listed system reads 'extraction.pack_size'"),
        ("k = [1, 2]", "ease", "No listed system reads 'k'"),
        ("memory.answer.k = [1, 2]", "crag", "No listed system reads 'memory.answer.k'"),
        ("prompts.reflct = ['a', 'b']", "crag", "Did you mean 'prompts.reflect'"),
        ("titles = [5, 500]", "crag", r"mine.toml, in \[sweep\]: setting 'titles'.* 100"),
        ("titles = []", "crag", "has no values"),
        ("prompts.reflect = 'Keep it, or drop it'", "crag", "must be a list"),
        ("limits.usd = [1, 2]", "crag", "cannot be swept"),
        (f"titles = {[*range(1, 100)]}\nseed = {[*range(99)]}", "crag", "9,801 combinations"),
    ],
)
@pytest.mark.parametrize("model", ["m", "none"])
def test_a_sweep_that_could_tell_nothing_is_refused(tmp_path, sweep, systems, message, model):
    with pytest.raises(CragError, match=message):
        planned(tmp_path, sweep, systems, model=model)


@pytest.mark.parametrize(
    "changes", [{"titles": [10, 20]}, {"mode": "faithful,thrifty"}, {"ranker__seed": "1,2"}]
)
def test_a_list_for_a_single_value_points_to_the_sweep(tmp_path, changes):
    with pytest.raises(CragError, match=r"list them under \[sweep\]"):
        loaded(tmp_path, "", **changes)


def test_a_prompt_that_the_mode_does_not_use_is_not_passed_over_in_silence(tmp_path):
    with pytest.raises(CragError, match=r"No listed system reads 'extraction\.extract_prompt'"):
        planned(tmp_path, "extraction.extract_prompt = ['a', 'b']", mode="odds")
    plan = planned(tmp_path, "", mode="odds", extraction__extract_prompt="a")
    assert any("extraction.extract_prompt is not used in the mode odds" in each for each in plan.notices)


def test_no_model_skips_the_sweeps_that_need_one(tmp_path):
    plan = planned(
        tmp_path, "prompts.reflect = ['a', 'b']\nmodel.temperature = [0, 1]", "ease,crag", model="none"
    )
    assert names(plan, "metrics") == ["ease"]
    assert "The sweep of prompts.reflect is left out, since it needs an LLM." in plan.notices


def test_a_value_on_the_command_line_replaces_the_sweep_and_both_are_saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path.parent)
    text = "systems = ['crag']\n[sweep]\ntitles = [5, 10]\ndata.catalog = ['a.csv', 'b.csv']"
    experiment, home = (
        loaded(tmp_path, text, titles=7, sweep__model__temperature="0,1"),
        Home.resolve(tmp_path / "home"),
    )
    assert experiment.sweep == {
        "data.catalog": [str(tmp_path / "a.csv"), str(tmp_path / "b.csv")],
        "model.temperature": [0, 1],
    }
    save_experiment(home, experiment)
    (tmp_path / "mine.toml").unlink()
    assert current_experiment(home, "mine", {}).sweep == experiment.sweep


def test_thrifty_mode_pools_the_lists_of_every_combination(tmp_path):
    plan = planned(tmp_path, "prompts.reflect = ['a', 'b']\nk = [5, 10]", mode="thrifty")
    (pool,) = [stage for stage in plan.stages_of("reranks") if stage.models]
    assert set(pool.args["lists"]) == set(plan.stages_of("recommendations"))
    assert [
        name for name in names(plan, "reflections") if plan.stages[f"reflections/mine/{name}"].models
    ] == ["k10/reflect_a", "k10/reflect_b"]


def test_a_memory_task_is_swept_and_repeated_under_one_judge(tmp_path):
    home = Home.resolve(tmp_path)
    changes = {"model": "m", "sweep.memory.answer.k": [1, 3], "sweep.model": ["a", "b"], "repeats": 2}
    plan = make_plan(load_experiment("memory_sample", home, changes), home)
    assert {(each.models[0].name, each.models[0].repeat) for each in plan.stages_of("judgements")} == {
        ("a", 1),
        ("a", 2),
    }
    assert {"answer/hybrid/b/memory_answer_k_3/repeat_2", "answer/hybrid/a/memory_answer_k_1"} <= set(
        names(plan, "answers")
    )
    assert not any("repeat" in name for name in names(plan, "metrics"))


def test_each_variant_has_the_figures_of_its_own_run_and_unlike_turns_are_never_compared(finished):
    sweep = {"seed": [1, 2], "titles": [4, 20]}
    fixed = {"systems": "ease,zero_shot", "turns": 8}
    compute(finished.home, finished.server, name="swept", sweep=sweep, **fixed)
    figures = f"SELECT value, ci_low FROM metrics WHERE {RECALL} AND "
    for seed, titles in itertools.product(*sweep.values()):
        alone = compute(finished.home, finished.server, seed=seed, titles=titles, **fixed)
        assert alone.computed == []
        assert query(finished.home, f"{figures} variant_id = 'sample/zero_shot'") == query(
            finished.home, f"{figures} variant_id = 'swept/zero_shot/seed_{seed}_titles_{titles}'"
        )
    pairs = f"SELECT turn_set, count(*) FROM comparisons WHERE experiment = 'swept' AND {RECALL} GROUP BY 1 ORDER BY 1"
    assert query(finished.home, pairs) == [("sample (seed 1)", 6), ("sample (seed 2)", 6)]


def test_repeats_ask_again_once_and_give_a_mean_and_a_spread(finished):
    titles, dice = sample_titles(), random.Random(0)
    with LlmServer(lambda messages: "\n".join(dice.sample(titles, 20))) as server:
        settings = {"systems": "ease,zero_shot", "model__temperature": 0.7, "model__extra_body": {"seed": 5}}
        assert compute(finished.home, server, **settings).llm_requests == (turns := len(server.requests))
        assert compute(finished.home, server, repeats=3, **settings).llm_requests == 2 * turns
        assert compute(finished.home, server, repeats=3, **settings).llm_requests == 0
        assert {body["seed"] for body in server.requests} == {5, 6, 7}
    each_repeat = """
        SELECT avg(hits / wanted) FROM (
            SELECT variant_id, turn_id, count_if(is_hit AND rank <= 20) AS hits FROM rankings
            WHERE variant_id LIKE '%zero_shot%' GROUP BY ALL
        ) JOIN (SELECT turn_id, count(*) AS wanted FROM targets WHERE variant_id = 'sample' GROUP BY 1) USING (turn_id)
        GROUP BY variant_id ORDER BY variant_id"""
    values = [value for (value,) in query(finished.home, each_repeat)]
    rows = f"SELECT value, spread, repeats, repeat_values FROM metrics WHERE {RECALL.replace('10', '20')}"
    ease, asked = query(finished.home, f"{rows} ORDER BY system")
    assert ease[1:] == (None, 1, None)
    assert len(set(values)) > 1 and asked[3] == pytest.approx(values)
    assert asked[:3] == pytest.approx((statistics.mean(values), statistics.stdev(values), 3))


def test_a_turn_that_fails_in_one_repeat_is_zero_there_alone(finished):
    scripted, seen = Scripted(), set()

    def answer(messages):
        is_first = messages[-1]["content"] not in seen
        seen.add(messages[-1]["content"])
        return scripted(messages) if is_first else "Hard to say, really."

    with LlmServer(answer) as server:
        settings = {"systems": "zero_shot", "model__temperature": 1, "max_failed": 1}
        compute(finished.home, server, **settings)
        [(once,)] = query(finished.home, "SELECT max(value) FROM metrics WHERE slice = 'all'")
        compute(finished.home, server, repeats=2, **settings)
    assert once > 0
    assert query(finished.home, "SELECT max(value), min(failed) FROM metrics WHERE slice = 'all'") == [
        (pytest.approx(once / 2), 26)
    ]


@pytest.mark.parametrize(("second", "trained"), [(1, [0, 1, 1000, 1001]), (1000, [0, 1000, 2000])])
def test_each_swept_seed_has_its_own_repeats(tmp_path, second, trained):
    plan = planned(tmp_path, f"ranker.seed = [0, {second}]", "ease,ranker", repeats=2)
    assert [stage.args["config"].seed for stage in plan.stages_of("ranker_features")] == trained
    assert names(plan, "metrics") == ["ease", "ranker/ranker_seed_0", f"ranker/ranker_seed_{second}"]
    assert [len(stage.args.get("later", ())) for stage in plan.stages_of("metrics")] == [0, 1, 1]


def test_with_no_dialogues_a_listed_retriever_is_still_fitted(tmp_path):
    home = Home.resolve(tmp_path)
    changes = {"model": "none", "systems": "semantic_ranker,ranker", "data.dialogues": "none"}
    fitted = [
        stage
        for stage in make_plan(load_experiment("books", home, changes), home).stages.values()
        if stage.load
    ]
    assert len(fitted) == 3  # and the linker


def test_a_sweep_of_the_data_doubles_no_row_of_another_table(finished):
    [dumped] = query(finished.home, "SELECT count(*), count(text) FROM dumps")
    compute(finished.home, systems="ease", sweep={"data.threads.test_until": ["2022-12-20", "default"]})
    assert query(finished.home, "SELECT count(DISTINCT variant_id) FROM comments") == [(2,)]
    assert query(finished.home, "SELECT count(*), count(text) FROM dumps") == [dumped]
    assert query(finished.home, "FROM comparisons") == []
