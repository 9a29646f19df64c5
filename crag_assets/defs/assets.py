"""One asset for each step of an experiment, and `warehouse` after them all."""

from collections.abc import Iterator, Sequence
from typing import Any

import dagster as dg

from crag_assets.defs import months
from crag_assets.defs.execution import run_step, run_warehouse
from crag_assets.defs.experiment_run import resource_key
from crag_assets.defs.metadata import column_schema
from crag_assets.plans.graph import WAREHOUSE, Node, versions_of
from crag_assets.store.tables.results import METRICS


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
        code_version=versions_of(graph)[WAREHOUSE],
        kinds={"duckdb"},
        skippable=True,
    ).with_io_manager_key(io_manager_key(experiment))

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
        if warehouse.key in context.selected_asset_keys:
            yield from run_warehouse(context, experiment)

    return results
