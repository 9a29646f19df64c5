"""The plan of a recommendation experiment: each system's lists, ranked and scored under each protocol."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

from crag_assets.evaluate import final_lists
from crag_assets.evaluate.protocols import PROTOCOLS, Family, ProtocolName
from crag_assets.evaluate.scoring import score_rankings
from crag_assets.experiment.chains import Chain, Route
from crag_assets.experiment.groundwork import Groundwork, RetrieverChoice, prefix
from crag_assets.experiment.imported import imported_systems
from crag_assets.experiment.settings import FREE_SYSTEMS, NONE, Experiment
from crag_assets.experiment.stage import Plan, Stage
from crag_assets.store.home import Home
from crag_assets.store.tables.recommending import RANKINGS
from crag_assets.store.tables.results import METRICS

DEPTH = 60
"""A retriever's list is longer than the last cut-off, since a protocol may drop some of it."""

_STEPS: dict[str, tuple[str | None, dict[str, bool]]] = {
    "zero_shot": (None, {}),
    "self_reflection": (None, {"rerank": True}),
    "naive_rag": ("naive_rag", {}),
    "crag_nr12": ("ease", {}),
    "crag_nr2": ("ease", {"reflect": True}),
    "crag": ("ease", {"reflect": True, "rerank": True}),
    "crag_memory": ("ease", {"reflect": True, "rerank": True, "memory": True}),
}
"""Each LLM system's retriever and steps. Any other, `crag_NAME`, is CRAG with NAME as its retriever."""


class Contender(NamedTuple):
    name: str
    lists: Stage
    labels: dict[str, Any]
    covers_all: bool = True
    """False when it has lists only for the LLM stages' sample."""


def plan_systems(plan: Plan, experiment: Experiment, home: Home) -> None:
    ground = Groundwork(plan, experiment, home)
    free = [name for name in experiment.systems if name in (*FREE_SYSTEMS, *experiment.retrievers)]
    asking = [name for name in experiment.systems if name not in (*free, *experiment.outside)]
    _plan_recommender(ground)
    if ground.turns is None:
        plan.notice("With no dialogues there is nothing to score, but `crag recommend` can answer.")
        return
    if asking and not experiment.llms:
        plan.notice(f"Left out, since they need an LLM: {', '.join(asking)}.")
        asking = []
    sampled = bool(asking) and experiment.sample_size is not None
    if sampled:
        plan.notice(
            f"The LLM stages got a seeded sample of at most {experiment.sample_size:,} turns (--turns). Every "
            "system is scored on those turns, as turn_set 'sample'; the others also on all, as 'full'."
        )
    for protocol in experiment.protocols:
        family = PROTOCOLS[protocol].family
        imported = [Contender(*each) for each in imported_systems(ground, family)]
        for each in (*_retrievers(ground, family, free), *imported, *_chains(ground, family, asking)):
            if each.covers_all or not sampled:
                _score(ground, protocol, each, "full")
            if sampled:
                name = f"{each.name}/sample" if each.covers_all else each.name
                _score(ground, protocol, each._replace(name=name), "sample")


def _plan_recommender(ground: Groundwork) -> None:
    """What `crag recommend` answers from, whether or not a scored system needs it."""
    family = PROTOCOLS[ground.experiment.protocols[0]].family
    _ = ground.linker
    ground.catalog(family)
    systems = ground.experiment.systems
    if {"ranker", "crag_ranker"} & {*systems}:
        ground.fitted(family, RetrieverChoice("ranker"))
    elif ground.turns is None or any(_STEPS[name][0] == "ease" for name in _STEPS.keys() & systems):
        ground.fitted(family, _choices(ground.experiment, "ease")[0])


def _choices(experiment: Experiment, retriever: str) -> list[RetrieverChoice]:
    penalties = experiment.l2_penalties if retriever == "ease" else ()
    return [RetrieverChoice(retriever, penalty) for penalty in penalties or (None,)]


def _penalty(experiment: Experiment, choice: RetrieverChoice) -> dict[str, Any]:
    return {"l2_penalty": choice.l2_penalty or experiment.ease.l2_penalty} if choice.name == "ease" else {}


def _retrievers(ground: Groundwork, family: Family, systems: list[str]) -> Iterator[Contender]:
    for system in systems:
        queries, remembers = ground.queries(family), system == "ease_memory"
        if remembers:
            queries = ground.remembering(f"{prefix(family)}/memory", queries)
        for choice in _choices(ground.experiment, "ease" if remembers else system):
            name = system + choice.suffix
            lists = ground.retrievals(family, f"{prefix(family)}/{name}", choice, queries, DEPTH, fill=True)
            yield Contender(
                name, lists, {"system": system, "model": NONE, **_penalty(ground.experiment, choice)}
            )


def _routes(experiment: Experiment, system: str) -> list[Route]:
    retriever, steps = _STEPS.get(system) or (system.removeprefix("crag_"), _STEPS["crag"][1])
    ways = product(_choices(experiment, retriever), experiment.k, experiment.endings) if retriever else ()
    plain = Route(RetrieverChoice(NONE), **steps)  # type: ignore[arg-type]
    routes = [Route(choice, k, ending, **steps) if k else plain for choice, k, ending in ways]
    return [*dict.fromkeys(routes or [plain])]


def _chains(ground: Groundwork, family: Family, systems: list[str]) -> Iterator[Contender]:
    experiment = ground.experiment
    routes = [(system, route) for system in systems for route in _routes(experiment, system)]
    for model in experiment.llms if routes else ():
        chain = Chain(ground, family, model, [route for _, route in routes])
        for system, route in routes:
            name = f"{system}_k{route.k}" if system not in ("zero_shot", "self_reflection") else system
            name += f"_{route.ending}{route.retriever.suffix}" if route.k else ""
            labels = {
                "system": system,
                "model": experiment.stage_models.get("recommend", model).label,
                "k": route.k,
                "ending": route.ending if route.k else None,
                "mode": experiment.mode,
                **_penalty(experiment, route.retriever),
            }
            yield Contender(
                f"{model.label}/{name}" if len(experiment.llms) > 1 else name,
                chain.final(route),
                labels,
                covers_all=False,
            )


def _score(ground: Groundwork, name: ProtocolName, contender: Contender, turn_set: str) -> None:
    experiment, protocol = ground.experiment, PROTOCOLS[name]
    family = protocol.family
    turns = {
        "queries": ground.sample(family) if turn_set == "sample" else ground.queries(family),
        "targets": ground.targets(family),
    }
    args: dict[str, Any] = {"listed": contender.lists, **turns}
    rank: Any
    if family == "default":
        rank, args["catalog"] = final_lists.rank_by_id, ground.catalog(family)
    elif family == "crag":
        rank, args["items"] = final_lists.rank_by_title, ground.items
    else:
        rank = final_lists.rank_by_entity
        he_turns, entities = ground.he
        args |= {"items": ground.items, "he_turns": he_turns, "entities": entities, "protocol": protocol}
    variant = f"{'' if name == 'default' else name}/{contender.name}"
    labels = {**contender.labels, "protocol": name, "split": experiment.split, "turn_set": turn_set}
    labels["extractor"] = ground.extractor
    rankings = ground.plan.add(RANKINGS, variant, rank, args, labels=labels)
    args = {"rankings": rankings, **turns, "family": family, "recency_year": experiment.recency_year}
    ground.plan.add(METRICS, variant, score_rankings, args, labels=labels)
