"""However a run is stopped, the next one ends with the same tables and pays for nothing that was stored."""

import os
import random
import resource
import shutil
import signal
import threading
import time
from contextlib import suppress

import duckdb
import psutil
import pytest

from crag_assets.errors import CragError
from crag_assets.experiment.loading import BUNDLED
from crag_assets.llm.messages import Request
from crag_assets.llm.session import LlmSession
from crag_assets.pipeline.runner import Watcher
from tests.support.commands import (
    background,
    complaint,
    crag,
    crag_run,
    eventually,
    finish,
    processes_of,
    run_words,
    start,
    tables,
)
from tests.support.scripted import compute, query, run


def snapshot(home, copy):
    """The replies as a stopped run left them. Reading the home's own would mend them for the next run."""
    shutil.rmtree(copy, ignore_errors=True)
    if (home / "replies").exists():
        shutil.copytree(home / "replies", copy / "replies")
    return copy


def stored_among(bodies, folder, server):
    requests = [
        Request("", tuple((each["role"], each["content"]) for each in body["messages"]), body["max_tokens"])
        for body in bodies
    ]
    with LlmSession(folder) as session:
        return sum(reply is not None for reply in session.ask(server.model()).recall(requests))


@pytest.mark.parametrize(
    "stop, code",
    [(signal.SIGKILL, -9), pytest.param(signal.SIGINT, 130, marks=pytest.mark.slow)],
    ids=["kill", "ctrl-c"],
)
def test_a_run_stopped_among_its_requests_goes_on(home, tmp_path, server, undisturbed, stop, code):
    server.latency = 0.1
    with background(home, *run_words(server, model__concurrency=1)) as process:
        eventually(lambda: len(server.requests) > 25 or process.poll() is not None)
        os.kill(process.pid, stop)
        result = finish(process, ok=False)
    assert result.returncode == code and "Traceback" not in result.stderr
    assert processes_of(home) == [] and query(home, "FROM metrics") == []
    kept, sent = snapshot(home, tmp_path / "kept"), len(server.requests)
    assert stored_among(server.requests, kept, server) > 0
    server.latency = 0
    run(home, server)
    assert stored_among(server.requests[sent:], kept, server) == 0
    assert tables(home) == undisturbed


def cpu_seconds(process):
    with suppress(psutil.Error):
        return sum(psutil.Process(process.pid).cpu_times()[:2])
    return 0


def stop_at(process, moment, stop):
    """Moments are counted in CPU time, so that they spread over the run however busy the machine is."""
    spent = 0
    while process.poll() is None and (spent := max(spent, cpu_seconds(process))) < moment:
        time.sleep(0.002)
    process.send_signal(stop)
    _, errors = process.communicate(timeout=300)
    return spent, errors


@pytest.mark.slow
@pytest.mark.parametrize("stop, times", [(signal.SIGKILL, 50), (signal.SIGINT, 12)], ids=["kill", "ctrl-c"])
def test_runs_stopped_at_random_moments(tmp_path, server, undisturbed, stop, times):
    """Each rerun may be stopped in its turn. Once one gets through, a new home begins."""
    whole, _ = stop_at(start(tmp_path / "timed", *run_words(server)), float("inf"), stop)
    dice, homes, stops = random.Random(0), 0, 0
    home = tmp_path / "0"
    while stops < times or home.exists():
        kept = snapshot(home, tmp_path / "kept")
        server.requests.clear()
        process = start(home, *run_words(server))
        _, errors = stop_at(process, dice.uniform(0.1, 1.05) * whole if stops < times else float("inf"), stop)
        assert process.returncode in (0, -stop, 130) and "Traceback" not in errors, errors
        assert processes_of(home) == []
        assert stored_among(server.requests, kept, server) == 0
        stops += process.returncode != 0
        if process.returncode == 0:
            assert tables(home) == undisturbed
            homes += 1
            home = tmp_path / str(homes)
    print(f"{stops} stops in {homes} homes")


def run_within(size, home, server):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    result = crag(home, *run_words(server), ok=False, preexec_fn=limit, env={"PYTHONDONTWRITEBYTECODE": "1"})
    assert "space" in complaint(result)


@pytest.mark.parametrize(
    "sizes",
    [[200_000], pytest.param([0, 5_000, 30_000, 60_000, 100_000, 150_000, 400_000], marks=pytest.mark.slow)],
)
def test_files_that_cannot_grow_stop_the_run_and_corrupt_nothing(home, tmp_path, server, undisturbed, sizes):
    for size in sizes:
        run_within(size, home, server)
    kept, sent = snapshot(home, tmp_path / "kept"), len(server.requests)
    run(home, server)
    assert stored_among(server.requests[sent:], kept, server) == 0
    assert tables(home) == undisturbed


def test_two_runs_at_once_pay_once(home, server, undisturbed, finished):
    server.latency = 0.05
    for process in [start(home, *run_words(server)) for _ in range(2)]:
        finish(process)
    assert len(server.requests) == finished.result.llm_requests
    assert tables(home) == undisturbed


def test_an_open_shell_neither_blocks_a_run_nor_harms_its_results(finished):
    shell = duckdb.connect(finished.home / "crag.duckdb")
    shell.execute("CREATE TABLE mine AS FROM metrics")
    before = shell.sql("FROM metrics ORDER BY ALL").fetchall()
    crag_run(finished.home, finished.server, k=5)
    assert shell.sql("FROM metrics ORDER BY ALL").fetchall() == before
    shell.execute("INSERT INTO mine FROM metrics")
    asked = ["sql", "SELECT DISTINCT k FROM metrics WHERE system = 'crag'", "--format", "csv"]
    assert crag(finished.home, *asked).stdout.split() == ["k", "5"]
    shell.close()
    assert crag(finished.home, *asked).stdout.split() == ["k", "5"]


def test_dumps_are_read_side_by_side_and_a_cut_one_is_named(home, tmp_path, monkeypatch):
    dumps = shutil.copytree(BUNDLED / "sample/dumps", tmp_path / "dumps")
    *_, last = paths = sorted(dumps.iterdir())
    last.write_bytes(last.read_bytes()[:-20])
    first_two = threading.Barrier(2, timeout=30)
    monkeypatch.setattr("crag_assets.sources.reddit.dumps.dumps_at_once", lambda: 2)
    monkeypatch.setattr(
        Watcher, "started", lambda _, stage: stage.args.get("path") in paths[:2] and first_two.wait()
    )
    with pytest.raises(CragError, match=f"{last.name} is truncated"):
        compute(home, data__dumps=dumps)


def test_a_dump_that_changes_during_the_run_is_not_stored_under_its_old_key(finished, tmp_path, monkeypatch):
    dumps = shutil.copytree(BUNDLED / "sample/dumps", tmp_path / "dumps")
    december = dumps / "RC_2022-12.ndjson"
    lines = december.read_bytes().splitlines(keepends=True)
    december.write_bytes(b"".join(lines[:-1]))

    def cut(_, stage):
        if stage.args.get("path") == december:
            december.write_bytes(b"".join(lines[:5]))

    monkeypatch.setattr(Watcher, "started", cut)
    with pytest.raises(CragError, match=r"RC_2022-12.ndjson changed during the run"):
        compute(finished.home, finished.server, data__dumps=dumps)
    monkeypatch.undo()
    december.write_bytes(b"".join(lines[:-1]))
    compute(finished.home, finished.server, data__dumps=dumps)
    assert query(finished.home, "SELECT count(*) FROM dumps WHERE variant_id LIKE '%rc_2022_12%'") == [
        (len(lines) - 1,)
    ]
