"""The plan of event summaries and their G-Eval."""

from pathlib import Path
from typing import Any

from crag_assets.meminsight.judge import judge_summaries
from crag_assets.meminsight.samples import sample_sessions
from crag_assets.meminsight.scores import score_summaries
from crag_assets.meminsight.summarise import SUMMARIES, summarise_sessions
from crag_assets.pipeline.stage import Stage, TokenEstimate
from crag_assets.plans.memory.planner import SAMPLED_MEMORIES, MemoryPlanner, VariantName, texts_of
from crag_assets.sources.locomo import read_event_labels
from crag_assets.store.tables.conversations import EVENT_LABELS
from crag_assets.store.tables.results import METRICS


def plan_summaries(planner: MemoryPlanner, path: Path) -> None:
    if not planner.experiment.llm:
        planner.leave_out(["event summaries"])
        return
    config = planner.config.summarise
    task = planner.task("summarise", planner.is_sample)
    labels = planner.plan.add(EVENT_LABELS, "", read_event_labels, {"path": path})
    sampled = {"kept": planner.first_sessions(planner.memories(path)), "labels": labels, **planner.sampling}
    memories = planner.add(SAMPLED_MEMORIES, task, sample_sessions, sampled)
    if planner.systems("history"):
        _plan_system(planner, task.then("history", system="history"), memories, labels, {})
    for annotator in planner.annotators:
        for granularity in config.granularities:
            for system in planner.systems("meminsight_events", "meminsight_events_dialogue"):
                variant = task.then(system, system=system).then(granularity, granularity=granularity)
                args = {
                    "attributes": planner.attributes(task, memories, granularity, annotator),
                    "event_names": config.event_names,
                    "with_dialogue": system.endswith("_dialogue"),
                }
                _plan_system(planner, annotator.labelled(variant), memories, labels, args)


def _plan_system(
    planner: MemoryPlanner, system: VariantName, memories: Stage, labels: Stage, args: dict[str, Any]
) -> None:
    config = planner.config.summarise
    if args.get("with_dialogue", True):
        writing = TokenEstimate(memories, texts_of("session"), 50, 70, 50)
    else:
        writing = TokenEstimate(memories, _sessions, 250, 70, 50)
    variant, model = planner.with_model(system, "summarise", config.judge)
    told = {"ask": model, "instruction": config.instruction, "max_chars": planner.max_chars(model)}
    summaries = planner.add(
        SUMMARIES, variant, summarise_sessions, {"memories": memories, **told, **args}, estimate=writing
    )
    judging = TokenEstimate(memories, _sessions, 200, 2, 100)
    judgements = planner.judgements(
        variant, model, judge_summaries, {"summaries": summaries, "labels": labels}, config.judge, judging
    )
    planner.add(METRICS, variant, score_summaries, {"summaries": summaries, "judgements": judgements})


def _sessions(memories: Any) -> list[str]:
    return memories["session_id"].unique().tolist()
