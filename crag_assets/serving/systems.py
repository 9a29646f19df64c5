"""Chooses which of an experiment's systems answers."""

from __future__ import annotations

from collections.abc import Sequence

from crag_assets.crag.systems import BLENDED, CRAG, System, crag_on
from crag_assets.errors import CragError
from crag_assets.experiment.experiment import Experiment
from crag_assets.serving.artefacts import Artefacts
from crag_assets.serving.blending import fitted_blends
from crag_assets.serving.llm_steps import LlmSteps


def served_steps(
    artefacts: Artefacts, experiment: Experiment, retriever: str | None, with_llm: bool, name: str | None
) -> LlmSteps | None:
    """The steps of the system of that name, or else of the default system. None if a retriever answers alone."""
    blends = fitted_blends(artefacts, experiment) if retriever in (None, BLENDED) else {}
    systems = {each: system for each, system in experiment.listed_systems.items() if not system.remembers}
    if not name:
        retrievers = [retriever] if retriever else [*artefacts.retrievers, None]
        name, system = _fullest(experiment, systems, retrievers, with_llm)
        if with_llm and name not in experiment.system:
            name = next((each for each, blend in blends.items() if blend.suits_model), name)
        if not name:
            return None
        systems[name] = system
    systems |= {each: blend.system for each, blend in blends.items()}
    if name not in systems:
        raise CragError(
            f"The experiment {experiment.name} can serve no system '{name}'. It has: {', '.join(systems)}."
        )
    if experiment.asks(systems[name]) and not experiment.llm:
        raise CragError(f"The system {name} needs an LLM. Name one with --model.")
    return LlmSteps(artefacts, experiment, name, systems[name], blends.get(name))


def _fullest(
    experiment: Experiment, systems: dict[str, System], retrievers: Sequence[str | None], with_llm: bool
) -> tuple[str | None, System]:
    """A system that the user defined, or else the one with the most steps.

    If the experiment has none, an LLM is given CRAG on the first retriever.
    """
    usable = [
        (name, system)
        for retriever in retrievers
        for name, system in systems.items()
        if system.steps and system.retriever == retriever and experiment.asks(system) == with_llm
    ]
    first = retrievers[0]
    crag = ("crag" if first == CRAG.retriever else f"crag_{first}") if with_llm else None
    return max(
        usable,
        key=lambda each: (each[0] in experiment.system, len(each[1].steps)),
        default=(crag, crag_on(first)),
    )
