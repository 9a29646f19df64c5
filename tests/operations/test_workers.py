"""Two Celery workers, a real Redis, and the real commands."""

import json
import os
import shutil
import signal
import subprocess
from contextlib import ExitStack, contextmanager

import dagster as dg
import pytest

from tests.support.commands import (
    background,
    complaint,
    crag,
    eventually,
    finish,
    free_port,
    processes_of,
    run_words,
    tables,
)
from tests.support.scripted import query

pytest.importorskip("dagster_celery")
PASSWORD = "broker-7d1c9e42"


@pytest.fixture
def env(tmp_path):
    if not shutil.which("redis-server"):
        pytest.skip("needs redis-server")
    port = free_port()
    command = [
        "redis-server",
        "--bind",
        "127.0.0.1",
        "--port",
        str(port),
        "--save",
        "",
        "--requirepass",
        PASSWORD,
    ]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as redis:
        try:
            next(line for line in redis.stdout if "Ready to accept" in line)
            yield {"CRAG_BROKER_URL": f"redis://:{PASSWORD}@127.0.0.1:{port}/0"}
        finally:
            redis.kill()


@contextmanager
def workers(home, env, count):
    logs = [home.with_name(f"worker{number}.log") for number in range(count)]
    with ExitStack() as stack:
        outputs = [stack.enter_context(log.open("w")) for log in logs]
        started = [
            stack.enter_context(background(home, "worker", env=env, stdout=out, stderr=out))
            for out in outputs
        ]
        eventually(
            lambda: all("Ready" in log.read_text() for log in logs) or any(each.poll() for each in started)
        )
        yield started


def steps_by_worker(home):
    found = {}
    with dg.DagsterInstance.from_config(str(home / "dagster")) as instance:
        for run in instance.get_runs():
            for entry in instance.all_logs(run.run_id, dg.DagsterEventType.ENGINE_EVENT):
                if worker := entry.dagster_event.engine_event_data.metadata.get("Celery worker"):
                    found.setdefault(worker.value, []).append(entry.step_key)
    return found


def test_two_workers_give_the_tables_and_counts_of_one_process(home, env, server, undisturbed, finished):
    server.latency = 0.1
    with workers(home, env, 2) as started:
        result = json.loads(crag(home, *run_words(server), "--workers", env=env).stdout)
        for worker in started:
            os.killpg(worker.pid, signal.SIGINT)
        eventually(lambda: not processes_of(home))
    assert tables(home) == undisturbed
    alone = finished.result
    assert (result["llm_requests"], result["llm_cached"]) == (alone.llm_requests, alone.llm_cached)
    assert result["computed"] == alone.computed and len(server.requests) == alone.llm_requests
    spread = steps_by_worker(home).values()
    assert len(spread) == 2
    assert all(any(kind in step for step in steps) for steps in spread for kind in ("[r", "[shard_"))
    assert [
        path for path in home.rglob("*") if path.is_file() and PASSWORD.encode() in path.read_bytes()
    ] == []


@pytest.mark.slow
def test_the_budget_is_shared_and_a_killed_worker_loses_nothing(home, env, server, undisturbed):
    with workers(home, env, 2) as started:
        capped = crag(home, *run_words(server, limits__requests=10), "--workers", ok=False, env=env)
        assert "limit of 10 requests" in complaint(capped)
        assert 0 < len(server.requests) <= 10 and query(home, "FROM metrics") == []

        server.latency = 1
        with background(home, *run_words(server, model__concurrency=1), "--workers", env=env) as process:
            eventually(lambda: server.in_flight == 2 or process.poll() is not None)
            os.killpg(started[0].pid, signal.SIGKILL)
            server.latency = 0
            assert "A worker was lost" in finish(process).stderr
    assert tables(home) == undisturbed


@pytest.mark.slow
def test_workers_stop_with_the_run_and_the_run_with_its_workers(home, env, server):
    server.latency = 600
    words = [*run_words(server, model__concurrency=1), "--workers"]
    with workers(home, env, 1) as [worker]:
        with background(home, *words, env=env) as process:
            eventually(lambda: server.in_flight or process.poll() is not None)
            process.send_signal(signal.SIGINT)
            stopped = finish(process, ok=False)
        assert stopped.returncode == 130 and "Traceback" not in stopped.stderr
        eventually(lambda: not server.in_flight, 30)
        with background(home, *words, env=env) as process:
            eventually(lambda: server.in_flight or process.poll() is not None)
            os.killpg(worker.pid, signal.SIGKILL)
            assert "No worker serves" in complaint(finish(process, ok=False))


@pytest.mark.slow
def test_workers_take_the_months_of_a_tick(home, env, server, tmp_path):
    file = tmp_path / "nightly.toml"
    file.write_text(
        f'model = {{ name = "scripted", base_url = "{server.base_url}" }}\nextractor = "scripted"\n'
        'systems = ["ease"]\nschedule = { watch = true, settle_seconds = 0 }\n'
        'data = { kind = "reddit", dumps = "$BUNDLED/sample/dumps", catalog = "$BUNDLED/sample/films.csv" }'
    )
    with workers(home, env, 2), background(home, "ui", file, "--workers", "--port", free_port(), env=env):
        eventually(lambda: query(home, "FROM metrics"), every=1)
    months = {
        step.rpartition("[")[2]
        for steps in steps_by_worker(home).values()
        for step in steps
        if "mentions" in step
    }
    assert {"2022_10]", "2022_11]", "2022_12]"} <= months


def test_no_broker_is_assumed(home):
    assert "CRAG_BROKER_URL" in complaint(crag(home, "worker", ok=False, env={"CRAG_BROKER_URL": ""}))
