"""What a Dagster run works with: for each experiment, its plan and one runner, which holds the LLM client."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field

import dagster as dg

from crag_assets.datasets.reddit.arrivals import arriving
from crag_assets.errors import CragError
from crag_assets.experiment.loading import load_experiment, save_experiment, saved_experiment, saved_names
from crag_assets.experiment.planning import gather_inputs, make_plan
from crag_assets.experiment.publishing import publish
from crag_assets.experiment.runner import Runner
from crag_assets.experiment.settings import Experiment
from crag_assets.experiment.stage import Plan
from crag_assets.store.home import Home

DEFAULT_EXPERIMENT = "sample"
EXPERIMENT_TAG = "crag/experiment"
TICK_TAG = "crag/tick"
"""Marks the runs of a schedule or a sensor."""


class StillArriving(CragError):
    """A tick waits for the whole folder. To leave one file out would drop what its earlier version held."""


def experiment_names(home: Home) -> list[str]:
    """Those that `crag run` or `crag ui` has saved; in a new home, the sample."""
    return saved_names(home) or [DEFAULT_EXPERIMENT]


def current_experiment(home: Home, name: str) -> Experiment:
    return saved_experiment(home, name) if name in saved_names(home) else load_experiment(name, home)


def require_rest(experiment: Experiment) -> None:
    folder, seconds = experiment.data.dumps, experiment.schedule.settle_seconds
    if experiment.data.kind == "reddit" and folder and (path := arriving(folder, seconds)):
        raise StillArriving(f"{path} is empty, is being downloaded, or changed in the last {seconds:g} s.")


@dataclass
class Pipelines:
    home: Home
    run_id: str
    opened: dict[str, tuple[Plan, Runner]] = field(default_factory=dict)
    is_tick: bool = False
    stack: ExitStack = field(default_factory=ExitStack)

    def open(self, name: str) -> tuple[Plan, Runner]:
        """Planned now, not when the code was loaded: files may have come since."""
        if name not in self.opened:
            experiment = current_experiment(self.home, name)
            limits = experiment.schedule.tick_limits(experiment.limits) if self.is_tick else None
            runner = self.stack.enter_context(Runner(self.home, experiment, self.run_id, limits=limits))
            plan = make_plan(experiment, self.home)
            gather_inputs(plan)
            if name not in saved_names(self.home):
                save_experiment(self.home, experiment)
            if self.is_tick:
                # Digests come first, so that a copy which starts later is noticed as a change.
                for stage in plan.stages.values():
                    runner.lookup.find(stage)
                try:
                    require_rest(experiment)
                except StillArriving as error:
                    runner.error = error
            self.opened[name] = plan, runner
        return self.opened[name]


@dg.resource(
    description="The content-addressed store and the LLM client. Refreshes DuckDB when the run ends well."
)
def pipelines(context: dg.InitResourceContext) -> Iterator[Pipelines]:
    assert context.run
    resource = Pipelines(Home.resolve(), context.run.run_id, is_tick=TICK_TAG in context.run.tags)
    with resource.stack:
        try:
            yield resource
        finally:
            for plan, runner in resource.opened.values():
                if runner.error is None:
                    publish(plan, runner)
