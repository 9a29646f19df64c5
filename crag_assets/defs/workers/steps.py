"""Assets for workers: before a step gathers its outputs, its dump files, months or shards are steps of their own.

Requests that depend on a shard's replies, and batches, are sent by the one worker that gathers. Each step
costs a second or two, so small experiments are quicker without workers.
"""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from crag_assets.defs import assets
from crag_assets.defs.execution import CACHED, SENT, guarded, run_step, selected_stages
from crag_assets.defs.experiment_run import resource_key
from crag_assets.defs.workers.broker import count_workers
from crag_assets.experiment.variant_names import name_part
from crag_assets.pipeline.runner import Runner
from crag_assets.pipeline.shards import can_shard, send_shard
from crag_assets.pipeline.stage import Plan, Stage
from crag_assets.plans.graph import Node
from crag_assets.store.tables.sources import DUMPS


def spread_asset(experiment: str, node: Node) -> dg.AssetsDefinition:
    if not (node.asks or node.is_monthly or node.step.table is DUMPS):
        return assets.step_asset(experiment, node)
    spec, checks = assets.step_spec(experiment, node), assets.check_specs(experiment, [node])
    name, needs = f"{experiment}__{node.step.name}", {resource_key(experiment)}

    def missing(context: dg.AssetExecutionContext, plan: Plan, runner: Runner) -> list[Stage]:
        """Those that wait for no other variant of the step."""
        runner.lookup.running_steps.add(node.step.name)
        stages = selected_stages(context, node, plan, runner)
        return runner.missing([stage for stage in stages if all(map(runner.lookup.find, stage.inputs))])

    @dg.op(
        name=f"{name}__split",
        ins={each: dg.In(dg.Nothing) for each in node.inputs},
        out=dg.DynamicOut(),
        required_resource_keys=needs,
    )
    def split() -> Iterator[dg.DynamicOutput]:
        context = dg.AssetExecutionContext.get()
        with guarded(context, experiment) as run:
            stages = missing(context, *run.opened)
            workers = count_workers(run.home) if any(map(can_shard, stages)) else 0
            if workers and not (node.is_monthly and len(stages) >= workers):
                yield from (dg.DynamicOutput((index, workers), f"shard_{index}") for index in range(workers))
            elif node.is_monthly or not node.asks:
                yield from (
                    dg.DynamicOutput(each.name, name_part(each.name.rpartition("/")[2])) for each in stages
                )

    @dg.op(name=f"{name}__part", required_resource_keys=needs)
    def work(part: Any) -> dg.Output:
        """`part` is a stage's name, or a shard's number and how many there are."""
        context, counts = dg.AssetExecutionContext.get(), {}
        with guarded(context, experiment) as run:
            plan, runner = run.opened
            stages = missing(context, plan, runner)
            if isinstance(part, str):
                runner.compute([stage for stage in stages if stage.name == part])
                counts = {SENT: runner.session.sent, CACHED: runner.session.cached}
            else:
                # The step will find these replies in the cache, and must not count them as cached too.
                sent = sum(send_shard(stage, runner, *part) for stage in filter(can_shard, stages))
                counts = {SENT: sent, CACHED: -sent}
        return dg.Output(None, metadata=counts)

    outs = {"result": dg.Out(is_required=False, io_manager_key=assets.io_manager_key(experiment))}
    outs |= {check.get_python_identifier(): dg.Out(dg.Nothing, is_required=False) for check in checks}

    @dg.op(name=f"{name}__gather", ins={"parts": dg.In(dg.Nothing)}, out=outs, required_resource_keys=needs)
    def gather() -> Iterator[Any]:
        yield from run_step(dg.AssetExecutionContext.get(), experiment, node)

    @dg.graph_multi_asset(
        name=name,
        outs={"result": dg.AssetOut.from_spec(spec.replace_attributes(deps=[]))},
        ins={each: dg.AssetIn([experiment, each], dagster_type=dg.Nothing) for each in node.inputs},
        check_specs=checks,
        group_name=experiment,
        partitions_def=spec.partitions_def,
        backfill_policy=assets.backfill_policy(node),
        can_subset=True,
    )
    def spread(**inputs: Any) -> Any:
        gathered = gather(split(**inputs).map(work).collect())
        return dict(zip(outs, gathered if checks else [gathered], strict=True))

    return spread
