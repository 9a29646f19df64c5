"""CRAG's chain of LLM stages, for one model on one set of turns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from crag_assets.evaluate.protocols import Family
from crag_assets.experiment import demands, labelling
from crag_assets.experiment.groundwork import Groundwork, RetrieverChoice, prefix
from crag_assets.experiment.settings import LlmStage
from crag_assets.experiment.stage import Stage, Step
from crag_assets.llm.config import ModelConfig
from crag_assets.memory.attributes import annotate_retrieved, attribute_strings
from crag_assets.recommend import tabled
from crag_assets.recommend.config import SEEDS, Ending
from crag_assets.store.schema import Table
from crag_assets.store.tables.memory import ATTRIBUTES
from crag_assets.store.tables.recommending import QUERIES, RECOMMENDATIONS, REFLECTIONS, RERANKS
from crag_assets.store.tables.sources import MENTIONS

CONTEXT_MENTIONS = Step(
    "context_mentions", MENTIONS, "The items and attitudes that the LLM reads in each query's dialogue."
)
CONTEXT_QUERIES = Step("context_queries", QUERIES, "The queries, with the likes that the LLM read in them.")
SEEDED_QUERIES = Step("seeded_queries", QUERIES, "The queries, with guessed likes where a dialogue has none.")


@dataclass(frozen=True)
class Route:
    """One way through the chain. Routes that differ only late share their early stages."""

    retriever: RetrieverChoice
    k: int = 0
    ending: Ending = "rag"
    reflect: bool = False
    rerank: bool = False
    memory: bool = False

    @property
    def memory_suffix(self) -> str:
        return "_memory" if self.memory else ""

    @property
    def source(self) -> str:
        """Names what is retrieved from; nothing for the paper's own EASE."""
        name = "" if self.retriever.name == "ease" else self.retriever.name
        return f"{name}{self.retriever.suffix}{self.memory_suffix}"

    @property
    def name(self) -> str:
        if not self.k:
            return "memory/k0" if self.memory else "k0"
        return f"{self.source}/k{self.k}_{self.ending}{'' if self.reflect else '_unreflected'}"


def reflect_with_attributes(attributes: Any, **args: Any) -> Any:
    return tabled.reflect(**args, about=attribute_strings(attributes))


class Chain:
    def __init__(
        self, ground: Groundwork, family: Family, model: ModelConfig, routes: Sequence[Route]
    ) -> None:
        self.ground, self.family, self.model, self.routes = ground, family, model, routes
        self.experiment = ground.experiment
        self.thrifty = self.experiment.mode == "thrifty"
        self.stem = f"{prefix(family)}/{model.label if len(self.experiment.llms) > 1 else ''}"
        self.sample = ground.sample(family)

    def final(self, route: Route) -> Stage:
        return self._reranks(route) if route.rerank else self._recommendations(route)

    def _add(
        self, table: Table | Step, variant: str, compute: Any, args: dict[str, Any], **options: Any
    ) -> Stage:
        return self.ground.plan.add(table, f"{self.stem}/{variant}", compute, args, **options)

    def _asking(self, stage: LlmStage) -> dict[str, Any]:
        return {
            "ask": self.experiment.model_for(stage, self.model),
            "wording": self.experiment.wording(stage),
        }

    def _shelf(self) -> dict[str, Any]:
        return {"catalog": self.ground.catalog(self.family), "linker": self.ground.linker}

    def _read(self) -> Stage:
        """The sample as the model reads it. The authors' release brings its own reading."""
        ground, marks = self.ground, self.ground.source.marks
        if self.experiment.data.kind == "crag_release":
            return self.sample
        args: dict[str, Any] = {
            "queries": self.sample,
            "ask": self.experiment.model_for("extract", self.model),
            "config": ground.extraction,
        }
        args |= {"marks": marks} if marks else {"linker": ground.linker}
        demand = demands.reading_context(self.sample, ground.extraction, marked=bool(marks))
        mentions = self._add(
            CONTEXT_MENTIONS,
            "read",
            labelling.judge_context if marks else labelling.read_context,
            args,
            demand=demand,
        )
        args = {"queries": self.sample, "mentions": mentions, "threshold": self.experiment.positive}
        return self._add(CONTEXT_QUERIES, "read", tabled.reread_queries, args)

    def _prompted(self, route: Route) -> Stage:
        """The queries that prompts are written from."""
        return (
            self.ground.remembering(f"{self.stem}/read_memory", self._read()) if route.memory else self.sample
        )

    def _searched(self, route: Route) -> Stage:
        """The queries that the retriever gets. Those that read the words themselves need no guessed seeds."""
        if route.retriever.name == "naive_rag":
            return self.sample
        queries = self._prompted(route) if route.memory else self._read()
        if route.retriever.name == "ranker":
            return queries
        args = {"queries": queries, **self._shelf(), **self._asking("guess")}
        demand = demands.listing(self.sample, args["wording"], SEEDS, unliked_only=True)
        return self._add(
            SEEDED_QUERIES, f"seeded{route.memory_suffix}", tabled.seed_queries, args, demand=demand
        )

    def _retrievals(self, route: Route, k: int) -> Stage:
        variant = f"{self.stem}/{route.source}/k{k}"
        return self.ground.retrievals(self.family, variant, route.retriever, self._searched(route), k)

    def _reflections(self, route: Route, k: int) -> Stage:
        variant, labels = f"{route.source}/k{k}", {"k": k}
        deepest = max(each.k for each in self.routes if each.reflect and each.source == route.source)
        if self.thrifty and k < deepest:
            self._retrievals(route, k)  # no stage reads them, but the table holds every k
            args: dict[str, Any] = {"rows": self._reflections(route, deepest), "k": k}
            return self._add(REFLECTIONS, variant, tabled.first_k, args, labels=labels)
        retrievals = self._retrievals(route, k)
        args = {"queries": self._prompted(route), "retrievals": retrievals, **self._asking("reflect")}
        args["catalog"] = self.ground.catalog(self.family)
        compute: Any = tabled.reflect
        if route.memory:
            compute, args["attributes"] = reflect_with_attributes, self._attributes(variant, retrievals, k)
        demand = demands.judging(self.sample, args["wording"], k)
        return self._add(REFLECTIONS, variant, compute, args, demand=demand, labels=labels)

    def _attributes(self, variant: str, retrievals: Stage, k: int) -> Stage:
        args = {
            "retrievals": retrievals,
            "items": self.ground.items,
            "ask": self.experiment.model_for("annotate", self.model),
            "config": self.experiment.memory.annotation,
            "item_kind": self.experiment.item_kind,
        }
        demand = demands.annotating(self.ground.catalog(self.family), self.experiment.sample_size, k)
        return self._add(ATTRIBUTES, variant, annotate_retrieved, args, demand=demand)

    def _recommendations(self, route: Route) -> Stage:
        experiment, plots = self.experiment, route.retriever.name == "naive_rag"
        args = {
            "queries": self._prompted(route),
            **self._shelf(),
            **self._asking("recommend"),
            "n": experiment.titles,
        }
        if route.k:
            args["retrieved"] = (self._reflections if route.reflect else self._retrievals)(route, route.k)
            args["opening"] = experiment.wording("similar" if plots else "retrieved").instruction
            args["ending"] = experiment.wording(route.ending).instruction
            args |= {"items": self.ground.items} if plots else {}
        hint = route.k * (demands.PLOT_TOKENS if plots else demands.TITLE_TOKENS)
        demand = demands.listing(self.sample, args["wording"], experiment.titles, hint)
        labels = {"k": route.k, "ending": route.ending if route.k else None}
        return self._add(RECOMMENDATIONS, route.name, tabled.recommend, args, demand=demand, labels=labels)

    def _reranks(self, route: Route) -> Stage:
        listed = self._recommendations(route)
        args = {"queries": self._prompted(route), **self._asking("rerank")}
        if not self.thrifty:
            demand = demands.judging(self.sample, args["wording"], self.experiment.titles)
            return self._add(
                RERANKS, route.name, tabled.rerank, {**args, "recommendations": listed}, demand=demand
            )
        alike = [each for each in self.routes if each.rerank and each.memory == route.memory]
        lists = [*dict.fromkeys(map(self._recommendations, alike))]
        demand = demands.judging(self.sample, args["wording"], self.experiment.titles * min(len(lists), 3))
        variant = f"pool{route.memory_suffix}"
        pool = self._add(RERANKS, variant, tabled.score_pooled, {**args, "lists": lists}, demand=demand)
        return self._add(
            RERANKS, route.name, tabled.rerank_from_pool, {"recommendations": listed, "pool": pool}
        )
