"""Plans the sets of turns to score when outside rankings may cover only a sample of the turns."""

from collections.abc import Callable
from typing import Any

from crag_assets.crag.recommend import RECOMMENDATIONS
from crag_assets.evaluate import outside_samples
from crag_assets.experiment.experiment import Experiment
from crag_assets.pipeline.stage import Plan, Stage, Step
from crag_assets.store.tables.outside import OUTSIDE_SAMPLES
from crag_assets.store.tables.recommending import QUERIES

# These need assets of their own to avoid a cycle. The LLM's `recommendations` depend on the sampled queries, which
# depend on the outside lists, which depend on `queries`.
OUTSIDE_LISTS = Step("outside_lists", RECOMMENDATIONS, "The lists of systems that ran elsewhere.")
SAMPLED_QUERIES = Step(
    "sampled_queries", QUERIES, "The queries that outside rankings and the LLM stages cover."
)


class OutsideSamples:
    def __init__(self, plan: Plan, experiment: Experiment) -> None:
        self.plan, self.experiment = plan, experiment
        self.by_name: dict[str, Stage] = {}

    def add(self, stem: str, name: str, lists: Stage, queries: Stage) -> None:
        """Add the stage that finds which turns a ranking covers, unless it is declared to cover all."""
        if (covers := self.experiment.outside[name].covers) != "all":
            args = {"lists": lists, "queries": queries, "name": name, "is_sample": covers == "sample"}
            self.by_name[name] = self.plan.add(
                OUTSIDE_SAMPLES, f"{stem}/{name}", outside_samples.find_sample, args
            )

    def common(self, stem: str, queries: Stage, n: int | None) -> Stage:
        """Return the turn set `sample`, which has the turns that every system covers, or `n` of those."""
        seed = self.experiment.seed if n else 0
        args = {"rows": queries, "samples": [*self.by_name.values()], "n": n, "seed": seed}
        return self.plan.add(SAMPLED_QUERIES, f"{stem}/sample", outside_samples.common_sample, args)

    def turn_sets(self, stem: str, queries: Stage, asked: Stage | None) -> dict[str, Stage]:
        """Return the queries of each turn set other than `full`. `asked` is the LLM stages' sample, if they have
        one."""
        if not self.by_name:
            return {"sample": asked} if asked else {}
        sets = {"sample": asked or self.common(stem, queries, None)}
        for name, sample in self.by_name.items() if asked or len(self.by_name) > 1 else ():
            args = {"rows": queries, "sample": sample, "earlier": [*sets.values()]}
            label = f"sample_{name}"
            sets[label] = self.plan.add(SAMPLED_QUERIES, f"{stem}/{label}", outside_samples.own_sample, args)
        return sets

    def ranking(
        self, rank: Callable[..., Any], args: dict[str, Any]
    ) -> tuple[Callable[..., Any], dict[str, Any]]:
        """Return a ranking stage's function and arguments, wrapped to skip turn sets that its lists do not cover.

        Lists that are made directly from an outside ranking, such as its blend, cover the same turns as that
        ranking.
        """
        sources = [args["listed"].stage, *args["listed"].stage.inputs]
        sample = next((each for each in self.by_name.values() if each.args["lists"] in sources), None)
        if sample or args["queries"].stage.step is SAMPLED_QUERIES:
            return outside_samples.rank_if_covered, {**args, "rank": rank, "sample": sample}
        return rank, args
