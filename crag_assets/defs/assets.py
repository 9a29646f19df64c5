"""One asset for each step of an experiment, and `warehouse` after them all."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import dagster as dg

from crag_assets.defs import months
from crag_assets.defs.experiment_run import ExperimentRun, resource_key
from crag_assets.defs.io_manager import contents
from crag_assets.defs.metadata import column_schema, metrics_metadata, plots_metadata, step_metadata
from crag_assets.errors import CragError
from crag_assets.llm.budget import BudgetExceeded
from crag_assets.pipeline.checks import failed_checks
from crag_assets.pipeline.publishing import publish
from crag_assets.pipeline.runner import OutOfDate, Runner
from crag_assets.pipeline.stage import Plan, Stage
from crag_assets.plans.graph import Node
from crag_assets.sources.reddit.arrivals import StillArriving
from crag_assets.store.digest import value_digest
from crag_assets.store.tables.results import METRICS

WAREHOUSE = "warehouse"
SENT, CACHED = "requests_sent", "requests_cached"


def io_manager_key(experiment: str) -> str:
    return f"{resource_key(experiment)}_tables"


def step_spec(experiment: str, node: Node) -> dg.AssetSpec:
    return dg.AssetSpec(
        [experiment, node.step.name],
        deps=[dg.AssetKey([experiment, name]) for name in node.inputs],
        description=node.step.description.replace("`", ""),
        group_name=experiment,
        code_version=node.version,
        kinds={"parquet", *(["llm"] if node.asks else [])},
        partitions_def=months.partitions(experiment) if node.is_monthly else None,
        metadata={
            "dagster/column_schema": column_schema(node.step.table),
            "dagster/table_name": node.step.table.name,
        },
        skippable=True,
    ).with_io_manager_key(io_manager_key(experiment))


def check_specs(experiment: str, nodes: Sequence[Node]) -> list[dg.AssetCheckSpec]:
    return [
        dg.AssetCheckSpec(
            name, asset=[experiment, node.step.name], description=text.replace("`", ""), blocking=True
        )
        for node in nodes
        for name, text in node.checks.items()
    ]


def backfill_policy(node: Node) -> dg.BackfillPolicy | None:
    """The step takes its months one by one in any case, and a run for each would start the LLM anew."""
    return dg.BackfillPolicy.single_run() if node.is_monthly else None


def step_asset(experiment: str, node: Node) -> dg.AssetsDefinition:
    @dg.multi_asset(
        name=f"{experiment}__{node.step.name}",
        specs=[step_spec(experiment, node)],
        check_specs=check_specs(experiment, [node]),
        can_subset=True,
        backfill_policy=backfill_policy(node),
        required_resource_keys={resource_key(experiment)},
    )
    def step(context: dg.AssetExecutionContext) -> Iterator[Any]:
        yield from run_step(context, experiment, node)

    return step


def results_asset(experiment: str, graph: dict[str, Node]) -> dg.AssetsDefinition:
    """`metrics` and `warehouse` share one op, so that a user's asset after either finds this run's figures in SQL."""
    scored = [graph[METRICS.name]] if METRICS.name in graph else []
    read = {name for node in graph.values() for name in node.inputs}
    warehouse = dg.AssetSpec(
        [experiment, WAREHOUSE],
        deps=[dg.AssetKey([experiment, name]) for name in graph if name not in read],
        description="Publishes all the steps at once, for SQL, the report and the recommender.",
        group_name=experiment,
        code_version=value_digest([node.version for node in graph.values()])[:16],
        kinds={"duckdb"},
        skippable=True,
    )

    @dg.multi_asset(
        name=f"{experiment}__results",
        specs=[*(step_spec(experiment, node) for node in scored), warehouse],
        check_specs=check_specs(experiment, scored),
        can_subset=True,
        required_resource_keys={resource_key(experiment)},
    )
    def results(context: dg.AssetExecutionContext) -> Iterator[Any]:
        for node in scored:
            yield from run_step(context, experiment, node)
        with guarded(context, experiment) as run:
            if warehouse.key in context.selected_asset_keys and not run.error:
                yield dg.MaterializeResult(asset_key=warehouse.key, metadata=_publish(context, *run.opened))

    return results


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
        if not (run.is_tick and isinstance(error, BudgetExceeded | StillArriving | OutOfDate)):
            raise dg.Failure(str(error), allow_retries=False) from None
        context.log.warning(f"Left for the next tick. {error}")


def selected_stages(context: dg.AssetExecutionContext, node: Node, plan: Plan, runner: Runner) -> list[Stage]:
    """The step's variants, or those of its months that the run is for."""
    stages = plan.stages_of(node.step.name)
    return (
        [month for stage in stages for month in months.chosen_months(context, stage, runner)]
        if node.is_monthly
        else stages
    )


def run_step(context: dg.AssetExecutionContext, experiment: str, node: Node) -> Iterator[Any]:
    key = dg.AssetKey([experiment, node.step.name])
    checks = sorted(check.name for check in context.selected_asset_check_keys if check.asset_key == key)
    with guarded(context, experiment) as run:
        if run.error or not (checks or key in context.selected_asset_keys):
            return
        plan, runner = run.opened
        stages = selected_stages(context, node, plan, runner)
        if key in context.selected_asset_keys:
            yield _materialise(context, key, node, stages, plan, runner)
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
    context: dg.AssetExecutionContext,
    key: dg.AssetKey,
    node: Node,
    stages: list[Stage],
    plan: Plan,
    runner: Runner,
) -> dg.Output:
    sent, cached = runner.session.sent, runner.session.cached
    runner.lookup.redone.add(node.step.name)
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
    metadata = (
        {} if asked else (metrics_metadata if node.step.table is METRICS else step_metadata)(whole, runner)
    )
    if node.asks:
        metadata |= {SENT: runner.session.sent - sent, CACHED: runner.session.cached - cached}
    version = dg.DataVersion(value_digest([runner.stored(stage).digest for stage in stages]))
    name = context.op_execution_context.output_for_asset_key(key)
    return dg.Output(contents(whole, runner), name, metadata, version)


def _publish(context: dg.AssetExecutionContext, plan: Plan, runner: Runner) -> dict[str, Any]:
    published = publish(plan, runner)
    months.remove_months(context.instance, plan, runner)
    if context.instance.root_directory == str(runner.home.dagster):
        runner.home.shown_in_dagster(plan.experiment).touch()
    computed = len(runner.lookup.computed(plan.stages.values()))
    counts = f"{computed} computed, {len(plan.stages) - computed} reused"
    context.log.info(f"Published {plan.experiment}. Stages: {counts}.")
    context.instance.add_run_tags(context.run.run_id, {"stages": counts})
    return {"stages": counts, "notices": "\n".join(published.notices), **plots_metadata(runner)}
