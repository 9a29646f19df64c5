"""What the steps of one Dagster run share of an experiment: its plan, and the runner that holds the LLM client."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import dagster as dg

from crag_assets.experiment.experiment import Experiment
from crag_assets.experiment.saved import save_experiment
from crag_assets.pipeline.runner import Runner
from crag_assets.pipeline.stage import Plan
from crag_assets.plans.graph import Node, require_within, step_graph, versions_of
from crag_assets.plans.inputs import gather_inputs
from crag_assets.plans.planning import make_plan
from crag_assets.sources.reddit.arrivals import require_rest
from crag_assets.store.home import Home

EXPERIMENT_TAG = "crag/experiment"
TICK_TAG = "crag/tick"
"""Marks the runs of a schedule or a sensor."""
BACKFILL_TAG = "dagster/backfill"
RUN_TAG = "crag/run"
"""The id of the runner behind a run that `crag run` started. Any other run's runner takes the run's own id."""

Load = Callable[[Mapping[str, Any]], Experiment]
"""Reads the experiment as it stands now, with these changes."""


def job_name(experiment: str) -> str:
    return f"run_{experiment}"


def resource_key(experiment: str) -> str:
    return f"crag_{experiment}"


def runner_id(run: dg.DagsterRun) -> str:
    return run.tags.get(RUN_TAG, run.run_id)


def require_dumps_at_rest(experiment: Experiment) -> None:
    """A scheduled run must not read a dump that is still being copied."""
    if experiment.data.kind == "reddit" and experiment.data.dumps:
        require_rest(experiment.data.dumps, experiment.schedule.settle_seconds)


@dataclass
class ExperimentRun:
    """It is opened by the first step, so that what is wrong with the experiment shows as that step's failure."""

    home: Home
    load: Load
    graph: dict[str, Node]
    changes: Mapping[str, Any]
    run_id: str
    tags: Mapping[str, str]
    watch: Callable[[Runner], AbstractContextManager[object]] = nullcontext
    stack: ExitStack = field(default_factory=ExitStack)
    error: BaseException | None = None
    """After the first failure the other steps are passed over, so that nothing more is spent."""

    @property
    def is_tick(self) -> bool:
        return TICK_TAG in self.tags

    @cached_property
    def versions(self) -> dict[str, dict[str, str]]:
        """For each step, the tag that shows it as unsynced when the Launchpad has changed it."""
        graph = step_graph(self.opened[1].experiment, self.home) if self.changes else {}
        return {name: {"dagster/code_version": version} for name, version in versions_of(graph).items()}

    @cached_property
    def opened(self) -> tuple[Plan, Runner]:
        """Planned now, not when the definitions were loaded: files may have come since."""
        experiment = self.load(self.changes)
        plan = make_plan(experiment, self.home)
        require_within(self.graph, plan)
        limits = experiment.schedule.tick_limits(experiment.limits) if self.is_tick else None
        # The runs of one backfill share one allowance.
        runner = Runner(
            self.home, experiment, self.run_id, limits=limits, budget_id=self.tags.get(BACKFILL_TAG)
        )
        self.stack.enter_context(runner)
        self.stack.enter_context(self.watch(runner))
        gather_inputs(plan)
        save_experiment(self.home, self.load({}))
        if self.is_tick:
            # Digests come first, so that a copy which starts later is noticed as a change.
            for stage in plan.stages_of("dumps"):
                runner.lookup.recipe(stage)
            require_dumps_at_rest(experiment)
        return plan, runner
