"""Months as partitions. Only reading the dumps tells which there are, so runs keep the list."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

import dagster as dg

from crag_assets.defs.experiment_run import BACKFILL_TAG
from crag_assets.experiment.experiment import Experiment
from crag_assets.pipeline.runner import Runner
from crag_assets.pipeline.stage import Plan, Stage
from crag_assets.sources.reddit.folder import all_dumps
from crag_assets.store.atomic import write_if_changed
from crag_assets.store.home import Home
from crag_assets.store.output import MONTHS


def partitions(experiment: str) -> dg.DynamicPartitionsDefinition:
    return dg.DynamicPartitionsDefinition(name=_name(experiment))


def add_months(instance: dg.DagsterInstance, plan: Plan, runner: Runner, step: str) -> None:
    """Those that this step has found."""
    for stage in plan.stages.values():
        if stage.months_from and stage.months_from.step.name == step:
            months = sorted(runner.stored(stage.months_from).notes[MONTHS])
            write_if_changed(_found(runner.home, plan.experiment), json.dumps(months))
            instance.add_dynamic_partitions(_name(plan.experiment), months)


def sync_months(instance: dg.DagsterInstance, home: Home, experiment: Experiment) -> None:
    """Lists the months last found, and no others. Before the first run the files' names stand in, or else `all`,
    since the UI materialises nothing without a partition."""
    name, found, folder = _name(experiment.name), _found(home, experiment.name), experiment.data.dumps
    if found.exists():
        months = json.loads(found.read_text(encoding="utf-8"))
    elif folder and folder.is_dir():
        named = {month for path in all_dumps(folder) for month in re.findall(r"\d{4}-\d\d", path.name)}
        months = sorted(named) or ["all"]
    else:
        return
    instance.add_dynamic_partitions(name, months)
    gone = set(instance.get_dynamic_partitions(name)).difference(months)
    # A backfill fails when it loses a partition. The sensor comes back after it.
    if gone and not any(each.status.value == "REQUESTED" for each in instance.get_backfills()):
        for month in gone:
            instance.delete_dynamic_partition(name, month)


def asked_months(context: dg.AssetExecutionContext) -> Sequence[str]:
    """Empty for a run of the whole job."""
    is_partitioned = context.has_partition_key or context.has_partition_key_range
    return context.partition_keys if is_partitioned else []


def chosen_months(context: dg.AssetExecutionContext, stage: Stage, runner: Runner) -> list[Stage]:
    """The run's partitions. If it or its backfill also reads the dumps, also the months that are new."""
    assert stage.months_from
    runner.stored(stage.months_from)
    months, asked = runner.lookup.parts(stage), asked_months(context)
    backfill_id = context.run.tags.get(BACKFILL_TAG)
    backfill = context.instance.get_backfill(backfill_id) if backfill_id else None
    experiment, selection = runner.experiment.name, (backfill or context.run).asset_selection
    if asked and selection and dg.AssetKey([experiment, stage.months_from.step.name]) not in selection:
        return [each for each in months if each.month in asked]
    known = context.instance.get_materialized_partitions(dg.AssetKey([experiment, stage.step.name]))
    return [each for each in months if not asked or each.month in asked or each.month not in known]


def _found(home: Home, experiment: str) -> Path:
    return home.experiments / experiment / "months.json"


def _name(experiment: str) -> str:
    return f"{experiment}_months"
