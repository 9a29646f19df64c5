"""The stages that systems share: labels, training data, evaluated turns and retrievers.

Each is added to the plan when it is first asked for.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from crag_assets.errors import CragError
from crag_assets.evaluate.protocols import Family
from crag_assets.evaluate.turn_sets import sample_turns
from crag_assets.experiment import demands, fitting, labelling, leaks
from crag_assets.experiment.linking_plan import plan_linker
from crag_assets.experiment.settings import NONE, Experiment
from crag_assets.experiment.sources import plan_he_turns, plan_source
from crag_assets.experiment.stage import ByMonth, Files, Plan, Stage, Step
from crag_assets.linking.extract import find_mentions
from crag_assets.plugins import Plugin
from crag_assets.recommend import tabled, training
from crag_assets.recommend.ease import Ease, fit_ease
from crag_assets.store.home import Home
from crag_assets.store.tables.ranker import RANKER_FEATURES
from crag_assets.store.tables.recommending import CATALOG, EASE_WEIGHTS, QUERIES, RETRIEVALS, TARGETS
from crag_assets.store.tables.sources import INTERACTIONS, MENTIONS

TUNING_TARGETS = Step(
    "tuning_targets", TARGETS, "The validation split's targets, on which EASE's λ is chosen."
)
TUNING_QUERIES = Step("tuning_queries", QUERIES, "The dialogues before those targets.")
MEMORY_QUERIES = Step(
    "memory_queries", QUERIES, "The queries, with what each seeker said in earlier dialogues."
)
LOCAL_LABELS = 250


@dataclass(frozen=True)
class RetrieverChoice:
    name: str
    l2_penalty: float | None = None
    """One value of a sweep over EASE's λ."""

    @property
    def suffix(self) -> str:
        return "" if self.l2_penalty is None else f"_l2_{self.l2_penalty:g}"


def prefix(family: Family) -> str:
    return "" if family == "default" else family


def _turns_variant(family: Family, tuning: bool) -> str:
    return f"{prefix(family)}/tuning" if tuning else prefix(family)


class Groundwork:
    def __init__(self, plan: Plan, experiment: Experiment, home: Home) -> None:
        self.plan, self.experiment, self.home = plan, experiment, home
        self.extraction = experiment.reading
        plan.labels["dataset"] = experiment.data.kind
        self.source = plan_source(
            plan, experiment.data, experiment.data_dir, home.root, experiment.plugin_files.get("data")
        )
        self.items, self.turns = self.source.items, self.source.turns

    @cached_property
    def linker(self) -> Stage:
        is_unmarked = self.turns is not None and self.source.marks is None
        outside = self.source.outside if is_unmarked else None
        return plan_linker(self.plan, self.items, self.experiment.linker, outside)

    @property
    def _labelled_turns(self) -> int | None:
        return self.experiment.extractor_turns or (
            LOCAL_LABELS if self.experiment.extractor.is_embedded else None
        )

    @property
    def extractor(self) -> str:
        """What made the labels, in enough detail that unlike labels never share a name."""
        model = self.experiment.extractor
        if self.source.marks:
            return "dataset"
        if model.name == NONE:
            return NONE
        details = ["thrifty"] if self.experiment.mode == "thrifty" else []
        details += [f"{self._labelled_turns} turns"] if self._labelled_turns else []
        return f"{model.label} ({', '.join(details)})" if details else model.label

    @cached_property
    def mentions(self) -> Stage | None:
        model = self.experiment.extractor
        if self.turns is None or self.source.marks:
            if model.name != NONE:
                self.plan.notice("The extractor was not used: this data has no unmarked text to label.")
            return self.source.marks
        args: dict[str, Any] = {
            "turns": ByMonth(self.turns) if self.experiment.data.kind == "reddit" else self.turns,
            "linker": self.linker,
        }
        if model.name == NONE:
            self.plan.notice("Targets and likes come from text matching. For LLM labels: --extractor MODEL.")
            return self.plan.add(MENTIONS, "", find_mentions, args)
        if n := self._labelled_turns:
            self.plan.notice(
                f"{model.label} labels up to {n:,} turns (extractor_turns); text matching does the rest."
            )
        args |= {"ask": model, "config": self.extraction, "n": n, "every": Files(self.turns) if n else None}
        return self.plan.add(
            MENTIONS,
            "",
            labelling.label_turns,
            args,
            demand=demands.labelling(self.turns, self.extraction, n),
        )

    @cached_property
    def interactions(self) -> Stage:
        args = {
            "turns": self.turns,
            "mentions": self.mentions,
            "liked_labels": self.source.liked_labels,
            "outside": self.source.outside,
            "same_users": self.experiment.data.kind == "own",
            "threshold": self.experiment.positive,
        }
        return self.plan.add(INTERACTIONS, "", training.build_interactions, args, checks=(leaks.MATRIX,))

    @cached_property
    def he(self) -> tuple[Stage, Path]:
        """He et al.'s turns, and their file of entities."""
        if self.experiment.split != "test":
            raise CragError(
                "He et al.'s protocols cover the test split only. Use protocols = ['default'] to tune."
            )
        return plan_he_turns(self.plan, self.experiment.data.kind, self.experiment.data_dir, self.home.root)

    def catalog(self, family: Family) -> Stage:
        args: dict[str, Any] = {"items": self.items, "interactions": self.interactions}
        if self.source.catalog:
            return self.plan.add(CATALOG, "", training.given_catalog, {**args, "given": self.source.catalog})
        if family != "crag":
            return self.plan.add(
                CATALOG, "", training.training_catalog, {**args, "config": self.experiment.catalog}
            )
        self.plan.notice(
            "The crag protocol takes its catalogue from the evaluated replies, which flatters retrieval."
        )
        args |= {"turns": self.turns, "mentions": self.mentions, "split": self.experiment.split}
        return self.plan.add(CATALOG, family, training.replies_catalog, args)

    def targets(self, family: Family, tuning: bool = False) -> Stage:
        """With `tuning`, the validation split's, by our default rules."""
        args = {
            "turns": self.turns,
            "mentions": self.mentions,
            "items": self.items,
            "catalog": self.catalog(family),
            "family": None if tuning else family,
            "split": "validation" if tuning else self.experiment.split,
            "threshold": self.experiment.positive,
            "replies": None if tuning else self._replies(family),
        }
        return self.plan.add(
            TUNING_TARGETS if tuning else TARGETS,
            _turns_variant(family, tuning),
            labelling.make_targets,
            args,
        )

    def _replies(self, family: Family) -> Stage | None:
        return self.he[0] if family == "he" else self.source.replies

    def queries(self, family: Family, tuning: bool = False) -> Stage:
        args = {
            "turns": self.turns,
            "mentions": self.mentions,
            "targets": self.targets(family, tuning),
            "threshold": self.experiment.positive,
            "needed": not tuning,
        }
        return self.plan.add(
            TUNING_QUERIES if tuning else QUERIES,
            _turns_variant(family, tuning),
            labelling.make_queries,
            args,
        )

    def sample(self, family: Family) -> Stage:
        """The queries that the LLM stages get."""
        if self.experiment.sample_size is None:
            return self.queries(family)
        args = {"rows": self.queries(family), "n": self.experiment.sample_size, "seed": self.experiment.seed}
        return self.plan.add(QUERIES, f"{prefix(family)}/sample", sample_turns, args)

    def fitted(self, family: Family, choice: RetrieverChoice) -> Stage:
        family = "crag" if family == "crag" and not self.source.catalog else "default"
        args: dict[str, Any] = {"interactions": self.interactions, "catalog": self.catalog(family)}
        if choice.name == "ranker":
            splits = ["train", "validation"] if self.experiment.split == "test" else ["train"]
            args |= {"items": self.items, "turns": self.turns, "mentions": self.mentions, "splits": splits}
            args["config"] = self.experiment.ranker
            return self.plan.add(
                RANKER_FEATURES, prefix(family), fitting.train_ranker, args, load=fitting.load_ranker
            )
        if self.source.weights:
            return self.source.weights
        config = self.experiment.ease
        if choice.l2_penalty is not None:
            config = config.model_copy(update={"l2_penalty": choice.l2_penalty})
        if config.l2_penalty is None and self.turns:
            args |= {
                "queries": self.queries(family, tuning=True),
                "targets": self.targets(family, tuning=True),
            }
        variant = f"{prefix(family)}/{choice.suffix}"
        checks = (leaks.TUNING,) if "queries" in args else ()
        return self.plan.add(
            EASE_WEIGHTS, variant, fit_ease, {**args, "config": config}, load=Ease.load, checks=checks
        )

    def retrievals(
        self,
        family: Family,
        variant: str,
        choice: RetrieverChoice,
        queries: Stage,
        k: int,
        fill: bool = False,
    ) -> Stage:
        args: dict[str, Any] = {"queries": queries, "k": k, "fill": fill}
        if choice.name in ("ease", "ranker"):
            args["retriever"] = self.fitted(family, choice)
            checks = (leaks.RANKER,) if choice.name == "ranker" else ()
            return self.plan.add(RETRIEVALS, variant, tabled.retrieve, args, checks=checks)
        args["catalog"] = self.catalog(family)
        if choice.name == "popularity":
            return self.plan.add(RETRIEVALS, variant, tabled.retrieve_popular, args)
        args["items"] = self.items
        if choice.name == "naive_rag":
            args["embedder"] = self.experiment.embedding
            return self.plan.add(RETRIEVALS, variant, tabled.retrieve_by_description, args)
        plugin = self.experiment.retrievers[choice.name]
        args |= {
            "interactions": self.interactions,
            "plugin": Plugin(plugin, self.experiment.plugin_files.get(choice.name)),
        }
        return self.plan.add(RETRIEVALS, variant, fitting.retrieve_by_plugin, args)

    def remembering(self, variant: str, queries: Stage) -> Stage:
        """The same queries, with what each seeker said in earlier dialogues."""
        from crag_assets.memory.returning import remember_users

        self.plan.notice(
            "Memory systems see a seeker's earlier dialogues, held-out ones too: not the standard task."
        )
        args: dict[str, Any] = {
            "queries": queries,
            "turns": self.turns,
            "mentions": self.mentions,
            "items": self.items,
        }
        args |= {"config": self.experiment.memory.returning, "threshold": self.experiment.positive}
        return self.plan.add(MEMORY_QUERIES, variant, remember_users, args)
