"""The plan of an experiment whose task is `memory`."""

from crag_assets.errors import CragError
from crag_assets.experiment.experiment import Experiment
from crag_assets.pipeline.stage import Plan
from crag_assets.plans.memory.planner import READERS, MemoryPlanner
from crag_assets.plans.memory.questions import plan_questions
from crag_assets.plans.memory.summaries import plan_summaries
from crag_assets.sources.public import LOCOMO, LONGMEMEVAL
from crag_assets.store.tables.results import METRICS


def plan_memory(plan: Plan, experiment: Experiment) -> None:
    config = experiment.memory
    plan.labels |= {"dataset": config.dataset, "split": "test", "protocol": "default"}
    planner = MemoryPlanner(plan, experiment)
    if config.dataset in READERS:
        path = config.path or plan.public_file(LOCOMO if config.dataset == "locomo" else LONGMEMEVAL)
        if "answer" in config.tasks:
            plan_questions(planner, path, tuning_slices=path.name == "locomo10.json")
        if "summarise" in config.tasks and config.dataset == "locomo":
            plan_summaries(planner, path)
    else:
        from crag_assets.plans.memory.recommendations import plan_recommendations

        plan_recommendations(planner)
    if not plan.stages_of(METRICS.name):
        cure = (
            "Change memory.systems or memory.tasks."
            if experiment.llm
            else "They need a model: drop --model none."
        )
        raise CragError(f"None of memory.systems can run in {experiment.name}. {cure}")
