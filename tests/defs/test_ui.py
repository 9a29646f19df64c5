"""`crag ui`: the real web server and daemon, and a real browser. Each test is a story, as the server starts slowly."""

import re
import signal
import socket
from contextlib import contextmanager
from types import SimpleNamespace

import dagster as dg
import pytest

from crag_assets.experiment.loading import BUNDLED
from tests.support.assets import metadata
from tests.support.commands import (
    background,
    complaint,
    crag,
    eventually,
    finish,
    free_port,
    processes_of,
    tables,
)
from tests.support.dumps import thread, write_dump
from tests.support.scripted import query, run

LOCATION = "locations/crag_assets.defs.definitions"
PENALTY = "SELECT l2_penalty FROM variants WHERE system = 'ease'"


@pytest.fixture
def served(site, browser, tmp_path):
    @contextmanager
    def serve(*words):
        url = f"http://127.0.0.1:{(port := free_port())}"
        with (
            background(site.home, "ui", *words, "--port", port) as process,
            browser.new_page(viewport={"width": 2400, "height": 1200}) as page,
        ):
            assert url in process.stdout.readline()
            page.set_default_timeout(120_000)
            # A function in place of the pattern would hold up every request while the test waits.
            page.route(re.compile(f"^(?!{url})"), lambda route: route.abort())
            try:
                yield SimpleNamespace(page=page, process=process, go=lambda path: page.goto(f"{url}/{path}"))
            finally:
                page.screenshot(path=tmp_path / "last.png")

    return serve


def launchpad(ui, settings):
    """Opens it on the whole job, and types these settings in place of those that it shows."""
    ui.go(f"{LOCATION}/jobs/run_sample")
    ui.page.get_by_role("button", name="Materialize all").click(modifiers=["Shift"])
    ui.page.get_by_text("All defaults expanded").wait_for()
    ui.page.locator(".cm-s-config-editor").click()
    ui.page.keyboard.press("Control+A")
    ui.page.keyboard.insert_text(f"resources: {{crag_sample: {{config: {settings}}}}}")


def launch(ui, site):
    before = len(site.instance.get_runs())
    ui.page.get_by_text("All defaults expanded").wait_for(state="hidden")
    ui.page.get_by_role("dialog").get_by_role("button", name="Materialize").click()
    ui.page.get_by_role("button", name="Confirm").click()  # with no partition, a run takes every month
    return eventually(lambda: site.instance.get_runs()[:-before])[0].run_id


def ended(site, run_id):
    return eventually(
        lambda: (found := site.instance.get_run_by_id(run_id)).is_finished and found.status, every=0.5
    )


@pytest.mark.slow
def test_the_launchpad_terminate_reload_and_one_month(site, served, tmp_path, monkeypatch):
    file, sample = tmp_path / "sample.toml", (BUNDLED / "sample.toml").read_text()
    model = f'[model]\nname = "scripted"\nbase_url = "{site.server.base_url}"\nserver = 1\n'
    file.write_text(text := 'name = "sample"\n' + sample.replace('"ranker", ', "") + model)
    with served(file) as ui:
        ui.go(f"{LOCATION}/asset-groups/sample")
        for step in ("dumps", "mentions", "ease_weights", "reflections", "metrics", "warehouse"):
            ui.page.get_by_text(step, exact=True).first.wait_for()
        ui.page.screenshot(path=tmp_path / "graph.png")

        launchpad(ui, "{ease: {l2_penalti: 7}}")
        ui.page.get_by_text(re.compile('unexpected config entry "l2_penalti"')).first.wait_for()
        launchpad(ui, "{ease: {l2_penalty: 7}}")
        run_id = launch(ui, site)
        assert ended(site, run_id) == dg.DagsterRunStatus.SUCCESS
        assert query(site.home, PENALTY) == [(7,)]
        ui.go(f"runs/{run_id}")
        ui.page.get_by_text(re.compile(r"\d+ computed, \d+ reused")).first.wait_for()
        ui.page.screenshot(path=tmp_path / "run.png")
        ui.go("assets/sample/metrics")
        ui.page.get_by_text("recall@10 of ease").first.wait_for()
        ui.page.screenshot(path=tmp_path / "metrics.png")

        before = tables(site.home)
        monkeypatch.setattr(site.server, "latency", 600)
        launchpad(ui, "{prompts: {rerank: Rate each.}}")
        run_id = launch(ui, site)
        eventually(lambda: site.server.in_flight)
        ui.go(f"runs/{run_id}")
        ui.page.get_by_role("button", name="Terminate").first.click()
        ui.page.get_by_role("button", name="Terminate 1 run").click()
        assert ended(site, run_id) == dg.DagsterRunStatus.CANCELED
        eventually(lambda: not site.server.in_flight, 30)
        assert tables(site.home) == before
        site.server.latency = 0

        file.write_text(text.replace('extractor = "if_local"', 'extractor = "scripted"'))
        ui.go(f"{LOCATION}/asset-groups/sample")
        ui.page.get_by_role("button", name="Reload definitions").click()
        ui.page.get_by_text("Definitions reloaded").wait_for()
        ui.go("assets/sample/interactions")
        ui.page.get_by_text("Unsynced").first.wait_for()

        ui.go("assets/sample/mentions?view=partitions&partition=2022-11")
        ui.page.get_by_role("button", name="Materialize").first.click()
        ui.page.get_by_role("button", name="Launch 1 run").click()
        eventually(lambda: "llm_requests" in metadata(site.instance, "mentions", "2022-11"), every=1)
        assert not any(
            "llm_requests" in metadata(site.instance, "mentions", month) for month in ("2022-10", "2022-12")
        )


@pytest.mark.slow
def test_it_notices_a_saved_experiment_takes_in_a_month_and_ends_clean(
    site, served, dumps, tmp_path, monkeypatch
):
    [(film,)] = query(
        site.home,
        "SELECT title FROM items SEMI JOIN catalog USING (item_id) ORDER BY length(title) DESC LIMIT 1",
    )
    with served() as ui:
        settings = {"data__dumps": dumps, "schedule__watch": True, "schedule__settle_seconds": 2}
        site.save(**settings)
        assert "runs when its dumps change" in ui.process.stdout.readline()
        write_dump(dumps / "RS_2023-01.zst", thread("new", "2023-01-05", replies=[f"Try {film}"]))
        eventually(lambda: query(site.home, "FROM turns WHERE dialogue_id = 'new'"), every=1)
        run(tmp_path / "scratch", site.server, **settings)
        assert tables(site.home) == tables(tmp_path / "scratch")

        monkeypatch.setattr(site.server, "latency", 600)
        write_dump(dumps / "RS_2023-02.zst", thread("newer", "2023-02-05", "Any films like mine?", [film]))
        eventually(lambda: site.server.in_flight, every=1)
        ui.process.send_signal(signal.SIGINT)
        assert "Traceback" not in finish(ui.process).stderr
    assert processes_of(site.home) == []


@pytest.mark.slow
def test_materialize_all_takes_months_that_no_file_name_gave_and_drops_a_removed_one(served, site, dumps):
    def materialise_all(listed, button):
        eventually(lambda: site.instance.get_dynamic_partitions("other_months") == listed, every=1)
        ui.go(f"{LOCATION}/asset-groups/other")
        ui.page.get_by_role("button", name="Materialize all").click()
        ui.page.get_by_role("dialog").get_by_role("button", name="All", exact=True).click()
        ui.page.get_by_role("button", name=button).click()

    for path in list(dumps.iterdir()):
        path.rename(dumps / path.name.replace("2022-", "part"))
    site.save(name="other", model="none", data__dumps=dumps)
    with served() as ui:
        materialise_all(["all"], "Launch 1 run")
        eventually(lambda: query(site.home, "FROM metrics WHERE experiment = 'other'"), every=1)

        for path in dumps.glob("*part10*"):
            path.unlink()
        write_dump(dumps / "RS_new.zst", thread("new", "2023-01-05", replies=["Try The Matrix"]))
        materialise_all(["2022-10", "2022-11", "2022-12"], "Launch backfill")
        now = ["2022-11", "2022-12", "2023-01"]
        eventually(lambda: site.instance.get_dynamic_partitions("other_months") == now, 400, every=1)
        assert [each.status.value for each in site.instance.get_backfills()] == ["COMPLETED_SUCCESS"]
        assert query(site.home, "FROM turns WHERE dialogue_id = 'new'")


def test_on_a_busy_port_nothing_changes(site, tmp_path):
    (file := tmp_path / "other.toml").write_text('name = "sample"\n' + (BUNDLED / "books.toml").read_text())
    before = {path: path.read_bytes() for path in site.home.glob("experiments/*/*.json")}
    with socket.create_server(("127.0.0.1", 0)) as busy:
        assert "Cannot listen" in complaint(
            crag(site.home, "ui", file, "--port", busy.getsockname()[1], ok=False)
        )
    assert {path: path.read_bytes() for path in site.home.glob("experiments/*/*.json")} == before
