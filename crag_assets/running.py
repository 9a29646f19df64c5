"""Running an experiment from start to finish, as `crag run` and the Python API do."""

from dataclasses import dataclass

from crag_assets.experiment.experiment import Experiment
from crag_assets.experiment.saved import save_experiment
from crag_assets.pipeline.forecast import Forecast, forecast
from crag_assets.pipeline.publishing import notices_of, to_publish
from crag_assets.pipeline.runner import Runner, Watcher
from crag_assets.pipeline.stage import Plan
from crag_assets.plans.inputs import gather_inputs
from crag_assets.plans.planning import make_plan
from crag_assets.store.home import Home
from crag_assets.store.published import is_published


@dataclass(frozen=True)
class RunResult:
    experiment: str
    computed: list[str]
    """Names of the stages that were computed."""
    reused: list[str]
    llm_requests: int
    """Requests that were sent."""
    llm_cached: int
    """Requests of the computed stages that the cache answered."""
    notices: list[str]


def run_experiment(
    experiment: Experiment, home: Home, watcher: Watcher | None = None, workers: bool = False
) -> RunResult:
    """With `workers`, the processes that `crag worker` has started do the computing."""
    plan = make_plan(experiment, home)
    gather_inputs(plan)
    with Runner(home, experiment, watcher=watcher) as runner:
        # A forecast computes the first stages, which are not this process's to keep if there are workers.
        expected = plan_experiment(experiment, home)[1] if workers else forecast(plan, runner)
        runner.watcher.say(f"{experiment.name}: {expected.summary()}")
        save_experiment(home, experiment)
        is_shown = not expected.reasons and home.shown_in_dagster(experiment.name).exists()
        if not (is_shown and is_published(home, to_publish(plan, runner))):
            from crag_assets.defs.launch import materialise, materialise_on_workers

            if workers and expected.reasons:
                materialise_on_workers(runner)
            else:
                materialise(plan, runner)
        computed = [stage.name for stage in runner.lookup.computed(plan.stages.values())]
        reused = [name for name in plan.stages if name not in computed]
        notices = notices_of(plan, runner)
        return RunResult(
            experiment.name, computed, reused, runner.session.sent, runner.session.cached, notices
        )


def plan_experiment(experiment: Experiment, home: Home) -> tuple[Plan, Forecast]:
    plan = make_plan(experiment, home)
    gather_inputs(plan, to_run=False)
    with Runner(home, experiment, keep=False) as runner:
        return plan, forecast(plan, runner)
