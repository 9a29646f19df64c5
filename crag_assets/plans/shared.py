"""Plans the stages that systems share: labels, training data, evaluated turns and retrievers.

Each is added to the plan when it is first asked for.
"""

import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

from crag_assets.config import Config
from crag_assets.crag import labelling
from crag_assets.errors import CragError
from crag_assets.evaluate.protocols import Family
from crag_assets.evaluate.turn_sets import make_queries, make_targets, sample_turns
from crag_assets.experiment.experiment import Experiment
from crag_assets.experiment.models import NONE
from crag_assets.linking.mentions import TEXT_MATCHING, find_mentions
from crag_assets.llm.config import LOCAL, LOCAL_MODEL
from crag_assets.pipeline.stage import ByMonth, Files, Plan, Stage, Step
from crag_assets.plans import leaks, token_estimates
from crag_assets.plans.knowledge import plan_graphs
from crag_assets.plans.linking import plan_linker
from crag_assets.plans.outside import OutsideSamples
from crag_assets.plans.sources import plan_he_turns, plan_source
from crag_assets.plugins import Plugin
from crag_assets.retrievers.catalog import catalog_of, replies_catalog, training_catalog
from crag_assets.retrievers.interactions import build_interactions
from crag_assets.retrievers.registry import Method, method_of, require_installed
from crag_assets.retrievers.retrieve import retrieve
from crag_assets.store.tables.recommending import CATALOG, QUERIES, RETRIEVALS, TARGETS
from crag_assets.store.tables.sources import INTERACTIONS, MENTIONS

TUNING_TARGETS = Step(
    "tuning_targets", TARGETS, "The validation split's targets, on which EASE's λ is chosen and blends learn."
)
TUNING_QUERIES = Step("tuning_queries", QUERIES, "The dialogues before those targets.")
MEMORY_QUERIES = Step(
    "memory_queries", QUERIES, "The queries, with what each seeker said in earlier dialogues."
)
_SEEDS_APART = 1000
"""Each repeat adds this to the seed, so that the repeats of neighbouring swept seeds do not coincide."""


@dataclass(frozen=True)
class RetrieverChoice:
    name: str
    config: Config | None
    suffix: str = ""
    """This is added to stage names to distinguish the penalties of a sweep."""
    plugins: tuple[str, ...] = ()

    @property
    def method(self) -> Method:
        return method_of(self.name, self.plugins)

    @property
    def l2_penalty(self) -> float | None:
        return getattr(self.config, "l2_penalty", None)


def prefix(family: Family) -> str:
    """Return the start of the stage names of a family of protocols."""
    return "" if family == "default" else family


class SharedStages:
    def __init__(self, plan: Plan, experiment: Experiment) -> None:
        self.plan, self.experiment = plan, experiment
        self._is_tuning = False
        plan.labels["dataset"] = experiment.data.kind
        self.source = plan_source(plan, experiment.data, experiment.plugin_files.get("data"))
        self.items, self.turns = self.source.items, self.source.turns
        self.outside = OutsideSamples(plan, experiment)
        self._labeller = labeller = experiment.labeller
        default_limit = experiment.local_labels if labeller and labeller.is_embedded else None
        self._labelled_turns = experiment.extractor_turns or default_limit

    def for_tuning(self) -> Self:
        """Return a view of these stages whose retrievers are not trained on the validation dialogues."""
        tuning = copy.copy(self)
        tuning._is_tuning = True
        return tuning

    @cached_property
    def linker(self) -> Stage:
        is_unmarked = self.turns is not None and self.source.marks is None
        outside = self.source.outside if is_unmarked else None
        return plan_linker(self.plan, self.items, self.experiment.linker, outside)

    @property
    def extractor(self) -> str:
        """Describe what made the labels, in enough detail that different labels never get the same description."""
        model = self._labeller
        if self.source.marks:
            return "dataset"
        if not model and self.turns is None:
            return NONE
        if not model:
            return self.source.extracted[0] if self.source.extracted else TEXT_MATCHING
        details = [LOCAL_MODEL.partition("/")[2]] if model.name == LOCAL else []
        details += {self.experiment.mode_of(model)} - {"faithful"}
        details += [f"{self._labelled_turns} turns"] if self._labelled_turns else []
        return f"{model.label} ({', '.join(details)})" if details else model.label

    @cached_property
    def mentions(self) -> Stage | None:
        model = self._labeller
        if self.turns is None or self.source.marks:
            if model:
                self.plan.notice("The extractor was not used: this data has no unmarked text to label.")
            return self.source.marks
        if self.source.extracted and not model:
            return self.source.extracted[1]()
        args: dict[str, Any] = {
            "turns": ByMonth(self.turns) if self.experiment.data.kind == "reddit" else self.turns,
            "linker": self.linker,
        }
        if not model:
            self.plan.notice("Targets and likes come from text matching. For LLM labels: --extractor MODEL.")
            return self.plan.add(MENTIONS, "", find_mentions, args)
        if n := self._labelled_turns:
            self.plan.notice(
                f"{model.label} labels up to {n:,} turns (extractor_turns); text matching does the rest."
            )
        config = self.experiment.extraction_config(model)
        args |= {"ask": model, "config": config, "n": n, "every": Files(self.turns) if n else None}
        estimate = token_estimates.labelling(self.turns, config, n)
        return self.plan.add(MENTIONS, "", labelling.label_turns, args, estimate=estimate)

    @property
    def _likes(self) -> dict[str, Any]:
        """Return the arguments from which a stage learns who likes which items."""
        return {"turns": self.turns, "mentions": self.mentions, "threshold": self.experiment.positive}

    @cached_property
    def interactions(self) -> Stage:
        args = {
            **self._likes,
            "liked_labels": self.source.liked_labels,
            "outside": self.source.outside,
            "same_users": self.experiment.data.kind == "own",
        }
        asks = self.experiment.llm and any(
            self.experiment.asks(each) and each.retriever for each in self.experiment.needed_systems.values()
        )
        if self.experiment.positive and asks and self.source.marks and not self.source.replies:
            args["judged_later"] = True
        return self.plan.add(INTERACTIONS, "", build_interactions, args, checks=(leaks.MATRIX,))

    @cached_property
    def he(self) -> tuple[Stage, Path]:
        """Return the stage of He et al.'s turns, and the path of their file of entities."""
        if self.experiment.split != "test":
            raise CragError(
                "He et al.'s protocols cover the test split only. Use protocols = ['default'] to tune."
            )
        return plan_he_turns(self.plan, self.experiment.data.kind)

    def catalog(self, family: Family) -> Stage:
        args: dict[str, Any] = {"items": self.items, "interactions": self.interactions}
        if self.source.catalog:
            return self.plan.add(CATALOG, "", catalog_of, {**args, "chosen": self.source.catalog})
        if family != "crag":
            return self.plan.add(CATALOG, "", training_catalog, {**args, "config": self.experiment.catalog})
        self.plan.notice(
            "The crag protocol takes its catalogue from the evaluated replies, which flatters retrieval."
        )
        args |= {"turns": self.turns, "mentions": self.mentions, "split": self.experiment.split}
        return self.plan.add(CATALOG, family, replies_catalog, args)

    def targets(self, family: Family, tuning: bool = False) -> Stage:
        """Return the evaluated split's targets, or with `tuning` the validation split's under the default protocol."""
        args = {**self._likes, "items": self.items, "catalog": self.catalog(family)}
        if tuning:
            args |= {"family": None, "split": "validation", "replies": None}
            return self.plan.add(TUNING_TARGETS, f"{prefix(family)}/tuning", make_targets, args)
        replies = self.he[0] if family == "he" else self.source.replies
        args |= {"family": family, "split": self.experiment.split, "replies": replies}
        return self.plan.add(TARGETS, prefix(family), make_targets, args)

    def queries(self, family: Family, tuning: bool = False) -> Stage:
        args = {**self._likes, "targets": self.targets(family, tuning), "needed": not tuning}
        step, variant = (TUNING_QUERIES, "tuning") if tuning else (QUERIES, "")
        return self.plan.add(step, f"{prefix(family)}/{variant}", make_queries, args)

    def sample(self, family: Family) -> Stage:
        """Return the queries that the LLM stages get."""
        if self.experiment.sample_size is None:
            return self.queries(family)
        if self.outside.by_name:
            return self.outside.common(prefix(family), self.queries(family), self.experiment.sample_size)
        args = {"rows": self.queries(family), "n": self.experiment.sample_size, "seed": self.experiment.seed}
        return self.plan.add(QUERIES, f"{prefix(family)}/sample", sample_turns, args)

    def choice(self, retriever: str) -> RetrieverChoice:
        """Return a retriever with its settings. Each repeat gets a different seed."""
        if retriever in self.experiment.retrievers:
            return RetrieverChoice(retriever, None, plugins=(retriever,))
        config = getattr(self.experiment, retriever, None)
        if config and hasattr(config, "seed"):
            config = config.model_copy(
                update={"seed": config.seed + _SEEDS_APART * (self.experiment.repeat - 1)}
            )
        choice = RetrieverChoice(retriever, config)
        is_named = choice.l2_penalty and self.experiment.swept(f"{retriever}.l2_penalty")
        return replace(choice, suffix=f"_l2_{choice.l2_penalty:g}") if is_named else choice

    def fitted(self, family: Family, choice: RetrieverChoice) -> Stage | None:
        """Return the stage that fits a retriever, or None if it has no model to store."""
        method, family = choice.method, "crag" if family == "crag" and not self.source.catalog else "default"
        if choice.name in self.source.fitted or not method.table:
            return self.source.fitted.get(choice.name)
        # The check is deferred to the run, so that Dagster can show the graph without the optional packages.
        self.plan.requirements.append(partial(require_installed, choice.name, method))
        args = self._fitting(family, choice)
        variant = f"{prefix(family)}/{choice.name if 'plugin' in args else ''}{choice.suffix}"
        variant += "/tuning" * (self._is_tuning and "splits" in args)
        checks = (leaks.TUNING,) if "queries" in args else ()
        return self.plan.add(method.table, variant, method.fit, args, load=method.load, checks=checks)

    def retrievals(
        self,
        family: Family,
        variant: str,
        choice: RetrieverChoice,
        queries: Stage,
        k: int,
        fill: bool = False,
    ) -> Stage:
        fitted = self.fitted(family, choice)
        args: dict[str, Any] = {"queries": Files(queries), "k": k, "fill": fill, "retriever": fitted}
        # A plug-in's model may be impossible to store, so the stage must be able to fit it again.
        if not fitted or choice.method.takes("plugin"):
            args |= {"fit": choice.method.fit, **self._fitting(family, choice)}
        checks = (leaks.TRAINING,) if choice.method.takes("turns") else ()
        return self.plan.add(RETRIEVALS, variant, retrieve, args, checks=checks)

    def _fitting(self, family: Family, choice: RetrieverChoice) -> dict[str, Any]:
        """Return the arguments that the retriever's `fit` declares."""
        experiment, spec = self.experiment, self.experiment.retrievers.get(choice.name)
        offered = {
            "items": self.items,
            "catalog": self.catalog(family),
            "interactions": self.interactions,
            "turns": self.turns,
            "mentions": self.mentions,
            "splits": ["train"] + ["validation"] * (experiment.split == "test" and not self._is_tuning),
            "config": choice.config,
            "embedder": experiment.embedding,
            "seed": experiment.repeat - 1,
            "plugin": spec and Plugin(spec, experiment.plugin_files.get(choice.name)),
            **plan_graphs(self.plan, experiment.data, self.items, choice.method),
        }
        if self.turns and choice.method.takes("targets") and choice.l2_penalty is None:
            offered["queries"] = self.queries(family, tuning=True)
            offered["targets"] = self.targets(family, tuning=True)
        return {name: value for name, value in offered.items() if choice.method.takes(name)}

    def remembering(self, variant: str, queries: Stage) -> Stage:
        """Return the same queries with what each seeker said in earlier dialogues."""
        from crag_assets.meminsight.returning import remember_users

        self.plan.notice(
            "Memory systems see a seeker's earlier dialogues, held-out ones too: not the standard task."
        )
        config = self.experiment.memory.returning
        args = {"queries": queries, **self._likes, "items": self.items, "config": config}
        return self.plan.add(MEMORY_QUERIES, variant, remember_users, args)
