"""Derives the graph of an experiment's steps, which Dagster shows and runs as assets."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from graphlib import TopologicalSorter

from crag_assets.errors import CragError
from crag_assets.experiment.experiment import Experiment
from crag_assets.pipeline.checks import checks_of
from crag_assets.pipeline.keys import code_digest, settings_of
from crag_assets.pipeline.stage import Plan, Stage, Step
from crag_assets.plans.planning import make_plan
from crag_assets.store.digest import value_digest
from crag_assets.store.home import Home
from crag_assets.store.tables.sources import DUMPS

WAREHOUSE = "warehouse"
_FEW_READERS = 3


@dataclass(frozen=True)
class Node:
    step: Step
    inputs: list[str]
    """These are the edges that are drawn. An edge from a step with many readers is left out if a longer path
    implies it, since such edges would clutter the graph."""
    before: set[str]
    """These are all the steps that this one depends on, directly or not."""
    checks: dict[str, str]
    asks: bool
    is_monthly: bool
    version: str
    """This changes with the code and settings of this step and of all earlier ones, so Dagster marks it as stale."""


def step_graph(experiment: Experiment, home: Home) -> dict[str, Node]:
    """Return the steps by name, each after its inputs.

    The graph also has the steps that another model, system or penalty would need, so that a user can choose those
    in Dagster's Launchpad. A step that no variant needs has no rows.
    """
    plan = make_plan(experiment, home)
    stages = list(plan.stages.values())
    # The data may not support all the common options.
    with suppress(CragError):
        stages += make_plan(experiment.with_common_options(), home).stages.values()
    by_step: dict[str, list[Stage]] = {}
    for stage in stages:
        by_step.setdefault(stage.step.name, []).append(stage)
    inputs = {name: _inputs(name, alike) for name, alike in by_step.items()}
    readers = Counter(each for names in inputs.values() for each in names)
    graph: dict[str, Node] = {}
    for name in TopologicalSorter(inputs).static_order():
        alike, planned = by_step[name], plan.stages_of(name)
        # The version covers the dumps folder's path but not its files, since a run detects changes to those.
        folder = {"path": str(experiment.data.dumps)} if name == DUMPS.name else {}
        own = {value_digest([code_digest(stage), settings_of(stage) | folder]) for stage in planned}
        version = value_digest([sorted(own), [graph[each].version for each in _inputs(name, planned)]])
        asks, is_monthly = any(each.models for each in alike), any(each.months_from for each in alike)
        implied = {
            each for given in inputs[name] for each in graph[given].before if readers[each] > _FEW_READERS
        }
        before = set(inputs[name]).union(*(graph[each].before for each in inputs[name]))
        shown = [each for each in inputs[name] if each not in implied]
        graph[name] = Node(alike[0].step, shown, before, checks_of(alike), asks, is_monthly, version[:16])
    return graph


def versions_of(graph: dict[str, Node]) -> dict[str, str]:
    versions = {name: node.version for name, node in graph.items()}
    return {**versions, WAREHOUSE: value_digest(versions)[:16]} if graph else {}


def require_within(graph: dict[str, Node], plan: Plan) -> None:
    """Raise if the plan needs a step or a dependency that the graph lacks."""
    for stage in plan.stages.values():
        name = stage.step.name
        if name not in graph or not graph[name].before.issuperset(_inputs(name, [stage])):
            raise CragError(
                f"These settings need {name} in a place that the graph does not have. Put them in the "
                "experiment's file, and reload the definitions."
            )


def _inputs(name: str, stages: list[Stage]) -> list[str]:
    return sorted({each.step.name for stage in stages for each in stage.inputs} - {name})
