"""`crag run` and `crag plan`."""

from __future__ import annotations

import json
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from crag_assets.cli.options import experiment_options

if TYPE_CHECKING:
    from crag_assets.experiment.settings import Experiment

_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


@click.command(epilog="Example: crag run redial --model gpt-6-luna --turns 200 --set k=10,20")
@experiment_options
@click.option("--workers", is_flag=True, help="Let the processes of `crag worker` do the computing.")
@_json
def run(experiment: Experiment, workers: bool, as_json: bool) -> None:
    """Materialise an experiment through Dagster, and print its metrics.

    EXPERIMENT is a TOML file or a bundled name: sample (the default), redial, reddit, inspired, locomo and
    more. Only what has changed is computed.
    """
    from crag_assets.cli.progress import ProgressWatcher
    from crag_assets.cli.results import print_results
    from crag_assets.running import run_experiment
    from crag_assets.store.home import Home

    home = Home.resolve()
    with ProgressWatcher() as watcher:
        result = run_experiment(experiment, home, watcher, workers)
    if as_json:
        click.echo(json.dumps(asdict(result)))
    else:
        print_results(home, result)


@click.command(epilog="Example: crag plan redial_study --model gpt-6.2-sol")
@experiment_options
@_json
def plan(experiment: Experiment, as_json: bool) -> None:
    """Say what a run would compute and why, with its requests, tokens and cost. Nothing is sent."""
    from crag_assets.cli.results import print_forecast
    from crag_assets.running import plan_experiment
    from crag_assets.store.home import Home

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
