"""Plans a recommendation experiment, in which each system's lists are ranked and scored under each protocol."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from crag_assets.crag.outside import import_rankings, import_recorded_replies
from crag_assets.crag.recommend import RECOMMENDATIONS
from crag_assets.crag.systems import BLENDED, System
from crag_assets.evaluate import final_lists
from crag_assets.evaluate.protocols import PROTOCOLS, Family, ProtocolName
from crag_assets.evaluate.scoring import score_rankings
from crag_assets.experiment.experiment import Experiment
from crag_assets.experiment.models import NONE
from crag_assets.pipeline.stage import Files, Plan, Stage
from crag_assets.plans.blend import BlendPlanner
from crag_assets.plans.chains import Chains, Variant
from crag_assets.plans.outside import OUTSIDE_LISTS
from crag_assets.plans.shared import RetrieverChoice, SharedStages, prefix
from crag_assets.retrievers.registry import best_first
from crag_assets.sources import public
from crag_assets.store.tables.recommending import RANKINGS
from crag_assets.store.tables.results import METRICS


class Contender(NamedTuple):
    """The final lists of one system, ready to be scored."""

    name: str
    lists: Stage
    labels: dict[str, Any]
    covers_all: bool = True
    """This is False if it has lists only for the LLM stages' sample of the turns."""
    variant: Variant | None = None
    """This is None for lists that were imported."""


def plan_systems(plan: Plan, experiment: Experiment) -> None:
    shared = SharedStages(plan, experiment)
    systems, listed, blends = experiment.needed_systems, experiment.listed_systems, experiment.blends
    without_llm = {name: system for name, system in systems.items() if not experiment.asks(system)}
    with_llm = {name: system for name, system in systems.items() if name not in without_llm}
    _plan_recommender(shared, systems.values())
    if shared.turns is None:
        plan.notice("With no dialogues there is nothing to score, but `crag recommend` can answer.")
        return
    if unlisted := [
        name for name in experiment.system if name not in systems and not experiment.swept("systems")
    ]:
        plan.notice(f"Declared, but not in systems, and so left out: {', '.join(unlisted)}.")
    if with_llm and not experiment.llm:
        left_out = [name for name in (*listed, *blends) if blends.get(name, name) in with_llm]
        plan.notice(f"Left out, since they need an LLM: {', '.join(left_out)}.")
        with_llm = {}
    sampled = bool(with_llm) and experiment.sample_size is not None
    if sampled:
        plan.notice(
            f"The LLM stages got a seeded sample of at most {experiment.sample_size:,} turns (--turns). Every "
            "system is scored on those turns, as turn_set 'sample'; the others also on all, as 'full'."
        )
    (protocol,) = experiment.protocols
    family = PROTOCOLS[protocol].family
    imported = list(_imported(shared, family))
    queries = shared.queries(family)
    samples = shared.outside.turn_sets(prefix(family), queries, shared.sample(family) if sampled else None)
    made = [
        *_chains(shared, family, without_llm, asks=False),
        *imported,
        *_chains(shared, family, with_llm, asks=True),
    ]
    scored = [each for each in made if not each.variant or each.variant.name in listed]
    for each in (*scored, *_blends(shared, family, made)):
        if sampled and not each.covers_all:
            _score(shared, protocol, each, "sample", samples["sample"])
            continue
        _score(shared, protocol, each, "full", queries)
        for turn_set, turns in samples.items():
            _score(shared, protocol, each._replace(name=f"{each.name}/{turn_set}"), turn_set, turns)


def _plan_recommender(shared: SharedStages, systems: Iterable[System]) -> None:
    """Add what `crag recommend` needs: the linker, the catalogue and the best of the systems' retrievers."""
    experiment = shared.experiment
    family = PROTOCOLS[(experiment.swept("protocols") or experiment.protocols)[0]].family
    _ = shared.linker, shared.catalog(family)
    wanted = {system.retriever for system in systems} | {BLENDED if experiment.blends else None}
    names = [name for name in best_first(experiment.retrievers) if name in wanted]
    # The other retrievers are fitted when they are scored.
    if shared.turns:
        names = names[:1]
    elif "systems" not in experiment.model_fields_set:
        # EASE is a default system only as a baseline, and without dialogues nothing is compared.
        names = [name for name in names if name != "ease"]
    for name in names:
        shared.fitted(family, shared.choice(name))


def _penalty(choice: RetrieverChoice | None) -> dict[str, Any]:
    return {"l2_penalty": choice.l2_penalty} if choice and choice.l2_penalty else {}


def _imported(shared: SharedStages, family: Family) -> Iterator[Contender]:
    """Import the lists of systems that ran elsewhere, which are outside rankings and recorded replies."""
    files = {f"recorded_{model}": (path, "he", model) for model, path in _recordings(shared).items()}
    files |= {name: (each.path, each.format, name) for name, each in shared.experiment.outside.items()}
    for name, (path, form, label) in files.items():
        args: dict[str, Any] = {"path": path, "catalog": shared.catalog(family), "linker": shared.linker}
        compute: Any
        if form == "he":
            args |= {"he_turns": shared.he[0], "as_he_does": family == "he"}
            compute, labels = import_recorded_replies, {"system": "zero_shot", "model": label, "k": 0}
        else:
            args |= {"items": shared.items, "turns": shared.turns}
            data = shared.experiment.data
            args |= {"queries": shared.queries(family), "max_unknown": data.max_unknown_share}
            args |= {"columns": shared.experiment.outside[name].columns, "name": name}
            if data.catalog and data.catalog.is_file():
                args |= {"catalog_file": data.catalog, "catalog_columns": data.catalog_columns}
            compute, labels = import_rankings, {"system": label, "model": NONE}
        is_outside = name in shared.experiment.outside
        lists = shared.plan.add(
            OUTSIDE_LISTS if is_outside else RECOMMENDATIONS, f"{prefix(family)}/{name}", compute, args
        )
        if is_outside:
            shared.outside.add(prefix(family), name, lists, shared.queries(family))
        yield Contender(name, lists, labels)


def _recordings(shared: SharedStages) -> dict[str, Path]:
    experiment = shared.experiment
    dataset, data = experiment.data.kind, experiment.data_dir
    named = {
        model: shared.plan.public_file(public.he_replies(dataset, model)) for model in experiment.recorded
    }
    others = sorted(data.glob(f"he_et_al/{dataset}/*/extracted.jsonl")) if named and data else []
    return named | {path.parent.name: path for path in others}


def _variant(shared: SharedStages, name: str, system: System) -> Variant:
    experiment = shared.experiment
    k, (ending,) = experiment.depth_of(system), experiment.endings
    steps = tuple(experiment.steps_of(system, retrieves=bool(k)))
    choice = shared.choice(system.retriever) if system.retriever and k else None
    return Variant(
        name, system, steps, choice, k, ending if k and any(each.writes for each in steps) else None
    )


def _chains(
    shared: SharedStages, family: Family, systems: dict[str, System], asks: bool
) -> Iterator[Contender]:
    """Plan these systems. If they ask an LLM, they run on its sample of the turns, and otherwise on all turns."""
    experiment, model = shared.experiment, shared.experiment.llm if asks else None
    variants = [_variant(shared, name, system) for name, system in systems.items()]
    variants = [each for each in variants if each.steps or each.k]
    if not variants:
        return
    folder = model.label if model and experiment.sweeps_models else ""
    queries = shared.sample(family) if asks else shared.queries(family)
    chains = Chains(shared, family, queries, f"{prefix(family)}/{folder}", variants)
    for variant in variants:
        name, labels = variant.name, {"system": variant.name, "model": NONE, **_penalty(variant.retriever)}
        if model:
            name += f"_k{variant.k}" if variant.system.retriever else ""
            name += f"_{variant.ending}" if variant.ending else ""
            labels |= {
                "model": experiment.model_label(variant.system),
                "k": variant.k,
                "ending": variant.ending,
                "mode": experiment.mode_label(step.name for step in variant.steps if step.asks),
            }
        name += variant.retriever.suffix if variant.retriever else ""
        yield Contender(f"{folder}/{name}", chains.final(variant), labels, not asks, variant)


def _blends(shared: SharedStages, family: Family, made: list[Contender]) -> Iterator[Contender]:
    """Plan the blends. Each takes the turns, labels and name of its source, with the system's name replaced."""
    by_name = {each.variant.name if each.variant else each.name: each for each in made}
    blends = {name: source for name, source in shared.experiment.blends.items() if source in by_name}
    pooled = [variant for source in blends.values() if (variant := by_name[source].variant)]
    for system, source in blends.items():
        each = by_name[source]
        folder, slash, last = each.name.rpartition("/")
        name = (folder + slash + system + last.removeprefix(source)).lstrip("/")
        # The analyses treat k = 0 as the zero-shot system, so a blend must not have that label.
        labels = {**each.labels, "system": system, "k": each.labels.get("k") or None}
        queries = shared.queries(family) if each.covers_all else shared.sample(family)
        lists = BlendPlanner(shared, family, name, labels, each.lists, each.variant, pooled).final(queries)
        yield each._replace(name=name, lists=lists, labels=labels)


def _score(
    shared: SharedStages, name: ProtocolName, contender: Contender, turn_set: str, queries: Stage
) -> None:
    experiment, protocol = shared.experiment, PROTOCOLS[name]
    family = protocol.family
    turns = {"queries": Files(queries), "targets": shared.targets(family)}
    args: dict[str, Any] = {"listed": Files(contender.lists), **turns}
    rank: Any
    if family == "default":
        rank, args["catalog"] = final_lists.rank_by_id, shared.catalog(family)
    elif family == "crag":
        rank, args["items"] = final_lists.rank_by_title, shared.items
    else:
        rank = final_lists.rank_by_entity
        he_turns, entities = shared.he
        args |= {"items": shared.items, "he_turns": he_turns, "entities": entities, "protocol": protocol}
    variant = f"{'' if name == 'default' else name}/{contender.name}"
    labels = {**contender.labels, "protocol": name, "split": experiment.split, "turn_set": turn_set}
    labels["extractor"] = shared.extractor
    rankings = shared.plan.add(RANKINGS, variant, *shared.outside.ranking(rank, args), labels=labels)
    args = {"rankings": Files(rankings), **turns, "family": family, "recency_year": experiment.recency_year}
    shared.plan.add(METRICS, variant, score_rankings, args, labels=labels)
