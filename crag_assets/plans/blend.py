"""Plans a blend: the source system's lists for validation turns, the weights fitted on them, and the blended lists.

The lists for the test turns are made even if the fit then decides not to use them. They belong to the same assets
as the validation lists, such as `recommendations`, and an asset cannot run both before and after `blend_weights`.
"""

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
    """This stage has the lists that are blended with the ranker."""
    variant: Variant | None
    """This variant made those lists. It is None if they come from a file."""
    pooled: Sequence[Variant]
    """These are the variants of all the experiment's blends, which share requests in thrifty mode."""

    def final(self, queries: Stage) -> Stage:
        """Add the blend's stages, and return the one with its lists for these queries."""
        args = self._given(self.shared, self.family, queries, self.lists)
        if self.shared.experiment.split == "test":
            return self._add(blend_lists, args | {"weights": self._weights()})
        args["targets"] = self.shared.targets(self.family)
        # These weights are not used for scoring, but the server and the run's notice need them.
        self._fit(self.family, args)
        return self._add(blend_fit.cross_blend, args)

    def _add(self, compute: Any, args: dict[str, Any]) -> Stage:
        variant = f"{prefix(self.family)}/{self.name}"
        return self.shared.plan.add(BLENDS, variant, compute, args | {"k": DEPTH}, checks=(leaks.TRAINING,))

    def _weights(self) -> Stage:
        """Fit the weights under the default protocol. Every protocol uses them, so the model is asked only once."""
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
        # A file's lists are linked to each protocol's own catalogue, so each protocol gets its own weights.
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
