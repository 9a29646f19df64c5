"""Running an experiment's job for `crag run`, recorded in the home's Dagster instance."""

import json
import logging
from typing import cast

import dagster as dg

from crag_assets.defs.execution import CACHED, SENT, reports_interrupt
from crag_assets.defs.experiment import experiment_definitions
from crag_assets.defs.experiment_run import RUN_TAG, ExperimentRun, job_name
from crag_assets.defs.instance import open_instance
from crag_assets.errors import CragError
from crag_assets.experiment.changes import validate
from crag_assets.experiment.saved import as_settings
from crag_assets.pipeline.runner import Runner
from crag_assets.pipeline.stage import Plan
from crag_assets.store.home import Home

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
# After a failure, Dagster would warn on stderr of each check that did not run.
logging.getLogger("dagster").addHandler(logging.NullHandler())


def materialise(plan: Plan, runner: Runner) -> None:
    """In this process. Raises what stopped the first step that failed."""
    experiment, home = runner.experiment, runner.home
    run = ExperimentRun(home, lambda changes: experiment, {}, {}, runner.run_id, {})
    run.opened = plan, runner
    job = experiment_definitions(experiment, run.load, home, started=run).resolve_job_def(
        job_name(plan.experiment)
    )
    with open_instance(home) as instance:
        result = job.execute_in_process(QUIET, instance, raise_on_error=False, tags={RUN_TAG: runner.run_id})
    if run.error and not isinstance(run.error, dg.DagsterExecutionInterruptedError | GeneratorExit):
        raise run.error
    _raise_failure(result)


def materialise_on_workers(runner: Runner) -> None:
    """Afterwards the runner's session holds the workers' counts of requests."""
    arguments = {"root": str(runner.home.root), "settings": json.dumps(as_settings(runner.experiment))}
    job = dg.build_reconstructable_job(__name__, job_for_workers.__name__, None, arguments, arguments["root"])
    with open_instance(runner.home) as instance:
        result = dg.execute_job(job, instance, QUIET, tags={RUN_TAG: runner.run_id})
    _raise_failure(result)
    for event in result.all_events:
        if event.is_successful_output and SENT in (counts := event.step_output_data.metadata):
            runner.session.count(*(cast(int, counts[name].value) for name in (SENT, CACHED)))
    runner.lookup.look_again()


def job_for_workers(root: str, settings: str) -> dg.JobDefinition:
    """`crag run` and each worker build the job from the same settings, whatever becomes of the file."""
    experiment = validate(json.loads(settings), "The experiment")
    defs = experiment_definitions(experiment, lambda changes: experiment, Home.resolve(root), workers=True)
    return defs.resolve_job_def(job_name(experiment.name))


def _raise_failure(result: dg.ExecuteInProcessResult | dg.JobExecutionResult) -> None:
    if result.success:
        return
    if any(map(reports_interrupt, result.all_events)):
        raise KeyboardInterrupt
    for event in result.all_events:
        failure = event.step_failure_data if event.is_step_failure else None
        error = failure.error if failure else event.job_failure_data.error if event.is_job_failure else None
        if error and "Interrupt" not in (error.cls_name or ""):
            stated = failure and failure.user_failure_data
            raise CragError(stated.description if stated else error.message.partition(": ")[2].strip())
    raise KeyboardInterrupt
