"""What an asset does when it is materialised: compute its step, check it, and tell Dagster."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dagster as dg

from crag_assets.defs import months
from crag_assets.defs.experiment_run import ExperimentRun, resource_key
from crag_assets.defs.io_manager import contents
from crag_assets.defs.metadata import metrics_metadata, plots_metadata, step_metadata
from crag_assets.errors import CragError
from crag_assets.llm.budget import BudgetExceeded
from crag_assets.pipeline.checks import failed_checks
from crag_assets.pipeline.publishing import publish
from crag_assets.pipeline.runner import OutOfDate, Runner
from crag_assets.pipeline.stage import Plan, Stage
from crag_assets.plans.graph import WAREHOUSE, Node
from crag_assets.sources.reddit.arrivals import StillArriving
from crag_assets.store.digest import value_digest
from crag_assets.store.tables.results import METRICS

SENT, CACHED = "requests_sent", "requests_cached"


@contextmanager
def guarded(context: dg.AssetExecutionContext, experiment: str) -> Iterator[ExperimentRun]:
    """Puts a failure in plain words. A tick that must wait ends well, and publishes nothing."""
    run: ExperimentRun = getattr(context.resources, resource_key(experiment))
    try:
        yield run
    except BaseException as error:
        run.error = run.error or error
        if not isinstance(error, CragError):
            raise
        if run.is_tick and isinstance(error, BudgetExceeded | StillArriving | OutOfDate):
            context.log.warning(f"Left for the next tick. {error}")
            return
        if _is_home_instance(context, run):  # Dagster would print its own stack under the message
            sys.tracebacklimit = 0
            run.stack.callback(vars(sys).pop, "tracebacklimit", None)
        raise dg.Failure(str(error), allow_retries=False) from None


def selected_stages(context: dg.AssetExecutionContext, node: Node, plan: Plan, runner: Runner) -> list[Stage]:
    """The step's variants, or those of its months that the run is for."""
    stages = plan.stages_of(node.step.name)
    return months.chosen_months(context, stages[0], runner) if node.is_monthly else stages


def run_step(context: dg.AssetExecutionContext, experiment: str, node: Node) -> Iterator[Any]:
    key = dg.AssetKey([experiment, node.step.name])
    checks = sorted(check.name for check in context.selected_asset_check_keys if check.asset_key == key)
    with guarded(context, experiment) as run:
        if run.error or not (checks or key in context.selected_asset_keys):
            return
        plan, runner = run.opened
        stages = selected_stages(context, node, plan, runner)
        if key in context.selected_asset_keys:
            yield _materialise(context, key, node, stages, run)
        # A month is too small a sample to judge failures by, so a whole step is checked where there is one.
        whole = plan.stages_of(node.step.name)
        failed = failed_checks(whole if all(map(runner.lookup.find, whole)) else stages, runner)
        for name in checks:
            yield dg.AssetCheckResult(
                passed=name not in failed, asset_key=key, check_name=name, description=failed.get(name)
            )
        for problem in failed.values():
            raise CragError(problem)


def _materialise(
    context: dg.AssetExecutionContext, key: dg.AssetKey, node: Node, stages: list[Stage], run: ExperimentRun
) -> dg.Output:
    plan, runner = run.opened
    sent, cached = runner.session.sent, runner.session.cached
    runner.lookup.running_steps.add(node.step.name)
    runner.log = context.log.info
    runner.compute(stages)
    months.add_months(context.instance, plan, runner, node.step.name)
    computed = len(runner.lookup.computed(stages))
    context.log.info(f"{node.step.name}: {computed} computed, {len(stages) - computed} reused.")

    whole, asked = plan.stages_of(node.step.name), months.asked_months(context) if node.is_monthly else []
    for stage in stages if node.is_monthly else ():
        described = step_metadata([stage], runner)
        if stage.month in asked:
            context.add_asset_metadata(described, key, stage.month)
        else:
            tags = {"dagster/data_version": runner.stored(stage).digest}
            context.log_event(
                dg.AssetMaterialization(key, partition=stage.month, metadata=described, tags=tags)
            )
    describe = metrics_metadata if node.step.table is METRICS else step_metadata
    metadata = {} if asked else describe(whole, runner)
    if node.asks:
        metadata |= {SENT: runner.session.sent - sent, CACHED: runner.session.cached - cached}
    version = dg.DataVersion(value_digest([runner.stored(stage).digest for stage in stages]))
    name = context.op_execution_context.output_for_asset_key(key)
    return dg.Output(contents(whole, runner), name, metadata, version, tags=run.versions.get(node.step.name))


def run_warehouse(context: dg.AssetExecutionContext, experiment: str) -> Iterator[dg.MaterializeResult]:
    with guarded(context, experiment) as run:
        if run.error:
            return
        plan, runner = run.opened
        notices = "\n".join(publish(plan, runner).notices)
        months.sync_months(context.instance, run.home, runner.experiment)
        if _is_home_instance(context, run):
            run.home.shown_in_dagster(experiment).touch()
        computed = len(runner.lookup.computed(plan.stages.values()))
        counts = {"stages": f"{computed} computed, {len(plan.stages) - computed} reused"}
        context.instance.add_run_tags(context.run.run_id, counts)
        plots = plots_metadata(runner) if plan.stages_of(METRICS.name) else {}
        metadata = {**counts, "notices": notices, **plots}
        yield dg.MaterializeResult(
            asset_key=[experiment, WAREHOUSE], metadata=metadata, tags=run.versions.get(WAREHOUSE)
        )


def reports_interrupt(event: dg.DagsterEvent) -> bool:
    return event.is_engine_event and "steps_interrupted" in event.engine_event_data.metadata


def _is_home_instance(context: dg.AssetExecutionContext, run: ExperimentRun) -> bool:
    """Whether this is the home's Dagster instance, and not that of someone else's project."""
    return context.instance.root_directory == str(run.home.dagster)
