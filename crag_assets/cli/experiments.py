"""The commands that run experiments: `crag run`, `plan`, `ui` and `worker`."""

from __future__ import annotations

import json
import os
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from crag_assets.cli.options import experiment_options, home_options, json_option
from crag_assets.store.home import Home

if TYPE_CHECKING:
    from crag_assets.experiment.experiment import Experiment

_workers = click.option(
    "--workers", is_flag=True, help="Let the processes of `crag worker` do the computing."
)


@click.command(epilog="Example: crag run redial --model gpt-6-luna --turns 200 --set k=10,20")
@experiment_options
@_workers
@json_option
def run(experiment: Experiment, workers: bool, as_json: bool) -> None:
    """Run an experiment, and print its metrics.

    EXPERIMENT is a TOML file or a bundled name: sample (the default), redial, reddit, inspired, locomo and
    more. Only what has changed is computed.
    """
    from crag_assets.cli.progress import ProgressWatcher
    from crag_assets.cli.results import print_results
    from crag_assets.running import run_experiment

    home = Home.resolve()
    with ProgressWatcher() as watcher:
        result = run_experiment(experiment, home, watcher, workers)
    if as_json:
        click.echo(json.dumps(asdict(result)))
    else:
        print_results(home, result)


@click.command(epilog="Example: crag plan redial_study --model gpt-6.2-sol")
@experiment_options
@json_option
def plan(experiment: Experiment, as_json: bool) -> None:
    """Say what a run would compute and why, with its requests, tokens and cost. Nothing is sent."""
    from crag_assets.cli.results import print_forecast
    from crag_assets.running import plan_experiment

    planned, forecast = plan_experiment(experiment, Home.resolve())
    if not as_json:
        print_forecast(forecast, planned.notices)
        return
    total = asdict(forecast.total)
    described = {
        "experiment": experiment.name,
        "computed": list(forecast.reasons),
        "reused": forecast.reused,
        "llm_requests": total.pop("requests"),
        "llm_cached": total.pop("cached"),
        **total,
        "reasons": forecast.reasons,
        "uncounted": forecast.uncounted,
        "notices": planned.notices,
    }
    click.echo(json.dumps(described))


@click.command(epilog="Example: crag ui nightly.toml --port 3000")
@click.argument("sources", metavar="[EXPERIMENT]...", nargs=-1)
@click.option("--port", type=click.IntRange(1, 65535), default=3000, show_default=True)
@_workers
@home_options
def ui(sources: tuple[str, ...], port: int, workers: bool) -> None:
    """Serve Dagster's UI on loopback, with the daemon that runs schedules and sensors.

    It shows every experiment that has been run in this home, and each EXPERIMENT named here, which is saved
    without being run. A new home shows the sample.
    """
    from crag_assets.defs.definitions import WORKERS_VARIABLE
    from crag_assets.defs.ui import serve
    from crag_assets.experiment.loading import load_experiment
    from crag_assets.plans.planning import make_plan

    home = Home.resolve()
    experiments = [load_experiment(source, home) for source in sources]
    for experiment in experiments:
        make_plan(experiment, home)
    if workers:
        os.environ[WORKERS_VARIABLE] = "1"
    try:
        serve(home, experiments, port, click.echo)
    except KeyboardInterrupt:
        click.echo("Stopped. No schedule or sensor runs until it is started again.", err=True)


@click.command(epilog="Example: CRAG_BROKER_URL=redis://HOST:6379/0 crag worker --home /shared/crag_home")
@home_options
def worker() -> None:
    """Do the steps of `crag run --workers` and `crag ui --workers`, one at a time, until stopped.

    It needs the Redis server in CRAG_BROKER_URL, and the home and the inputs at the same paths as the run.
    """
    from crag_assets.defs.definitions import WORKERS_VARIABLE
    from crag_assets.defs.workers.broker import serve

    home = Home.resolve().create()
    os.environ[WORKERS_VARIABLE] = "1"
    serve(home, lambda: click.echo(f"Ready for the runs of {home.root}. Ctrl-C stops it.", err=True))
