"""Months as partitions. Only reading the dumps tells which there are, so runs keep the list."""

import re
from collections.abc import Iterable, Sequence

import dagster as dg

from crag_assets.experiment.settings import Experiment
from crag_assets.pipeline.runner import Runner
from crag_assets.pipeline.stage import Plan, Stage
from crag_assets.sources.reddit.dumps import all_dumps


def partitions(experiment: str) -> dg.DynamicPartitionsDefinition:
    return dg.DynamicPartitionsDefinition(name=_name(experiment))


def guess_months(instance: dg.DagsterInstance, experiment: Experiment) -> None:
    """Before the first run the files' names stand in, since the UI materialises nothing without a partition."""
    folder = experiment.data.dumps
    if folder and folder.is_dir() and not instance.get_dynamic_partitions(_name(experiment.name)):
        months = {month for path in all_dumps(folder) for month in re.findall(r"\d{4}-\d\d", path.name)}
        instance.add_dynamic_partitions(_name(experiment.name), sorted(months))


def add_months(instance: dg.DagsterInstance, plan: Plan, runner: Runner, step: str) -> None:
    """Those that this step has found."""
    found = [
        stage for stage in plan.stages.values() if stage.months_from and stage.months_from.step.name == step
    ]
    if months := _months(found, runner):
        instance.add_dynamic_partitions(_name(plan.experiment), months)


def remove_months(instance: dg.DagsterInstance, plan: Plan, runner: Runner) -> None:
    """Those that the dumps no longer hold."""
    known = instance.get_dynamic_partitions(_name(plan.experiment))
    for month in set(known).difference(_months(plan.stages.values(), runner)):
        instance.delete_dynamic_partition(_name(plan.experiment), month)


def asked_months(context: dg.AssetExecutionContext) -> Sequence[str]:
    """None for a run of the whole job."""
    is_partitioned = context.has_partition_key or context.has_partition_key_range
    return context.partition_keys if is_partitioned else []


def chosen_months(context: dg.AssetExecutionContext, stage: Stage, runner: Runner) -> list[Stage]:
    """The run's partitions. A run that also reads the dumps takes the months that nobody could choose yet."""
    assert stage.months_from
    runner.stored(stage.months_from)
    months, asked = runner.lookup.parts(stage), asked_months(context)
    experiment, selection = runner.experiment.name, context.run.asset_selection
    if asked and selection and dg.AssetKey([experiment, stage.months_from.step.name]) not in selection:
        return [each for each in months if each.month in asked]
    known = context.instance.get_materialized_partitions(dg.AssetKey([experiment, stage.step.name]))
    return [each for each in months if not asked or each.month in asked or each.month not in known]


def _months(stages: Iterable[Stage], runner: Runner) -> list[str]:
    return [part.month for stage in stages for part in runner.lookup.parts(stage) if part.month]


def _name(experiment: str) -> str:
    return f"{experiment}_months"
