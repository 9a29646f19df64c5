"""Makes the plan of an experiment, for any task and with any sweep."""

from crag_assets.crag.extract import ExtractionConfig
from crag_assets.errors import CragError
from crag_assets.experiment.experiment import Experiment
from crag_assets.experiment.sweep import axes_of, combinations
from crag_assets.llm.config import LOCAL, LOCAL_MODEL
from crag_assets.pipeline.stage import Plan
from crag_assets.plans.merging import MergedPlans
from crag_assets.store.home import Home


def make_plan(experiment: Experiment, home: Home) -> Plan:
    """Return all the stages of an experiment. Planning reads no data and downloads nothing."""
    merged = _merged(experiment, home)
    for axis in merged.idle_axes():
        if axis.key not in experiment.sweep:
            continue
        if not experiment.llm and axis not in _merged(experiment.with_llm(), home).idle_axes():
            merged.plan.notice(f"The sweep of {axis.key} is left out, since it needs an LLM.")
        else:
            raise CragError(
                f"No listed system reads '{axis.key}' with these settings, so its sweep would give the same "
                "figures again. List a system that does, or take it out of [sweep]."
            )
    return merged.plan


def _merged(experiment: Experiment, home: Home) -> MergedPlans:
    plans = [(each.names, _plan_combination(each.experiment, home)) for each in combinations(experiment)]
    return MergedPlans(axes_of(experiment), plans)


def _plan_combination(experiment: Experiment, home: Home) -> Plan:
    plan = Plan(experiment.name, experiment.data_dir, home.root)
    if experiment.note:
        plan.notice(experiment.note)
    if experiment.task == "memory":
        from crag_assets.plans.memory.tasks import plan_memory

        plan_memory(plan, experiment)
    elif experiment.task == "linking":
        from crag_assets.plans.linking import plan_attitudes, plan_linker, plan_linking
        from crag_assets.plans.sources import SourcePlanner

        items = SourcePlanner(plan, experiment.data).items()
        plan_linking(plan, plan_linker(plan, items, experiment.linker), experiment)
        plan_attitudes(plan)
    else:
        from crag_assets.plans.systems import plan_systems

        plan_systems(plan, experiment)
    readings = (
        each
        for stage in plan.stages.values()
        for each in stage.args.values()
        if isinstance(each, ExtractionConfig)
    )
    for mode in {each.mode for each in readings}:
        for name in sorted(experiment.extraction.model_fields_set - ExtractionConfig.read_in(mode)):
            plan.notice(f"extraction.{name} is not used in the mode {mode}. Set mode to choose another.")
    if any(model.name == LOCAL for stage in plan.stages.values() for model in stage.models):
        plan.notice(
            f"The embedded model, `{LOCAL}`, is {LOCAL_MODEL}. It is so small that it only demonstrates the "
            "pipeline. For figures to publish, name another: --model NAME --base-url URL."
        )
    return plan
