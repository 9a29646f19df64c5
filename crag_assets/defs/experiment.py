"""All of Dagster's definitions for one experiment: assets, settings, job, schedule and sensor."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import Any

import dagster as dg

from crag_assets.defs import schedules
from crag_assets.defs.assets import io_manager_key, results_asset, step_asset
from crag_assets.defs.experiment_run import (
    EXPERIMENT_TAG,
    ExperimentRun,
    Load,
    job_name,
    resource_key,
    runner_id,
)
from crag_assets.defs.io_manager import TableIOManager
from crag_assets.defs.launchpad import changes_in, config_schema
from crag_assets.experiment.experiment import Experiment
from crag_assets.plans.graph import step_graph
from crag_assets.store.home import Home
from crag_assets.store.tables.results import METRICS


def experiment_definitions(
    experiment: Experiment,
    load: Load,
    home: Home,
    workers: bool = False,
    started: ExperimentRun | None = None,
) -> dg.Definitions:
    """`started` is a run that `crag run` has planned already, in this process."""
    name, graph = experiment.name, step_graph(experiment, home)
    make_asset: Callable[..., Any] = step_asset
    watch: Callable[..., Any] = nullcontext
    if workers:
        from crag_assets.defs.workers.executor import while_wanted as watch
        from crag_assets.defs.workers.steps import spread_asset as make_asset

    @dg.resource(
        config_schema=None if started else config_schema(experiment),
        description="The experiment's settings. What you change here holds for this run alone, as with --set.",
    )
    def settings(context: dg.InitResourceContext) -> Iterator[ExperimentRun]:
        assert context.run
        home.shown_in_dagster(name).unlink(missing_ok=True)
        changes = changes_in(context.resource_config or {}, experiment)
        run = started or ExperimentRun(
            home, load, graph, changes, runner_id(context.run), context.run.tags, watch
        )
        with run.stack:
            yield run

    assets = [make_asset(name, node) for node in graph.values() if node.step.table is not METRICS]
    job = dg.define_asset_job(
        job_name(name),
        dg.AssetSelection.groups(name),
        description=f"Computes what has changed in {name}, and publishes it.",
        tags={EXPERIMENT_TAG: name},
        executor_def=executor(home, workers),
    )
    return dg.Definitions(
        [*assets, results_asset(name, graph)],
        schedules.schedules(experiment, load, home),
        schedules.sensors(experiment, load, home),
        [job],
        resources={resource_key(name): settings, io_manager_key(name): TableIOManager(home)},
    )


def executor(home: Home, workers: bool) -> dg.ExecutorDefinition:
    """A step in a process of its own would spend seconds starting, and start the embedded model anew."""
    if not workers:
        return dg.in_process_executor
    from crag_assets.defs.workers.executor import workers_executor

    return workers_executor(home)
