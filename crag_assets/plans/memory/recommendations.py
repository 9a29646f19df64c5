"""The plan of recommendation from memory."""

from dataclasses import dataclass, replace
from typing import Any

from crag_assets.meminsight.annotate import annotate_items, remembered_items
from crag_assets.meminsight.attributes import ATTRIBUTES
from crag_assets.meminsight.cases import returning_cases
from crag_assets.meminsight.judge import judge_recommendations
from crag_assets.meminsight.recommend import MEMORY_RECOMMENDATIONS, recommend_from_memory, recommend_recent
from crag_assets.meminsight.retrieve import search_histories
from crag_assets.meminsight.samples import sample_cases
from crag_assets.meminsight.scores import score_recommendations
from crag_assets.pipeline.stage import Stage, TokenEstimate
from crag_assets.plans.linking import plan_linker
from crag_assets.plans.memory.planner import (
    SEARCH_MODES,
    TOKENS_A_PAIR,
    AnnotationPass,
    MemoryPlanner,
    VariantName,
    texts_of,
)
from crag_assets.plans.sources import plan_source
from crag_assets.sources import llm_redial
from crag_assets.store.tables.conversations import MEMORY_CASES, MEMORY_RETRIEVALS
from crag_assets.store.tables.results import METRICS
from crag_assets.store.tables.sources import ITEMS

_ANNOTATED = ("meminsight_comprehensive", *SEARCH_MODES)
_EMBEDDED_HISTORY = 15
_USUAL_HISTORY, _TOKENS_A_TITLE, _TOKENS_AN_ITEM = 100, 9, 80
"""For estimates."""


def plan_recommendations(planner: MemoryPlanner) -> None:
    items, cases = _plan_cases(planner)
    task = planner.task("recommend", False)
    _plan_recent(planner, task, items, cases)
    if not planner.experiment.llm:
        planner.leave_out(planner.systems("zero_shot", "history", *_ANNOTATED))
        return
    newest = planner.config.recommend.max_history or (
        _EMBEDDED_HISTORY if planner.has_embedded_annotator else None
    )
    if newest:
        planner.plan.notice(
            f"The sample remembers only each user's newest {newest} items (memory.recommend.max_history)."
        )
    if newest or planner.experiment.sample_size:
        task = planner.task("recommend", True)
        cases = planner.add(
            MEMORY_CASES, task, sample_cases, {"cases": cases, "max_history": newest, **planner.sampling}
        )
        _plan_recent(planner, task, items, cases)
    compared = _CaseSet(planner, task, items, cases, newest or _USUAL_HISTORY)
    for system in planner.systems("zero_shot", "history"):
        compared.plan_metrics(task.then(system, system=system))
    for annotator in planner.annotators:
        for system in planner.systems(*_ANNOTATED):
            compared.plan_annotated(system, annotator)


def _plan_cases(planner: MemoryPlanner) -> tuple[Stage, Stage]:
    plan, experiment, folder = planner.plan, planner.experiment, planner.config.path
    if folder:
        item_map = {"item_map": folder / "item_map.json"}
        files = {"users": folder / "final_data.jsonl", "conversations": folder / "Conversation.txt"}
        items = plan.add(ITEMS, "", llm_redial.read_items, item_map)
        return items, plan.add(MEMORY_CASES, "", llm_redial.read_cases, files | item_map)
    source = plan_source(plan, experiment.data.model_copy(update={"kind": "redial"}))
    plan.notice(
        "Each case is one turn of a ReDial test dialogue, and its memory is that seeker's earlier test dialogues. "
        "These figures are not comparable with standard ReDial results."
    )
    cases = plan.add(MEMORY_CASES, "", returning_cases, {"turns": source.turns, "mentions": source.marks})
    return source.items, cases


def _plan_recent(planner: MemoryPlanner, task: VariantName, items: Stage, cases: Stage) -> None:
    if planner.systems("recent"):
        variant = task.then("recent", system="recent")
        listed = planner.add(
            MEMORY_RECOMMENDATIONS, variant, recommend_recent, {"cases": cases, "items": items}
        )
        planner.add(METRICS, variant, score_recommendations, {"recommendations": listed, "cases": cases})


@dataclass(frozen=True)
class _CaseSet:
    """One set of cases, on which all systems are compared."""

    planner: MemoryPlanner
    task: VariantName
    items: Stage
    cases: Stage
    history_size: int

    def plan_annotated(self, system: str, annotator: AnnotationPass) -> None:
        planner, k = self.planner, self.planner.config.recommend.k
        given = {"cases": self.cases, "items": self.items}
        estimate = planner.annotation_estimate(self.cases, "entity")
        attributes = planner.add(
            ATTRIBUTES,
            annotator.labelled(self.task.then("entity")),
            annotate_items,
            {"rows": self.cases, "items": self.items, **planner.annotation_args(annotator)},
            estimate=replace(
                estimate, texts=remembered_items, prompt_tokens=estimate.prompt_tokens + _TOKENS_AN_ITEM
            ),
        )
        variant = annotator.labelled(self.task.then(system, system=system))
        if system not in SEARCH_MODES:
            self.plan_metrics(variant, attributes=attributes)
            return
        variant = variant.then(k=k)
        annotated = {
            "attributes": attributes,
            "case_attributes": planner.attributes(self.task, self.cases, "request", annotator),
        }
        found = planner.add(
            MEMORY_RETRIEVALS, variant, search_histories, given | annotated | planner.search_args(system, k)
        )
        self.plan_metrics(variant, retrievals=found, k=k, **annotated)

    def plan_metrics(self, system: VariantName, **memory: Any) -> None:
        planner, experiment, config = self.planner, self.planner.experiment, self.planner.config.recommend
        linker = plan_linker(planner.plan, self.items, experiment.linker)
        given = {"cases": self.cases, "items": self.items, "item_kind": experiment.item_kind}
        shown = 0 if system.labels["system"] == "zero_shot" else memory.get("k", self.history_size)
        tokens = shown * (_TOKENS_A_TITLE + (5 * TOKENS_A_PAIR if "attributes" in memory else 0))
        dialogues = TokenEstimate(self.cases, texts_of("request"), 80, 2, 80)
        variant, model = planner.with_model(system, "recommend", config.judge)
        args = {"linker": linker, "ask": model, "instruction": config.instruction, **given, **memory}
        if shown:
            args |= {"opening": config.opening, "max_chars": planner.max_chars(model)}
        estimate = replace(dialogues, prompt_tokens=80 + tokens, reply_tokens=10 * _TOKENS_A_TITLE)
        listed = planner.add(MEMORY_RECOMMENDATIONS, variant, recommend_from_memory, args, estimate=estimate)
        scored = {"recommendations": listed, "cases": self.cases}
        judged = planner.judgements(
            variant, model, judge_recommendations, scored | given, config.judge, dialogues
        )
        planner.add(METRICS, variant, score_recommendations, {**scored, "judgements": judged})
