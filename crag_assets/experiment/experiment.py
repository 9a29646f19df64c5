"""An experiment is a set of settings that are checked against each other. Its systems and models follow from them."""

from __future__ import annotations

import sys
from collections.abc import Collection, Iterable
from itertools import dropwhile
from typing import Any, NamedTuple, Self

from pydantic import PrivateAttr, model_validator

from crag_assets.crag.extract import ExtractionConfig
from crag_assets.crag.own_step import own_step
from crag_assets.crag.prompting import Mode, Prompt
from crag_assets.crag.recommend import Ending
from crag_assets.crag.step import SystemStep, main_step
from crag_assets.crag.systems import DEPTH, RESERVED, STEPS, System, all_steps, all_systems
from crag_assets.experiment.models import IF_LOCAL, NONE, spell_out_models
from crag_assets.experiment.settings import Settings
from crag_assets.llm.config import LOCAL, ModelConfig
from crag_assets.plugins import Plugin
from crag_assets.retrievers.config import EaseConfig
from crag_assets.retrievers.registry import RETRIEVERS

LLM_STAGES = ("extract", *(step.name for step in all_steps()), "annotate", "answer", "summarise", "judge")


class Override(NamedTuple):
    """One setting that the command line has changed."""

    key: str
    value: Any
    folder: str
    """A relative path in the value is resolved against this folder."""
    was: str
    """This is the value that the file had at that time. Once the file's value differs, the override is dropped."""


class Experiment(Settings):
    _overrides: list[Override] | None = None
    """These are the changes made to the file's settings, in order. It is None if no file was loaded."""
    _swept: dict[str, list[Any]] = PrivateAttr(default_factory=dict)
    """In one combination of a sweep, this maps each swept setting to all of its values."""
    _repeat: int = 1

    @model_validator(mode="before")
    @classmethod
    def _spell_out_models(cls, given: Any) -> Any:
        return spell_out_models(given) if isinstance(given, dict) else given

    @model_validator(mode="after")
    def _check_systems(self) -> Self:
        own = {*self.retrievers, *(f"crag_{name}" for name in self.retrievers), *self.system}
        if taken := sorted(RESERVED & {*own, *self.outside} | own & set(self.outside)):
            raise ValueError(f"the system name '{taken[0]}' is taken; choose another")
        known = self.known_systems
        if unknown := [name for name in self.systems if name not in (*known, *self.outside, *self.blends)]:
            if (own_name := unknown[0].removeprefix("crag_")) in self.outside:
                raise ValueError(
                    f"systems: '{unknown[0]}' needs a retriever, but '{own_name}' is your outside ranking; "
                    "rename that to use a built-in retriever of its name"
                )
            _require_among("systems", unknown, [*known, "blend", "blend_NAME"])
        if any(model.name == NONE for model in self.stage_models.values()):
            raise ValueError("stage_models cannot be 'none'; leave out the systems that need that stage")
        if len({model.label for model in self.models}) < len(self.models):
            raise ValueError("models: two have the same name, so their results could not be told apart")
        if self.schedule.watch and self.data.kind != "reddit":
            raise ValueError(
                "schedule.watch is for a folder of Reddit dumps; for other data set schedule.cron"
            )
        return self

    @model_validator(mode="after")
    def _check_steps(self) -> Self:
        steps, retrievers = (*STEPS, *self.steps), (*RETRIEVERS, *self.retrievers)
        if taken := sorted({*LLM_STAGES, *self.retrievers, "data"} & {*self.steps}):
            raise ValueError(f"steps: the name '{taken[0]}' is taken; choose another")
        _require_among("stage_models", self.stage_models, (*LLM_STAGES, *self.steps))
        for name, system in self.system.items():
            _require_among(f"system.{name}.steps", system.steps, steps)
            _require_among(f"system.{name}.retriever", filter(None, [system.retriever]), retrievers)
            first = system.steps[0] if system.steps else None
            if not (system.retriever or first in self.steps or (first and STEPS[first].writes)):
                raise ValueError(
                    f"system.{name} has no list to start from: give it a retriever, or start with recommend"
                )
        return self

    @property
    def llm(self) -> ModelConfig | None:
        """Return the model, or the first of `models`. Under `--model none` there is none."""
        return next((model for model in self.models or (self.model,) if model.name != NONE), None)

    def swept(self, key: str) -> list[Any]:
        """Return all the values that the sweep gives a setting, if this is one of its combinations."""
        return self._swept.get(key, [])

    @property
    def repeat(self) -> int:
        """Return the number of this combination's repeat, counting from 1."""
        return self._repeat

    @property
    def sweeps_models(self) -> bool:
        return sum(model["name"] != NONE for model in self.swept("model")) > 1

    def with_common_options(self) -> Experiment:
        """Switch on a model, the usual systems and the tuning of EASE, so that a plan includes their steps."""
        changes = {
            "systems": (*self.system, *self.systems, "ranker", "crag", "blend"),
            "turns": sys.maxsize,
            "k": (1,),
            "ease": EaseConfig(),
            "l2_penalties": (),
            "sweep": {},
            "repeats": 1,
        }
        return self.with_llm().model_copy(update=changes)

    def with_llm(self) -> Experiment:
        return self if self.llm else self.model_copy(update={"model": ModelConfig(), "models": ()})

    def model_for(self, stage: str) -> ModelConfig | None:
        return self.llm and self.repeated(self.stage_models.get(stage, self.llm))

    def repeated(self, model: ModelConfig) -> ModelConfig:
        """Return the model with this repeat's number, which gives it cached replies of its own."""
        return model.model_copy(update={"repeat": model.repeat + self.repeat - 1})

    @property
    def known_systems(self) -> dict[str, System]:
        return all_systems(self.retrievers, self.outside) | self.system

    @property
    def listed_systems(self) -> dict[str, System]:
        """Return the systems to evaluate, apart from outside rankings and blends."""
        known = self.known_systems
        names = (*self.systems, *(() if "systems" in self.model_fields_set else self.system))
        return {name: known[name] for name in names if name in known}

    @property
    def blends(self) -> dict[str, str]:
        """Map each listed blend to the system or outside ranking whose lists it takes.

        A user's own system or ranking is not a blend, even if it has a blend's name.
        """
        taken = [*self.known_systems, *self.outside]
        sources = {"blend": "zero_shot"} | {f"blend_{name}": name for name in taken}
        return {name: sources[name] for name in self.systems if name in sources and name not in taken}

    @property
    def needed_systems(self) -> dict[str, System]:
        """Return the listed systems, and those that are run only to give a blend its lists."""
        known = self.known_systems
        return self.listed_systems | {name: known[name] for name in self.blends.values() if name in known}

    def model_label(self, system: System) -> str:
        """Return the name of the model that is reported for a system."""
        model = self.asks(system) and self.model_for(main_step(self.steps_of(system)).name)
        return model.label if model else NONE

    def steps_of(self, system: System, retrieves: bool = True) -> list[SystemStep]:
        """Return a system's steps. Unless it `retrieves`, those that would judge retrieved items are left out."""
        steps = [STEPS.get(name) or own_step(name, self.steps[name]) for name in system.steps]
        return (
            steps if retrieves or not system.retriever else [*dropwhile(lambda step: not step.writes, steps)]
        )

    def depth_of(self, system: System) -> int:
        """Return the number of items that a system retrieves."""
        return (system.k or (max(self.k) if self.asks(system) else DEPTH)) if system.retriever else 0

    def asks(self, system: System) -> bool:
        """Check whether any of a system's steps uses an LLM."""
        return any(step.asks for step in self.steps_of(system))

    def step_settings(
        self, step: SystemStep, ending: Ending | None = None, describes: bool = False
    ) -> dict[str, Any]:
        """Return the settings that a step's `run` may take as arguments.

        `ending` is None if nothing was retrieved. `describes` says that retrieved items are shown with their
        descriptions.
        """
        if own := self.steps.get(step.name):
            plugin, limit = Plugin(own.function, self.plugin_files.get(step.name)), self.max_dialogue_chars
            return {"plugin": plugin, "settings": own.settings, "max_chars": limit, "seed": self.repeat - 1}
        n = step.count or self.titles

        def filled(name: str) -> str:
            return getattr(self.prompts, name).replace("{item}", self.item_kind).replace("{n}", str(n))

        # The mode affects only the steps that score candidates.
        mode = "faithful" if step.writes else self.mode_of(self.model_for(step.name))
        prompt = Prompt(instruction=filled(step.name), max_chars=self.max_dialogue_chars, mode=mode)
        settings = {"prompt": prompt, "n": n}
        if ending:
            settings |= {"opening": filled("similar" if describes else "retrieved"), "ending": filled(ending)}
        return settings

    def mode_of(self, model: ModelConfig | None) -> Mode:
        """Resolve the mode `auto`. The mode `odds` takes many more requests, so only an embedded model defaults to
        it."""
        if self.mode != "auto":
            return self.mode
        return "odds" if model and model.is_embedded else "faithful"

    def mode_label(self, steps: Iterable[str]) -> str:
        """Return the mode that is reported with metrics. Steps with different models can have different modes."""
        return "+".join(sorted({self.mode_of(self.model_for(step)) for step in steps}))

    def extraction_config(self, model: ModelConfig | None) -> ExtractionConfig:
        """Leave out the settings that the model's mode ignores, so that changing those recomputes nothing."""
        mode = self.mode_of(model)
        read = self.extraction.model_dump(include=ExtractionConfig.read_in(mode))
        return ExtractionConfig(**read, kind=self.item_kind, mode=mode)

    @property
    def labeller(self) -> ModelConfig | None:
        """Return the model that `extractor` resolves to, if any. It is the same in every combination of a sweep."""
        if self.extractor.name == IF_LOCAL:
            names = {model["name"] for model in self.swept("model")} or {self.llm and self.llm.name}
            return self.extractor.model_copy(update={"name": LOCAL}) if LOCAL in names else None
        return None if self.extractor.name == NONE else self.extractor

    @property
    def sample_size(self) -> int | None:
        """Return the number of turns or questions that the LLM stages get, or None for all."""
        if not self.llm:
            return None
        models = [
            self.llm,
            *self.stage_models.values(),
            *map(ModelConfig.model_validate, self.swept("model")),
        ]
        is_embedded = any(model.is_embedded for model in models)
        return self.turns or (self.local_turns if is_embedded else None)


def _require_among(setting: str, names: Iterable[str], known: Collection[str]) -> None:
    if unknown := [name for name in names if name not in known]:
        raise ValueError(f"{setting}: '{unknown[0]}' is not one of {', '.join(sorted(known))}")
