"""The stages of systems that ask an LLM, for one model on one set of turns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from crag_assets.crag import labelling
from crag_assets.crag import step as running
from crag_assets.crag.recommend import STEP as RECOMMEND
from crag_assets.crag.recommend import Ending
from crag_assets.crag.seed import STEP as SEED
from crag_assets.crag.step import LlmStep
from crag_assets.crag.systems import CRAG, System
from crag_assets.evaluate.protocols import Family
from crag_assets.llm.config import ModelConfig
from crag_assets.meminsight.annotate import ATTRIBUTES, annotate_items, attribute_strings
from crag_assets.pipeline.stage import Stage, Step
from crag_assets.plans import token_estimates
from crag_assets.plans.shared import RetrieverChoice, SharedStages, prefix
from crag_assets.store.schema import Table
from crag_assets.store.tables.recommending import QUERIES
from crag_assets.store.tables.sources import MENTIONS

CONTEXT_MENTIONS = Step(
    "context_mentions", MENTIONS, "The items and attitudes that the LLM reads in each query's dialogue."
)
CONTEXT_QUERIES = Step("context_queries", QUERIES, "The queries, with the likes that the LLM read in them.")
SEEDED_QUERIES = Step("seeded_queries", QUERIES, "The queries, with guessed likes where a dialogue has none.")


@dataclass(frozen=True)
class Variant:
    """A system with one value of each setting that is swept. Those that differ only late share their early stages."""

    system: System
    retriever: RetrieverChoice | None = None
    k: int = 0
    ending: Ending | None = None
    """None when nothing is retrieved."""

    @property
    def steps(self) -> list[LlmStep]:
        return self.system.llm_steps(retrieves=bool(self.k))

    @property
    def source(self) -> str:
        """Names what is retrieved from; nothing for the paper's own EASE."""
        if not self.retriever:
            return "memory" * self.system.remembers
        name = "" if self.retriever.name == CRAG.retriever else self.retriever.name
        return f"{name}{self.retriever.suffix}{'_memory' * self.system.remembers}"

    def name(self, steps: Sequence[LlmStep]) -> str:
        """That of the stage in which these steps end."""
        done, name = [step.name for step in steps], f"{self.source}/k{self.k}"
        if self.k and RECOMMEND in steps:
            name += f"_{self.ending}{'' if 'reflect' in done else '_unreflected'}"
        return name + "".join(f"_{each}" for each in done[:-1] if each not in CRAG.steps)


class Chains:
    def __init__(
        self, shared: SharedStages, family: Family, model: ModelConfig, variants: Sequence[Variant]
    ) -> None:
        self.shared, self.family, self.model, self.variants = shared, family, model, variants
        self.experiment = shared.experiment
        self.stem = f"{prefix(family)}/{model.label if len(self.experiment.llms) > 1 else ''}"
        self.sample = shared.sample(family)
        self.lists = cache(self._lists)

    def _lists(self, variant: Variant, done: int) -> Stage | None:
        """The variant's lists after so many of its steps."""
        return self._step(variant, done) if done else self._retrievals(variant)

    def _retrievals(self, variant: Variant) -> Stage | None:
        if not variant.retriever:
            return None
        reads, queries = variant.retriever.method.reads, self.sample
        if reads != "text":
            queries = self._prompted(variant) if variant.system.remembers else self._read()
        if reads == "likes":
            name = f"seeded{'_memory' * variant.system.remembers}"
            queries = self._asking(SEED, name, Variant(variant.system), queries, None, SEEDED_QUERIES)
        return self.shared.retrievals(
            self.family, f"{self.stem}/{variant.name([])}", variant.retriever, queries, variant.k
        )

    def _step(self, variant: Variant, done: int) -> Stage:
        steps = variant.steps[:done]
        step, name, lists = steps[-1], variant.name(steps), self.lists(variant, done - 1)
        labels = {"k": variant.k, **({"ending": variant.ending} if step.writes else {})}
        if self.experiment.mode == "thrifty" and step.is_per_item:
            alike = [
                each for each in self.variants if each.source == variant.source and each.steps[:done] == steps
            ]
            if (deepest := max(alike, key=lambda each: each.k)).k > variant.k:
                args: dict[str, Any] = {"rows": self.lists(deepest, done), "k": variant.k}
                return self._add(step.table, name, running.first_k, args, labels=labels)
        if self.experiment.mode == "thrifty" and step.from_pool:
            pool = self._pool(step, variant)
            args = {"apply": step.from_pool, "table": step.table, "lists": lists, "pool": pool}
            return self._add(step.table, name, running.apply_pool, args)
        return self._asking(step, name, variant, self._prompted(variant), lists, labels=labels)

    def _pool(self, step: LlmStep, variant: Variant) -> Stage:
        remembers = variant.system.remembers
        alike = (each for each in self.variants if step in each.steps and each.system.remembers == remembers)
        lists = [*dict.fromkeys(self.lists(each, each.steps.index(step)) for each in alike)]
        return self._asking(step, f"pool{'_memory' * remembers}", variant, self._prompted(variant), lists)

    def _asking(
        self,
        step: LlmStep,
        name: str,
        variant: Variant,
        queries: Stage,
        lists: Any,
        asset: Step | None = None,
        **options: Any,
    ) -> Stage:
        shared, catalog = self.shared, self.shared.catalog(self.family)
        describes = bool(variant.retriever and variant.retriever.method.reads == "text")
        args = step.arguments(
            queries=queries,
            lists=lists,
            ask=self.experiment.model_for(step.name, self.model),
            titles=catalog,
            catalog=catalog,
            **self.experiment.step_settings(step, variant.ending, describes),
        )
        if step.takes("catalog"):
            args["linker"] = shared.linker
        if step.takes("attributes") and variant.system.remembers:
            args |= {"attributes": self._attributes(name, lists, variant.k), "as_text": attribute_strings}
        if step.takes("descriptions") and describes:
            args["items"] = shared.items
        if step.writes:
            hint = variant.k * (token_estimates.PLOT_TOKENS if describes else token_estimates.TITLE_TOKENS)
            count = step.count or self.experiment.titles
            estimate = token_estimates.listing(
                self.sample, args["prompt"], count, hint, unliked_only=step is SEED
            )
        else:
            is_written = any(each.writes for each in variant.steps[: variant.steps.index(step)])
            count = (self.experiment.titles if is_written else variant.k) * (
                min(len(lists), 3) if isinstance(lists, list) else 1
            )
            estimate = token_estimates.judging(self.sample, args["prompt"], count)
        args |= {"run": step.run, "table": step.table}
        return self._add(asset or step.table, name, running.run_on_tables, args, estimate=estimate, **options)

    def _add(
        self, step: Table | Step, name: str, compute: Any, args: dict[str, Any], **options: Any
    ) -> Stage:
        return self.shared.plan.add(step, f"{self.stem}/{name}", compute, args, **options)

    def _read(self) -> Stage:
        """The sample as the model reads it. The authors' release brings its own reading."""
        shared, marks = self.shared, self.shared.source.marks
        if self.experiment.data.kind == "crag_release":
            return self.sample
        args: dict[str, Any] = {
            "queries": self.sample,
            "ask": self.experiment.model_for("extract", self.model),
            "config": shared.extraction,
        }
        args |= {"marks": marks} if marks else {"linker": shared.linker}
        estimate = token_estimates.reading_context(self.sample, shared.extraction, marked=bool(marks))
        read = labelling.judge_context if marks else labelling.read_context
        mentions = self._add(CONTEXT_MENTIONS, "read", read, args, estimate=estimate)
        args = {"queries": self.sample, "mentions": mentions, "threshold": self.experiment.positive}
        return self._add(CONTEXT_QUERIES, "read", labelling.reread_queries, args)

    def _prompted(self, variant: Variant) -> Stage:
        """The queries that prompts are written from."""
        if not variant.system.remembers:
            return self.sample
        return self.shared.remembering(f"{self.stem}/read_memory", self._read())

    def _attributes(self, name: str, retrievals: Stage, k: int) -> Stage:
        args = {
            "rows": retrievals,
            "items": self.shared.items,
            "order": "priority",
            "ask": self.experiment.model_for("annotate", self.model),
            "config": self.experiment.memory.annotation,
            "item_kind": self.experiment.item_kind,
        }
        estimate = token_estimates.annotating(
            self.shared.catalog(self.family), self.experiment.sample_size, k
        )
        return self._add(ATTRIBUTES, name, annotate_items, args, estimate=estimate)
