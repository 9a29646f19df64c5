"""The stages of a blend: the same system's lists for validation turns, the weights that they teach, and the mix."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from crag_assets.crag import blend_fit
from crag_assets.crag.blend import BLEND_WEIGHTS, BLENDS, blend_lists
from crag_assets.crag.systems import BLENDED, DEPTH
from crag_assets.evaluate.protocols import Family
from crag_assets.pipeline.stage import Stage
from crag_assets.plans import leaks
from crag_assets.plans.chains import Chains, Variant
from crag_assets.plans.shared import TUNING_QUERIES, SharedStages, prefix


@dataclass(frozen=True)
class BlendPlanner:
    shared: SharedStages
    family: Family
    name: str
    labels: dict[str, Any]
    lists: Stage
    """What is blended with the ranker."""
    variant: Variant | None
    """What made those lists; None for a file."""
    pooled: Sequence[Variant]
    """The variants of all the experiment's blends, whose requests thrifty mode shares."""

    def final(self, queries: Stage) -> Stage:
        args = self._given(self.shared, self.family, queries, self.lists)
        if self.shared.experiment.split == "test":
            return self._add(blend_lists, args | {"weights": self._weights()})
        args["targets"] = self.shared.targets(self.family)
        self._fit(self.family, args)  # for the server, and for the run's notice
        return self._add(blend_fit.cross_blend, args)

    def _add(self, compute: Any, args: dict[str, Any]) -> Stage:
        variant = f"{prefix(self.family)}/{self.name}"
        return self.shared.plan.add(BLENDS, variant, compute, args | {"k": DEPTH}, checks=(leaks.TRAINING,))

    def _weights(self) -> Stage:
        """Every protocol takes those that our default rules teach, so that a model is asked only once."""
        shared, lists = self.shared.for_tuning(), self.lists
        plan, experiment = shared.plan, shared.experiment
        n = min(experiment.sample_size or blend_fit.MAX_ASKED, blend_fit.MAX_ASKED)
        asks = self.variant and self.variant.asks
        if asks and n < blend_fit.MIN_TURNS:
            args: dict[str, Any] = {"name": self.name, "why": f"--turns is {n}"}
            return plan.add(BLEND_WEIGHTS, self.name, blend_fit.too_few_turns, args, labels=self.labels)
        queries = shared.queries("default", tuning=True)
        if asks:
            args = {"rows": queries, "n": n, "seed": experiment.seed}
            queries = plan.add(TUNING_QUERIES, "tuning/sample", blend_fit.turns_to_ask, args)
        if self.variant:
            stem = f"tuning/{self.name.rpartition('/')[0]}"
            lists = Chains(shared, "default", queries, stem, self.pooled).final(self.variant)
        args = self._given(shared, "default", queries, lists)
        # A file is read once for each protocol's catalogue.
        family = "default" if self.variant else self.family
        return self._fit(family, args | {"targets": shared.targets("default", tuning=True)})

    def _fit(self, family: Family, args: dict[str, Any]) -> Stage:
        return self.shared.plan.add(
            BLEND_WEIGHTS,
            f"{prefix(family)}/{self.name}",
            blend_fit.fit_blend,
            args | {"name": self.name, "is_from_file": not self.variant},
            labels=self.labels,
            checks=(leaks.TRAINING,),
        )

    @staticmethod
    def _given(shared: SharedStages, family: Family, queries: Stage, lists: Stage) -> dict[str, Any]:
        retriever = shared.fitted(family, shared.choice(BLENDED))
        return {"queries": queries, "lists": lists, "retriever": retriever, "catalog": shared.catalog(family)}
