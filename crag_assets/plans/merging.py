"""Merges the plans of a sweep's combinations into one plan.

Stages that are identical in several combinations become one. Each stage is then named after the swept settings on
which it depends. The planners therefore need not know which settings can be swept.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from crag_assets.evaluate.repeats import mean_of_repeats
from crag_assets.experiment.sweep import REPEAT, Axis
from crag_assets.experiment.variant_names import as_id
from crag_assets.llm.config import EndpointConfig
from crag_assets.pipeline.keys import as_json_data
from crag_assets.pipeline.stage import ByMonth, Files, Plan, Stage, map_leaves, unwrapped, with_inputs
from crag_assets.store.tables.results import METRICS

Names = Mapping[str, str]
"""A combination is identified by the name of its value on each axis."""

_SCORED_ON = ("targets", "queries", "sampled_queries", "questions", "memory_cases", "sampled_memories")
"""These steps decide which turns and targets are scored. Variants that differ in one must not be compared."""


@dataclass(eq=False)
class _Copies:
    """The identical copies of one stage, and the combinations whose plans have them."""

    stages: list[Stage] = field(default_factory=list)
    combinations: list[Names] = field(default_factory=list)


class MergedPlans:
    def __init__(self, axes: Sequence[Axis], plans: Sequence[tuple[Names, Plan]]) -> None:
        self._axes, self._plans = [axis for axis in axes if len(axis.values) > 1], plans
        self._copies: dict[Stage, _Copies] = {}
        self._by_name: dict[str, dict[str, _Copies]] = defaultdict(dict)
        # Earlier repeats go first, so that a stage which several repeats share is named after the earliest.
        for names, plan in sorted(plans, key=lambda each: int(each[0][REPEAT])):
            for stage in plan.stages.values():
                copies = self._by_name[stage.name].setdefault(self._identity(stage), _Copies())
                copies.stages.append(stage)
                copies.combinations.append(names)
                self._copies[stage] = copies
        first = plans[0][1]
        self.plan = Plan(first.experiment, first.data_dir, first.home)
        self.plan.notices = [*dict.fromkeys(text for _, plan in plans for text in plan.notices)]
        self.plan.fetches = [fetch for _, plan in plans for fetch in plan.fetches]
        self.plan.requirements = [check for _, plan in plans for check in plan.requirements]
        self._depends_on, self._merged = cache(self._find_axes), cache(self._merge)
        for stage in self._in_order():
            self._merged(self._copies[stage])

    def idle_axes(self) -> list[Axis]:
        """Return the axes whose values all lead to the same results."""

        def results(plan: Plan) -> frozenset[_Copies]:
            return frozenset(
                self._copies[stage] for stage in plan.stages_of(METRICS.name) or plan.stages.values()
            )

        outcomes = [(names, results(plan)) for names, plan in self._plans]
        return [axis for axis in self._axes if not _varies(outcomes, axis.key)]

    def _identity(self, stage: Stage) -> str:
        """Return a text that is equal for stages with the same function, settings and inputs."""

        def identify(value: Any) -> Any:
            given = unwrapped(value)
            if isinstance(given, Stage):
                return id(self._copies[given])
            return given.reply_settings if isinstance(given, EndpointConfig) else repr(given)

        args = {name: value for name, value in stage.args.items() if name != stage.pooled}
        return repr([stage.compute, as_json_data(args, identify)])

    def _in_order(self) -> list[Stage]:
        """Put the metrics last, grouped by system. Those of later repeats are left out, as the first averages them."""
        scored = [stage for stage in self._copies if stage.table is METRICS]
        systems = [*dict.fromkeys(stage.labels.get("system") for stage in scored)]
        first = (stage for stage in scored if self._copies[stage].combinations[0][REPEAT] == "1")
        return [
            *(stage for stage in self._copies if stage.table is not METRICS),
            *sorted(first, key=lambda stage: systems.index(stage.labels.get("system"))),
        ]

    def _find_axes(self, name: str) -> list[Axis]:
        """Return the axes along which the stages of this name differ."""
        outcomes = [
            (names, copies) for copies in self._by_name[name].values() for names in copies.combinations
        ]
        return [axis for axis in self._axes if len(self._by_name[name]) > 1 and _varies(outcomes, axis.key)]

    def _merge(self, copies: _Copies) -> Stage:
        """Add one stage for these copies to the merged plan, named and labelled by the axes that it depends on."""
        stage, names = copies.stages[0], copies.combinations[0]
        compute, args, estimate = stage.compute, self._rewired(stage.args), stage.estimate
        if stage.pooled:
            gathered = (self._rewired(each.args[stage.pooled]) for each in copies.stages)
            args[stage.pooled] = [*dict.fromkeys(given for each in gathered for given in each)]
            estimate = estimate and estimate.for_pool(len(args[stage.pooled]))
        if stage.table is METRICS and (later := self._later_repeats(copies)):
            differing = [{key: value for key, value in each.items() if value != args[key]} for each in later]
            compute, args = mean_of_repeats, {**args, "score": compute, "later": differing}

        axes, labels = self._depends_on(stage.name), dict(stage.labels)
        swept = [axis for axis in axes if axis.key != REPEAT]
        parts = [stage.variant_id.partition("/")[2], _in_id(swept, names)]
        if swept:
            labels["swept"] = _described(swept, names)
            labels["sweep"] = {axis.key: axis.values[names[axis.key]] for axis in swept}
        if len(swept) < len(axes) and names[REPEAT] != "1":
            parts.append(f"{REPEAT} {names[REPEAT]}")
            labels[REPEAT] = int(names[REPEAT])
        if swept and "turn_set" in labels and (apart := self._axes_of_turn_set(stage)):
            labels["turn_set"] += f" ({_described(apart, names)})"
        return self.plan.add(
            stage.step,
            "/".join(parts),
            compute,
            args,
            labels=labels,
            load=stage.load,
            checks=stage.checks,
            estimate=estimate and replace(estimate, over=self._rewired(estimate.over)),
            at_once=stage.at_once,
        )

    def _rewired(self, args: Any) -> Any:
        """Replace the stages among the arguments by their merged stages."""

        def rewire(value: Any) -> Any:
            if isinstance(value, Files | ByMonth):
                return replace(value, stage=rewire(value.stage))
            return self._merged(self._copies[value]) if isinstance(value, Stage) else value

        return map_leaves(args, rewire)

    def _later_repeats(self, first: _Copies) -> list[dict[str, Any]]:
        """Return the same stage's arguments in each later repeat. There are none if nothing before it is random."""
        wanted = _without(first.combinations[0], REPEAT)
        by_repeat = {
            int(names[REPEAT]): copies
            for copies in self._by_name[first.stages[0].name].values()
            for names in copies.combinations
            if copies is not first and _without(names, REPEAT) == wanted
        }
        return [self._rewired(by_repeat[repeat].stages[0].args) for repeat in sorted(by_repeat)]

    def _axes_of_turn_set(self, stage: Stage) -> list[Axis]:
        """Return the axes that change the turns or targets on which this stage is scored."""
        deciding = (each for each in with_inputs(stage) if each.step.name in _SCORED_ON)
        keys = {axis.key for each in deciding for axis in self._depends_on(each.name)}
        return [axis for axis in self._axes if axis.key in keys]


def _varies(outcomes: Iterable[tuple[Names, Any]], key: str) -> bool:
    """Check whether two combinations that differ only on this axis have different outcomes."""
    seen: dict[tuple[str, ...], Any] = {}
    return any(seen.setdefault(_without(names, key), outcome) != outcome for names, outcome in outcomes)


def _without(names: Names, key: str) -> tuple[str, ...]:
    return tuple(name for each, name in names.items() if each != key)


def _described(axes: Sequence[Axis], names: Names) -> str:
    return ", ".join(f"{axis.title} {names[axis.key]}" for axis in axes)


def _in_id(axes: Sequence[Axis], names: Names) -> str:
    return as_id(_described(axes, names)).replace("/", " ")
