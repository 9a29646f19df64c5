"""What the plans of MemInsight's three tasks share: who annotates, who judges, and on how much."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

from crag_assets.errors import CragError
from crag_assets.experiment.experiment import Experiment
from crag_assets.llm.config import ModelConfig
from crag_assets.llm.messages import CHARS_A_TOKEN
from crag_assets.meminsight.annotate import Order, annotate_rows, opening_messages, pair_limit
from crag_assets.meminsight.attributes import ATTRIBUTES
from crag_assets.meminsight.judge import JUDGEMENTS, JudgeConfig
from crag_assets.meminsight.retrieve import Mode
from crag_assets.meminsight.samples import first_memories
from crag_assets.meminsight.texts import SubjectKind, subject_texts
from crag_assets.pipeline.stage import Plan, Stage, Step, TokenEstimate
from crag_assets.sources import chats, locomo, longmemeval
from crag_assets.store.schema import Table
from crag_assets.store.tables.conversations import MEMORIES

SAMPLED_MEMORIES = Step("sampled_memories", MEMORIES, "The memories of the sample that the LLM gets.")
READERS = {"locomo": locomo, "longmemeval": longmemeval, "chats": chats}
"""The data sets of questions. Each module has `read_memories` and `read_questions`."""
SEARCH_MODES = {f"meminsight_{mode}": mode for mode in get_args(Mode)}
TOKENS_A_PAIR = 8
_EMBEDDED_CONVERSATIONS, _EMBEDDED_SESSIONS = 1, 2


@dataclass(frozen=True)
class VariantName:
    """A variant's name and labels. The task, the system and the model each add their part with `then`."""

    name: str
    labels: Mapping[str, Any]

    def then(self, part: str = "", **labels: Any) -> VariantName:
        return VariantName(f"{self.name}/{part.replace('/', '_')}", {**self.labels, **labels})


@dataclass(frozen=True)
class AnnotationPass:
    """One model that annotates all the memories in one order."""

    model: ModelConfig
    order: Order
    name: str
    """What tells it from the experiment's other annotators."""

    def labelled(self, variant: VariantName) -> VariantName:
        label = self.model.label
        return variant.then(self.name, order=self.order, annotator=label, model=label, mode="faithful")


class MemoryPlanner:
    def __init__(self, plan: Plan, experiment: Experiment) -> None:
        self.plan, self.experiment, self.config = plan, experiment, experiment.memory
        self.annotators = self._annotators()
        self.has_embedded_annotator = embedded = any(
            annotator.model.is_embedded for annotator in self.annotators
        )
        self.limits = {
            "conversations": self.config.conversations or (_EMBEDDED_CONVERSATIONS if embedded else None),
            "sessions": self.config.sessions or (_EMBEDDED_SESSIONS if embedded else None),
        }
        self.sampling = {"n": experiment.sample_size, "seed": experiment.seed}
        self.is_sample = bool(experiment.llm) and any([experiment.sample_size, *self.limits.values()])
        """Whether the LLM stages get less than all of the conversations."""

    def add(
        self,
        table: Table | Step,
        variant: VariantName,
        compute: Callable[..., Any],
        args: Mapping[str, Any],
        **options: Any,
    ) -> Stage:
        return self.plan.add(table, variant.name, compute, args, labels=variant.labels, **options)

    def systems(self, *names: str) -> list[str]:
        return [name for name in names if name in self.config.systems]

    def leave_out(self, what: Iterable[str]) -> None:
        if names := ", ".join(what):
            self.plan.notice(f"Left out, because they need an LLM: {names}.")

    def with_model(
        self, variant: VariantName, stage: str, judged: JudgeConfig | None = None
    ) -> tuple[VariantName, ModelConfig]:
        """The variant of the model that does this stage. Only in a sweep of models does its name say which."""
        model = self.experiment.model_for(stage)
        assert model
        is_named = self.experiment.sweeps_models and stage not in self.experiment.stage_models
        mode = "odds" if judged and judged.criteria and self._weighs_grades else "faithful"
        return variant.then(model.label if is_named else "", model=model.label, mode=mode), model

    @property
    def _weighs_grades(self) -> bool:
        return self.experiment.mode_of(self._shared_model("judge")) == "odds"

    def _shared_model(self, stage: str) -> ModelConfig | None:
        """In a sweep of models the first does this stage for all, so that they differ in the task alone."""
        models = map(
            ModelConfig.model_validate, self.experiment.swept("model") if self.experiment.llm else ()
        )
        return self.experiment.model_copy(update={"models": tuple(models)}).model_for(stage)

    def _annotators(self) -> list[AnnotationPass]:
        first = self._shared_model("annotate")
        models = (
            _distinct([first, *map(self.experiment.repeated, self.config.other_annotators)]) if first else []
        )
        return [
            AnnotationPass(model, order, f"{order}_by_{model.label}" if index else order)
            for index, model in enumerate(models)
            for order in dict.fromkeys(self.config.orders)
        ]

    def max_chars(self, model: ModelConfig) -> int | None:
        """At some four characters a token, this leaves half the context for the rest and for denser text."""
        limit = self.config.max_chars or (2 * model.context_tokens if model.is_embedded else None)
        if limit:
            self.plan.notice(
                f"A prompt to {model.label} holds at most {limit:,} characters of memories. Where a system had "
                "more, the oldest or lowest ranked were left out, and its metric memories_omitted counts them."
            )
        return limit

    def memories(self, path: Path) -> Stage:
        return self.plan.add(MEMORIES, "", READERS[self.config.dataset].read_memories, {"path": path})

    def first_sessions(self, memories: Stage) -> Stage:
        """The conversations and sessions that the LLM stages get."""
        if not any(self.limits.values()):
            return memories
        set_by = ", ".join(f"memory.{name} = {value}" for name, value in self.limits.items() if value)
        self.plan.notice(f"The LLM stages get only the start of the data ({set_by}). Raise that for more.")
        return self.plan.add(MEMORIES, "first", first_memories, {"memories": memories, **self.limits})

    def task(self, name: str, is_sample: bool) -> VariantName:
        labels = {"task": name, "turn_set": "sample" if is_sample else "full", "model": "none"}
        return VariantName(f"{name}/sample" if is_sample else name, labels)

    def annotation_args(self, annotator: AnnotationPass) -> dict[str, Any]:
        settings = {"config": self.config.annotation, "item_kind": self.experiment.item_kind}
        return {"ask": annotator.model, "order": annotator.order, **settings}

    def annotation_estimate(self, rows: Stage, kind: SubjectKind) -> TokenEstimate:
        config = self.config.annotation
        opening = opening_messages(config, kind, "priority", self.experiment.item_kind)
        shared = sum(len(text) // CHARS_A_TOKEN + 5 for _, text in opening)
        written = pair_limit(config, kind) * TOKENS_A_PAIR * 2 // 3
        return TokenEstimate(rows, texts_of(kind), shared, written, shared)

    def attributes(
        self, task: VariantName, rows: Stage, kind: SubjectKind, annotator: AnnotationPass
    ) -> Stage:
        args = {"rows": rows, "kind": kind, **self.annotation_args(annotator)}
        variant = annotator.labelled(task.then(kind))
        return self.add(
            ATTRIBUTES, variant, annotate_rows, args, estimate=self.annotation_estimate(rows, kind)
        )

    def search_args(self, system: str, depth: int) -> dict[str, Any]:
        mode = SEARCH_MODES[system]
        return {
            "mode": mode,
            "depth": depth,
            "embedder": None if mode == "attribute" else self.experiment.embedding,
        }

    def judgements(
        self,
        variant: VariantName,
        author: ModelConfig,
        compute: Callable[..., Any],
        args: Mapping[str, Any],
        config: JudgeConfig,
        estimate: TokenEstimate,
    ) -> Stage | None:
        """One judge grades every system. `estimate` is that of one criterion."""
        judge = self._shared_model("judge")
        if judge is None or not config.criteria:
            return None
        own_work = judge.label == author.label
        if own_work:
            self.plan.notice(
                f"Self-judged: {judge.label} graded its own output, which tends to flatter it. "
                "Name another model in stage_models.judge."
            )
        each = replace(estimate, texts=lambda rows: [*estimate.texts(rows)] * len(config.criteria))
        judged = variant.then(judge=judge.label, self_judged=own_work)
        args = {**args, "ask": judge, "config": config, "odds": self._weighs_grades}
        return self.add(JUDGEMENTS, judged, compute, args, estimate=each)


def texts_of(kind: SubjectKind) -> Callable[[Any], list[str]]:
    """For a `TokenEstimate` of one request a subject."""
    return lambda rows: list(subject_texts(rows, kind).values())


def _distinct(models: Iterable[ModelConfig | None]) -> list[ModelConfig]:
    found: dict[str, ModelConfig] = {}
    for model in filter(None, models):
        if found.setdefault(model.label, model) != model:
            raise CragError(f"Two models are named {model.label}, so their results could not be told apart.")
    return list(found.values())
