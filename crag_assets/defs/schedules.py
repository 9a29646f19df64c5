"""Runs that start by themselves: a schedule, and a sensor on the dumps folder."""

import logging
import time

import dagster as dg

from crag_assets.defs.experiment_run import EXPERIMENT_TAG, TICK_TAG, Load, job_name, require_dumps_at_rest
from crag_assets.defs.instance import close_dead_runs
from crag_assets.defs.months import sync_months
from crag_assets.errors import CragError
from crag_assets.experiment.experiment import Experiment
from crag_assets.sources.reddit.arrivals import fingerprint
from crag_assets.store.home import Home
from crag_assets.store.locks import runs_at_work

NIGHTLY = "0 3 * * *"
_DUMPS_TAG = "crag/dumps"
_TRIES = 3
"""For one state of the folder. Each may spend a tick's allowance."""
_RETRY_SECONDS = 600
_LOOK_SECONDS = 30


def schedules(experiment: Experiment, load: Load, home: Home) -> list[dg.ScheduleDefinition]:
    name, cron = experiment.name, experiment.schedule.cron
    if not cron and experiment.data.kind != "reddit":
        return []

    def tick(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        return _reason_to_wait(context.instance, home, name, load) or dg.RunRequest(
            tags={TICK_TAG: "schedule"}
        )

    try:
        schedule = dg.ScheduleDefinition(
            f"refresh_{name}",
            job_name=job_name(name),
            cron_schedule=cron or NIGHTLY,
            execution_timezone="UTC",
            execution_fn=tick,
            default_status=dg.DefaultScheduleStatus.RUNNING if cron else dg.DefaultScheduleStatus.STOPPED,
            description="Computes what has changed, and goes on where a limit stopped the last run.",
        )
    except dg.DagsterInvalidDefinitionError:
        logging.getLogger(__name__).warning("%s has no schedule: '%s' matches no date.", name, cron)
        return []
    return [schedule]


def sensors(experiment: Experiment, load: Load, home: Home) -> list[dg.SensorDefinition]:
    name, config, folder = experiment.name, experiment.schedule, experiment.data.dumps
    if experiment.data.kind != "reddit" or folder is None:
        return []

    @dg.sensor(
        name=f"watch_{name}",
        job_name=job_name(name),
        minimum_interval_seconds=max(1, min(_LOOK_SECONDS, int(config.settle_seconds))),
        default_status=dg.DefaultSensorStatus.RUNNING if config.watch else dg.DefaultSensorStatus.STOPPED,
        description="Runs when a dump has come, changed or gone, and the folder is at rest.",
    )
    def watch(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        if reason := _reason_to_wait(context.instance, home, name, load):
            return reason
        tags = {TICK_TAG: "sensor", _DUMPS_TAG: fingerprint(folder)}
        return _already_tried(context.instance, name, tags[_DUMPS_TAG]) or dg.RunRequest(tags=tags)

    @dg.sensor(name=f"list_months_{name}", default_status=dg.DefaultSensorStatus.RUNNING)
    def list_months(context: dg.SensorEvaluationContext) -> None:
        """Keeps the partitions in step with the dumps. It starts no run."""
        if name not in runs_at_work(home).values():
            sync_months(context.instance, home, experiment)

    return [watch, list_months]


def _reason_to_wait(instance: dg.DagsterInstance, home: Home, name: str, load: Load) -> dg.SkipReason | None:
    close_dead_runs(instance, home, job_name(name))
    latest = instance.get_runs(dg.RunsFilter(job_name=job_name(name)), limit=1)
    if name in runs_at_work(home).values() or any(not run.is_finished for run in latest):
        return dg.SkipReason(f"A run of {name} is still under way.")
    try:
        require_dumps_at_rest(load({}))
    except CragError as error:
        return dg.SkipReason(str(error))
    return None


def _already_tried(instance: dg.DagsterInstance, name: str, dumps: str) -> dg.SkipReason | None:
    """Judged by the runs, not by a cursor, so that a month is not forgotten because its run was killed."""
    own = dg.RunsFilter(tags={EXPERIMENT_TAG: name, TICK_TAG: "sensor"})
    records = instance.get_run_records(own, limit=_TRIES)
    tries = [record for record in records if record.dagster_run.tags[_DUMPS_TAG] == dumps]
    if not tries or tries[0] is not records[0]:
        return None
    if tries[0].dagster_run.is_success:
        return dg.SkipReason("No dump has changed.")
    if len(tries) == _TRIES:
        return dg.SkipReason(f"{_TRIES} runs on these dumps failed. Fix the cause, then: crag run {name}")
    if time.time() - tries[0].update_timestamp.timestamp() < _RETRY_SECONDS:
        return dg.SkipReason("The last run did not finish. It will be tried again soon.")
    return None
