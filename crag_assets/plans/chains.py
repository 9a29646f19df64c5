"""Plans each system's chain of stages on one set of turns: its retrieval, and then each of its steps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from crag_assets.crag import context
from crag_assets.crag.recommend import Ending
from crag_assets.crag.seed import STEP as SEED
from crag_assets.crag.step import SystemStep
from crag_assets.crag.step_stages import apply_pool, first_k, run_on_tables
from crag_assets.crag.systems import CRAG, DEPTH, STEPS, System
from crag_assets.evaluate.protocols import Family
from crag_assets.meminsight.annotate import annotate_items
from crag_assets.meminsight.attributes import ATTRIBUTES, attribute_strings
from crag_assets.pipeline.stage import Stage, Step, TokenEstimate
from crag_assets.plans import token_estimates
from crag_assets.plans.shared import RetrieverChoice, SharedStages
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
    """A system with one combination of settings. Variants that differ only in later steps share earlier stages."""

    name: str
    system: System
    steps: tuple[SystemStep, ...] = ()
    retriever: RetrieverChoice | None = None
    k: int = 0
    ending: Ending | None = None
    """This is None when no prompt shows retrieved items."""

    @property
    def asks(self) -> bool:
        return any(step.asks for step in self.steps)

    @property
    def source(self) -> str:
        """Return the start of its stages' names, which identifies the retriever. CRAG's own EASE is left unnamed."""
        if not self.retriever:
            return "memory" * self.system.remembers
        name = "" if self.retriever.name == CRAG.retriever and self.asks else self.retriever.name
        suffix, memory = self.retriever.suffix, "_memory" * self.system.remembers
        return name + (suffix + memory if self.asks else memory + suffix)

    def stage_name(self, done: int) -> str:
        """Return the name of the stage that holds its lists after `done` steps."""
        steps, name = self.steps[:done], self.source
        path = [step.name for step in steps]
        if self.asks or self.k != DEPTH:
            name += f"/k{self.k}" if self.asks else f"/top_{self.k}"
        if self.ending and any(step.writes for step in steps):
            name += f"_{self.ending}{'' if 'reflect' in path else '_unreflected'}"
        return name if _follows_paper(steps) else f"{name}/{'_then_'.join(path)}"

    def asset(self, done: int) -> Step | Table:
        """Return the asset that holds its lists after `done` steps.

        A user's step, or a built-in one out of the paper's order, gets an asset for this system alone. A shared
        asset could come both before and after another, which would be a cycle.
        """
        step, built_in = self.steps[done - 1], [each.name for each in self.steps[:done] if each.name in STEPS]
        if step.name in STEPS and (step.name not in CRAG.steps or _is_in_order(built_in)):
            return step.table
        uses = self.steps[:done].count(step)
        name = f"{self.name}_{step.name}{f'_{uses}' * (uses > 1)}"
        return Step(name, step.table, f"The lists after the step {step.name} of the system {self.name}.")


def _is_in_order(names: Sequence[str]) -> bool:
    """Check whether CRAG's steps come at most once each, and in the paper's order."""
    papers = [name for name in names if name in CRAG.steps]
    return papers == [name for name in CRAG.steps if name in papers]


def _follows_paper(steps: Sequence[SystemStep]) -> bool:
    """Check whether one of the paper's systems starts with these steps."""
    path = tuple(step.name for step in steps)
    return path in {CRAG.steps[start:end] for start in (0, 1) for end in range(len(CRAG.steps) + 1)}


class Chains:
    def __init__(
        self, shared: SharedStages, family: Family, queries: Stage, stem: str, variants: Sequence[Variant]
    ) -> None:
        """`stem` starts the name of each stage. Thrifty mode pools the lists of all the `variants`."""
        self.shared, self.family, self.sample = shared, family, queries
        self.stem, self.variants = stem, variants
        self.experiment = shared.experiment
        self.lists = cache(self._lists)

    def final(self, variant: Variant) -> Stage:
        """Add the variant's stages, and return the last one."""
        lists = self.lists(variant, len(variant.steps))
        assert lists
        return lists

    def _lists(self, variant: Variant, done: int) -> Stage | None:
        """Return the stage with the variant's lists after `done` steps, or None if there is no list yet."""
        return self._step(variant, done) if done else self._retrievals(variant)

    def _retrievals(self, variant: Variant) -> Stage | None:
        if not variant.retriever:
            return None
        reads, queries = variant.retriever.method.reads, self._prompt_queries(variant)
        if variant.asks and reads != "text" and not variant.system.remembers:
            queries = self._read_by_model()
        if variant.asks and reads == "likes":
            name = f"seeded{'_memory' * variant.system.remembers}"
            queries = self._step_stage(SEED, name, Variant("", variant.system), queries, None, SEEDED_QUERIES)
        name = f"{self.stem}/{variant.stage_name(0)}"
        return self.shared.retrievals(
            self.family, name, variant.retriever, queries, variant.k, fill=not variant.asks
        )

    def _step(self, variant: Variant, done: int) -> Stage:
        step, name, lists = variant.steps[done - 1], variant.stage_name(done), self.lists(variant, done - 1)
        labels: dict[str, Any] = {"k": variant.k, **({"ending": variant.ending} if step.writes else {})}
        labels |= {} if step.name in STEPS else {"step": step.name}
        is_thrifty = self.experiment.mode == "thrifty"
        deepest = variant.system.k or max(self.experiment.swept("k"), default=0)
        if is_thrifty and step.is_per_item and done == 1 and deepest > variant.k:
            args: dict[str, Any] = {"rows": self.lists(replace(variant, k=deepest), done), "k": variant.k}
            return self._add(step.table, name, first_k, args, labels=labels)
        if is_thrifty and step.from_pool and _follows_paper(variant.steps[:done]):
            pool = self._pool(step, variant)
            args = {"apply": step.from_pool, "table": step.table, "lists": lists, "pool": pool}
            return self._add(step.table, name, apply_pool, args)
        return self._step_stage(
            step, name, variant, self._prompt_queries(variant), lists, variant.asset(done), labels=labels
        )

    def _pool(self, step: SystemStep, variant: Variant) -> Stage:
        """Add one stage that runs the step on the titles of all comparable variants together."""
        remembers = variant.system.remembers
        places = {each: each.steps.index(step) for each in self.variants if step in each.steps}
        lists = [
            self.lists(each, at)
            for each, at in places.items()
            if each.system.remembers == remembers and _follows_paper(each.steps[: at + 1])
        ]
        name = f"pool{'_memory' * remembers}"
        return self._step_stage(step, name, variant, self._prompt_queries(variant), lists, pooled="lists")

    def _step_stage(
        self,
        step: SystemStep,
        name: str,
        variant: Variant,
        queries: Stage,
        lists: Any,
        asset: Step | Table | None = None,
        **options: Any,
    ) -> Stage:
        shared = self.shared
        describes = bool(variant.retriever and variant.retriever.method.reads == "text")
        args = step.arguments(
            queries=queries,
            lists=lists,
            ask=self.experiment.model_for(step.name) if step.asks else None,
            item_rows=shared.items,
            **self.experiment.step_settings(step, variant.ending, describes),
        )
        if step.takes("catalog"):
            args["linker"] = shared.linker
        if step.takes("attributes") and variant.system.remembers:
            args |= {"attributes": self._attributes(name, lists, variant.k), "as_text": attribute_strings}
        if step.takes("descriptions") and describes:
            args["items"] = shared.items
        estimate = self._estimate(step, variant, args) if step.asks else None
        args |= {"run": step.run, "table": step.table, "any_title": step.takes_any_title}
        args["catalog_rows"] = shared.catalog(self.family)
        return self._add(asset or step.table, name, run_on_tables, args, estimate=estimate, **options)

    def _estimate(self, step: SystemStep, variant: Variant, args: dict[str, Any]) -> TokenEstimate:
        if step.writes:
            hint = variant.k * (
                token_estimates.PLOT_TOKENS if "items" in args else token_estimates.TITLE_TOKENS
            )
            count = step.count or self.experiment.titles
            return token_estimates.listing(
                self.sample, args["prompt"], count, hint, unliked_only=step is SEED
            )
        is_written = any(each.writes for each in variant.steps[: variant.steps.index(step)])
        count = self.experiment.titles if is_written else variant.k
        if "plugin" in args:
            return token_estimates.own_step(
                self.sample, args["plugin"], args["settings"], args["max_chars"], count
            )
        return token_estimates.judging(self.sample, args["prompt"], count)

    def _add(
        self, step: Table | Step, name: str, compute: Any, args: dict[str, Any], **options: Any
    ) -> Stage:
        return self.shared.plan.add(step, f"{self.stem}/{name}", compute, args, **options)

    def _read_by_model(self) -> Stage:
        """Return the queries with the likes that the model finds. The authors' released data already has those."""
        shared, marks = self.shared, self.shared.source.marks
        if shared.source.replies:
            return self.sample
        model = self.experiment.model_for("extract")
        args: dict[str, Any] = {
            "queries": self.sample,
            "ask": model,
            "config": self.experiment.extraction_config(model),
        }
        args |= {"marks": marks} if marks else {"linker": shared.linker}
        estimate = token_estimates.reading_context(self.sample, args["config"], marked=bool(marks))
        read = context.judge_context if marks else context.read_context
        mentions = self._add(CONTEXT_MENTIONS, "read", read, args, estimate=estimate)
        args = {"queries": self.sample, "mentions": mentions, "threshold": self.experiment.positive}
        return self._add(CONTEXT_QUERIES, "read", context.reread_queries, args)

    def _prompt_queries(self, variant: Variant) -> Stage:
        """Return the queries that prompts are written from. A system with memory adds the earlier dialogues."""
        if not variant.system.remembers:
            return self.sample
        name, queries = ("read_memory", self._read_by_model()) if variant.asks else ("memory", self.sample)
        return self.shared.remembering(f"{self.stem}/{name}", queries)

    def _attributes(self, name: str, retrievals: Stage, k: int) -> Stage:
        args = {
            "rows": retrievals,
            "items": self.shared.items,
            "order": "priority",
            "ask": self.experiment.model_for("annotate"),
            "config": self.experiment.memory.annotation,
            "item_kind": self.experiment.item_kind,
        }
        estimate = token_estimates.annotating(
            self.shared.catalog(self.family), self.experiment.sample_size, k
        )
        return self._add(ATTRIBUTES, name, annotate_items, args, estimate=estimate)
