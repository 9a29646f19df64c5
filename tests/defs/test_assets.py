"""What Dagster is told, and runs that Dagster starts."""

import shutil
from itertools import pairwise

import dagster as dg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from crag_assets.defs.definitions import defs
from crag_assets.experiment.loading import BUNDLED, bundled_names, load_experiment
from crag_assets.experiment.saved import save_experiment, saved_names
from crag_assets.store.home import Home
from tests.support.assets import check, failure, key, metadata, stale
from tests.support.commands import CHECKOUT, crag, tables
from tests.support.llm_server import Faults
from tests.support.scripted import compute, query, run

FIGURE = (
    "dumps comments turns mentions interactions ease_weights retrievals reflections recommendations reranks"
)
FROM_RERANKS = {"reranks", "rankings", "metrics", "warehouse"}
RECALL = (
    "SELECT value FROM metrics WHERE system = 'ease' AND metric = 'recall' AND cutoff = 10 AND slice = 'all'"
)


def edges():
    specs = defs().resolve_all_asset_specs()
    return {(dep.asset_key.path[-1], spec.key.path[-1]) for spec in specs for dep in spec.deps}


def rate_differently(site, monkeypatch):
    usual = site.server.answer
    monkeypatch.setattr(site.server, "answer", lambda messages: usual(messages).replace("####-", "####"))
    site.save(prompts__rerank="Rate each.")


def test_the_graph_is_the_papers_figure_however_wide_the_sweep(site):
    line = [*FIGURE.split(), "rankings", "metrics", "warehouse"]
    assert set(pairwise(line)) <= (one := edges())
    site.save(k="0,5,10", endings="rag,rec", systems="ease,ranker,zero_shot,crag_nr2,crag", turns=5)
    assert edges() == one


@pytest.mark.parametrize("name", bundled_names())
@pytest.mark.parametrize("changes", [{}, {"model": "none"}, {"mode": "thrifty", "turns": 3}])
def test_every_bundled_experiment_has_definitions(name, changes, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("CRAG_HOME", str(tmp_path))
    if changes == {"model": "none"} and name == "locomo_events":
        return  # it has nothing to do without a model
    (tmp_path / "reddit_v2").mkdir()
    (tmp_path / "reddit_v2/test_turns.jsonl").touch()
    home, changes = (
        Home.resolve(),
        {**changes, **({"data.dumps": tmp_path} if name in ("reddit", "reddit_study") else {})},
    )
    save_experiment(home, load_experiment(name, home, changes, tmp_path))
    dg.Definitions.validate_loadable(loaded := defs())
    assert dg.AssetKey([name, "warehouse"]) in loaded.resolve_all_asset_keys() and not caplog.records


def test_metadata_and_checks_describe_the_stored_tables(site):
    shown = metadata(site.instance, "reranks")
    [(requests, tokens)] = query(
        site.home, "SELECT count(*), sum(prompt_tokens) FROM llm_calls WHERE stage = 'reranks' AND NOT cached"
    )
    assert [(shown["dagster/row_count"],)] == query(site.home, "SELECT count(*) FROM reranks")
    assert (shown["llm_requests"], shown["llm_prompt_tokens"], shown["computed"]) == (requests, tokens, 1)
    assert [(row.data["turn_id"],) for row in shown["preview"].records] == query(
        site.home, "SELECT turn_id FROM reranks LIMIT 5"
    )
    assert "text" not in metadata(site.instance, "turns")["preview"].records[0].data
    assert all(spec.description and "`" not in spec.description for spec in defs().resolve_all_asset_specs())
    for step, name in [
        ("reranks", "failed_replies"),
        ("turns", "unique_key"),
        ("interactions", "no_held_out_dialogue"),
    ]:
        assert check(site.instance, step, name).passed


def test_a_run_of_the_command_has_the_jobs_name_and_its_counts(site, finished):
    [recorded] = site.instance.get_runs()
    assert recorded.job_name == "run_sample"
    assert recorded.tags["stages"] == f"{len(finished.result.computed)} computed, 0 reused"


def test_the_metrics_asset_shows_the_leaderboard_and_plots_recall(site):
    shown = metadata(site.instance, "metrics")
    assert [(shown["recall@10 of ease"],)] == query(site.home, RECALL)
    assert all(name in shown["leaderboard"] for name in ("popularity", "ease", "zero_shot", "crag_k20_rag"))
    assert all(name.startswith("recall@10") for name in shown.keys() - {"leaderboard"})


def test_the_launchpad_changes_one_run_and_refuses_a_misspelt_key(site, tmp_path):
    before = tables(site.home)
    assert site.launch(config={"ease": {"l2_penalty": 5000}, "systems": ["ease", "ranker", "crag"]}).success
    compute(tmp_path / "same", site.server, ease__l2_penalty=5000, systems="ease,ranker,crag")
    assert tables(site.home) == tables(tmp_path / "same") != before
    assert {"ease_weights", "metrics", "warehouse"} <= stale(site.instance)
    assert "interactions" not in stale(site.instance)
    with pytest.raises(dg.DagsterInvalidConfigError, match="l2_penalti"):
        site.launch(config={"ease": {"l2_penalti": 5}})
    assert "ease.l2_penalty" in failure(site.launch(config={"ease": {"l2_penalty": -1}}))
    assert "reload the definitions" in failure(site.launch(config={"systems": ["ease_memory"]}))
    assert site.launch().success and tables(site.home) == before
    assert stale(site.instance) == set()


def test_the_launchpad_can_give_a_model_to_an_experiment_without_one(site):
    compute(site.home)
    assert site.launch(
        config={"model": {"name": "scripted", "base_url": site.server.base_url, "server": 1}}
    ).success
    assert query(site.home, "FROM metrics WHERE system = 'crag'") and site.server.requests == []


def test_a_failed_check_shows_and_nothing_is_published(site, monkeypatch):
    before = tables(site.home)
    monkeypatch.setattr(site.server, "faults", Faults(1, lasting=True, kinds=("filtered_reply",)))
    site.save(prompts__rerank="Rate each.")
    assert not site.launch().success
    failed = check(site.instance, "reranks", "failed_replies")
    assert not failed.passed and "max_failed" in failed.description
    assert "max_failed" in failure(site.launch("rankings", "metrics", "warehouse"))
    assert tables(site.home) == before


def test_a_check_runs_by_itself_on_what_is_stored(site):
    [path] = site.home.glob("store/catalog/*/catalog/rows.parquet")
    pq.write_table(pa.concat_tables([pq.read_table(path)] * 2), path)
    job = defs().resolve_job_def("run_sample")
    job = job.get_subset(
        asset_selection=set(), asset_check_selection={dg.AssetCheckKey(key("catalog"), "unique_key")}
    )
    [found] = job.execute_in_process(
        instance=site.instance, raise_on_error=False
    ).get_asset_check_evaluations()
    assert not found.passed and "more than one row" in found.description


def test_all_that_follows_from_a_changed_setting_is_stale_until_a_run(site, monkeypatch):
    assert stale(site.instance) == set()
    rate_differently(site, monkeypatch)
    assert stale(site.instance) == FROM_RERANKS
    site.launch("reranks")
    assert stale(site.instance) == FROM_RERANKS - {"reranks"}
    run(site.home, site.server, prompts__rerank="Rate each.")
    assert stale(site.instance) == set()
    site.save(prompts__rerank="Rate each.", data__dump__bots="someone")
    assert {"dumps", "comments", "turns", "interactions", *FROM_RERANKS} <= stale(site.instance)
    assert "items" not in stale(site.instance)


def test_only_the_warehouse_publishes_and_only_a_whole_experiment(site):
    before = tables(site.home)
    site.save(ease__l2_penalty=5000)
    assert "ease_weights, retrievals" in failure(site.launch("warehouse"))
    assert "ease_weights" in failure(site.launch("retrievals"))
    steps = {spec.key.path[-1] for spec in defs().resolve_all_asset_specs()}
    assert site.launch(*steps - {"warehouse"}).success and tables(site.home) == before
    assert site.launch("warehouse").success
    assert query(site.home, "SELECT l2_penalty FROM variants WHERE system = 'ease'") == [(5000,)]


def test_the_command_turns_the_assets_of_a_failed_run_green(site, tmp_path):
    assert "does not exist" in failure(site.launch(config={"data": {"catalog": str(tmp_path / "gone.csv")}}))
    assert run(site.home, site.server).computed == []
    latest = site.instance.get_runs(limit=1)[0]
    keys = defs().resolve_all_asset_keys()
    assert {event.run_id for event in site.instance.get_latest_materialization_events(keys).values()} == {
        latest.run_id
    }
    run(site.home, site.server)
    assert latest.is_success and site.instance.get_runs(limit=1)[0] == latest


def test_a_reload_reads_the_file_and_keeps_what_the_command_line_changed(site, tmp_path):
    file, text = tmp_path / "mine.toml", (BUNDLED / "sample.toml").read_text()
    file.write_text(f'name = "sample"\n{text}')
    run(site.home, None, file, systems="ease", ease__l2_penalty=3)
    file.write_text(f'name = "sample"\n{text}\n[ease]\nl2_penalty = 7\n')
    assert {"ease_weights", "retrievals", "metrics", "warehouse"} <= stale(site.instance)
    assert "interactions" not in stale(site.instance)
    assert site.launch().success
    assert query(site.home, "SELECT system, l2_penalty FROM variants WHERE system IS NOT NULL") == [
        ("ease", 7)
    ]
    file.write_text("systems = [")
    assert "mine.toml is not valid TOML" in failure(site.launch())


def test_an_experiment_whose_dumps_are_not_mounted_stays_and_its_tick_names_the_folder(site, dumps):
    site.save(data__dumps=dumps)
    before = edges()
    shutil.rmtree(dumps)
    loaded = defs()
    assert edges() == before
    context = dg.build_sensor_context(site.instance, repository_def=loaded.get_repository_def())
    assert str(dumps) in loaded.resolve_sensor_def("watch_sample").evaluate_tick(context).skip_message
    assert str(dumps) in failure(site.launch())


def test_dg_launch_runs_a_step_a_month_and_the_job(site, monkeypatch):
    def launch(*words):
        crag(
            site.home,
            "launch",
            *words,
            program="dg",
            cwd=CHECKOUT,
            env={"DAGSTER_HOME": str(site.home / "dagster")},
        )

    before = query(site.home, "FROM reranks ORDER BY ALL")
    rate_differently(site, monkeypatch)
    launch("--assets", "sample/reranks")
    assert (sent := len(site.server.requests)) and query(site.home, "FROM reranks ORDER BY ALL") == before
    launch("--assets", "sample/mentions", "--partition", "2022-11")
    assert metadata(site.instance, "mentions", "2022-11")["reused"] == 1
    launch("--job", "run_sample")
    assert len(site.server.requests) == sent and query(site.home, "FROM reranks ORDER BY ALL") != before
    assert run(site.home, site.server, prompts__rerank="Rate each.").computed == []


def test_a_new_home_shows_the_sample_and_loading_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("CRAG_HOME", str(tmp_path / "new"))
    dg.Definitions.validate_loadable(loaded := defs())
    assert key("comments") in loaded.resolve_all_asset_keys()
    assert saved_names(Home.resolve()) == [] and not (tmp_path / "new").exists()
