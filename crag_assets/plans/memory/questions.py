"""The plan of question answering: search, evidence recall, answers and F1."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from crag_assets.llm.messages import CHARS_A_TOKEN
from crag_assets.meminsight import samples
from crag_assets.meminsight.answer import ANSWERS, answer_questions
from crag_assets.meminsight.retrieve import search_turns
from crag_assets.meminsight.scores import score_questions
from crag_assets.memory.search import systems as searches
from crag_assets.pipeline.stage import Stage, TokenEstimate
from crag_assets.plans.memory.planner import (
    READERS,
    SAMPLED_MEMORIES,
    SEARCH_MODES,
    TOKENS_A_PAIR,
    MemoryPlanner,
    VariantName,
    texts_of,
)
from crag_assets.store.tables.conversations import MEMORY_RETRIEVALS, QUESTIONS
from crag_assets.store.tables.results import METRICS

_WITHOUT_LLM = ("bm25", "bm25_neighbours", "dense", "rank_fusion", "hybrid", "hybrid_fitted")
_WHOLE_HISTORY = ("history", "meminsight_comprehensive")
_TOKENS_A_TURN, _TURNS_A_SESSION, _SESSIONS = 41, 22, 27
"""LoCoMo's averages, for estimates."""
_TOKENS_A_LONG_TURN = 250
"""LongMemEval's."""
_INSTRUCTION_TOKENS, _ANSWER_TOKENS, _ATTRIBUTE_TOKENS = 120, 10, 4 * TOKENS_A_PAIR


def plan_questions(planner: MemoryPlanner, path: Path, tuning_slices: bool) -> None:
    """`tuning_slices` reports the conversations that `hybrid` was tuned on apart from the others."""
    memories = planner.memories(path)
    questions = planner.plan.add(
        QUESTIONS, "", READERS[planner.config.dataset].read_questions, {"path": path}
    )
    full = _QuestionSet(planner, planner.task("answer", False), memories, questions, tuning_slices)
    found = {system: full.search(system) for system in planner.systems(*_WITHOUT_LLM)}
    for system, retrievals in found.items():
        full.plan_metrics(full.variant(system), retrievals, may_answer=not planner.is_sample)
    if not planner.experiment.llm:
        answers = ["answers and their F1"] if full.answering else []
        planner.leave_out([*planner.systems(*_WHOLE_HISTORY, *SEARCH_MODES), *answers])
    elif not (full.answering or planner.systems(*SEARCH_MODES)):
        return
    elif planner.is_sample:
        _plan_sample(full, planner.first_sessions(memories), found)
    else:
        full.plan_llm_systems()


def _plan_sample(full: _QuestionSet, kept: Stage, found: dict[str, Stage]) -> None:
    """The systems without an LLM are scored again, on the questions and the memories that the others get."""
    planner, task = full.planner, full.planner.task("answer", True)
    args = {"questions": full.questions, "memories": full.memories, "kept": kept, **planner.sampling}
    questions = planner.add(QUESTIONS, task, samples.sample_questions, args)
    memories = planner.add(
        SAMPLED_MEMORIES, task, samples.rows_with, {"rows": kept, "others": questions, "key": "user_id"}
    )
    sample = _QuestionSet(planner, task, memories, questions)
    for system, retrievals in found.items():
        variant = sample.variant(system)
        if not planner.limits["sessions"]:
            picked = {"rows": retrievals, "others": questions, "key": "question_id"}
            sample.plan_metrics(variant, planner.add(MEMORY_RETRIEVALS, variant, samples.rows_with, picked))
        elif system == "hybrid_fitted":
            planner.plan.notice("hybrid_fitted learns from whole conversations, so the sample leaves it out.")
        else:
            sample.plan_metrics(variant, sample.search(system))
    sample.plan_llm_systems()


@dataclass(frozen=True)
class _QuestionSet:
    """One set of questions and memories, on which all systems are compared."""

    planner: MemoryPlanner
    task: VariantName
    memories: Stage
    questions: Stage
    tuning_slices: bool = False

    @property
    def answering(self) -> list[str]:
        """A table of chats has no right answers to score against."""
        config = self.planner.config
        return [] if config.dataset == "chats" else self.planner.systems(*config.answer.systems)

    def variant(self, system: str) -> VariantName:
        return self.task.then(
            system, system=system, k=None if system in _WHOLE_HISTORY else self.planner.config.answer.k
        )

    def search(self, system: str) -> Stage:
        args: dict[str, Any] = {"memories": self.memories, "questions": self.questions}
        if system == "rank_fusion":
            args = {part: self.search(part) for part in ("bm25", "dense")}
        elif not system.startswith("bm25"):
            args["embedder"] = self.planner.experiment.embedding
        args["config"] = self.planner.config.search
        return self.planner.add(MEMORY_RETRIEVALS, self.variant(system), getattr(searches, system), args)

    def plan_llm_systems(self) -> None:
        planner, answering = self.planner, self.answering
        if "history" in answering:
            self.plan_metrics(self.variant("history"))
        for annotator in planner.annotators:
            annotate = partial(planner.attributes, self.task, annotator=annotator)
            if "meminsight_comprehensive" in answering:
                variant = annotator.labelled(self.variant("meminsight_comprehensive"))
                self.plan_metrics(variant, attributes=annotate(self.memories, "turn"))
            for system in planner.systems(*SEARCH_MODES):
                variant = annotator.labelled(self.variant(system))
                of_turns, of_questions = annotate(self.memories, "turn"), annotate(self.questions, "question")
                args = planner.search_args(system, planner.config.search.depth)
                args |= {"memories": self.memories, "questions": self.questions}
                args |= {"attributes": of_turns, "question_attributes": of_questions}
                found = planner.add(MEMORY_RETRIEVALS, variant, search_turns, args)
                self.plan_metrics(variant, found, of_turns, of_questions)

    def plan_metrics(
        self,
        variant: VariantName,
        retrievals: Stage | None = None,
        attributes: Stage | None = None,
        question_attributes: Stage | None = None,
        *,
        may_answer: bool = True,
    ) -> None:
        """A system's metrics, after its answers if it is one of those that answer."""
        planner, config = self.planner, self.planner.config.answer
        shared: dict[str, Any] = {
            "questions": self.questions,
            **({"retrievals": retrievals, "k": config.k} if retrievals else {}),
        }
        scoring = {**shared, "question_attributes": question_attributes, "tuning_slices": self.tuning_slices}
        scoring["is_locomo"] = planner.config.dataset == "locomo"
        answering = may_answer and variant.labels["system"] in self.answering
        if not (answering and planner.experiment.llm):
            planner.add(METRICS, variant, score_questions, scoring)
            return
        answered, model = planner.with_model(variant, "answer")
        max_chars = planner.max_chars(model)
        args = {**shared, "memories": self.memories, "attributes": attributes}
        args |= {"ask": model, "prompts": config.prompts, "max_chars": max_chars}
        estimate = self._estimate(retrievals is None, attributes is not None, max_chars)
        answers = planner.add(ANSWERS, answered, answer_questions, args, estimate=estimate)
        planner.add(METRICS, answered, score_questions, {**scoring, "answers": answers})

    def _estimate(self, is_whole: bool, annotated: bool, max_chars: int | None) -> TokenEstimate:
        is_locomo = self.planner.config.dataset == "locomo"
        if is_whole and not is_locomo:  # each question has a history of its own
            texts = partial(_histories, annotated, max_chars)
            return TokenEstimate(
                self.memories, texts, _INSTRUCTION_TOKENS, _ANSWER_TOKENS, _INSTRUCTION_TOKENS
            )
        whole = (self.planner.limits["sessions"] or _SESSIONS) * _TURNS_A_SESSION
        turns = whole if is_whole else self.planner.config.answer.k
        tokens = turns * (
            (_TOKENS_A_TURN if is_locomo else _TOKENS_A_LONG_TURN) + (_ATTRIBUTE_TOKENS if annotated else 0)
        )
        tokens = min(tokens, max_chars // CHARS_A_TOKEN) if max_chars else tokens
        shared = _INSTRUCTION_TOKENS + (tokens if is_whole else 0)
        return TokenEstimate(
            self.questions,
            texts_of("question"),
            prompt_tokens=_INSTRUCTION_TOKENS + tokens,
            reply_tokens=_ANSWER_TOKENS,
            shared_tokens=shared,
        )


def _histories(annotated: bool, max_chars: int | None, memories: Any) -> list[str]:
    """A text as long as each user's whole history in a prompt."""
    extra = len("(20 May 2023) assistant: ") + annotated * _ATTRIBUTE_TOKENS * CHARS_A_TOKEN
    sizes = (memories.text.str.len() + extra).groupby(memories.user_id).sum()
    return ["x" * size for size in sizes.clip(upper=max_chars)]
