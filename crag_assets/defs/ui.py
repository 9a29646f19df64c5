"""Dagster's web server and daemon on loopback, kept in step with the saved experiments."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import psutil
import requests

from crag_assets.defs.instance import open_instance
from crag_assets.errors import CragError
from crag_assets.experiment.experiment import Experiment
from crag_assets.experiment.loading import current_experiment
from crag_assets.experiment.saved import save_experiment, shown_names
from crag_assets.plans.planning import make_plan
from crag_assets.store.home import Home

HOST = "127.0.0.1"
_SECONDS_TO_STOP = 10
_RELOAD = "mutation { reloadWorkspace { __typename } }"


def serve(home: Home, experiments: Sequence[Experiment], port: int, say: Callable[[str], None]) -> None:
    """Until interrupted. Then every process that it started ends, runs included."""
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise CragError(
            f"Cannot listen on port {port}: {error.strerror}. Choose another with --port."
        ) from None
    for experiment in experiments:
        save_experiment(home.create(), experiment)
    log, loaded, is_up = home.root / "logs" / "ui.log", _saved(home), False
    with open_instance(home):  # creates its settings, and closes dead runs
        _describe(home, say)
    server = _start(home, port, log)
    family = {server}
    try:
        while server.poll() is None:
            family = {each for each in family if _is_alive(each)} | _descendants(server)
            if not is_up and (is_up := _post_graphql(port, "{ version }")):
                say(f"Dagster's UI is at http://{HOST}:{port}. Ctrl-C stops it. Its log is {log}.")
            if is_up and (saved := _saved(home)) != loaded and _post_graphql(port, _RELOAD):
                loaded = saved
                _describe(home, say)
            time.sleep(1)
    finally:
        _stop(family | _descendants(server))
    raise CragError(f"Dagster's server has stopped. {log} says why.")


def _saved(home: Home) -> dict[Path, bytes]:
    with suppress(FileNotFoundError):
        return {path: path.read_bytes() for path in home.experiments.glob("*/experiment.json")}
    return {}


def _describe(home: Home, say: Callable[[str], None]) -> None:
    for name in shown_names(home):
        try:
            experiment = current_experiment(home, name, {})
            make_plan(experiment, home)
        except CragError as error:
            say(f"{name} cannot run: {error}")
            continue
        schedule = experiment.schedule
        when = ["when its dumps change"] if schedule.watch else []
        when += [f"at '{schedule.cron}' UTC"] if schedule.cron else []
        if when:
            limits = [
                f"{cap:,.10g} {unit}"
                for unit, cap in schedule.tick_limits(experiment.limits)
                if cap is not None
            ]
            say(f"{name} runs {' and '.join(when)}. Limits of a tick: {', '.join(limits) or 'none'}.")


def _start(home: Home, port: int, log: Path) -> psutil.Popen:
    environment = {
        **os.environ,
        "CRAG_HOME": str(home.root),
        "DAGSTER_HOME": str(home.dagster),
        "PYTHONWARNINGS": "ignore",
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")]),
    }
    command = [sys.executable, "-m", "dagster", "dev", "-m", "crag_assets.defs.definitions"]
    command += ["-h", HOST, "-p", str(port), "--log-level", "warning"]
    log.parent.mkdir(exist_ok=True)
    with log.open("wb") as output:
        return psutil.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output)


def _post_graphql(port: int, query: str) -> bool:
    with suppress(requests.RequestException), requests.Session() as session:
        session.trust_env = False
        return session.post(f"http://{HOST}:{port}/graphql", json={"query": query}, timeout=120).ok
    return False


def _descendants(server: psutil.Process) -> set[psutil.Process]:
    with suppress(psutil.Error):
        return set(server.children(recursive=True))
    return set()


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _stop(processes: set[psutil.Process]) -> None:
    """Dagster would let its runs go on, and spend, after the server has ended."""
    try:
        for process in processes:
            with suppress(psutil.Error):
                process.terminate()
        deadline = time.monotonic() + _SECONDS_TO_STOP
        while any(map(_is_alive, processes)) and time.monotonic() < deadline:
            time.sleep(0.1)
    finally:
        for process in processes:
            with suppress(psutil.Error):
                process.kill()
