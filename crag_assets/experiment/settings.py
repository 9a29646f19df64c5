"""An experiment: everything that decides what is computed."""

from __future__ import annotations

import re
import sys
from collections.abc import Collection, Iterable
from itertools import dropwhile
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, PrivateAttr, field_validator, model_validator

from crag_assets.config import Config
from crag_assets.crag.extract import ExtractionConfig, ExtractionSettings
from crag_assets.crag.own_step import OwnStepConfig, own_step
from crag_assets.crag.prompting import Mode, Prompt
from crag_assets.crag.recommend import Ending
from crag_assets.crag.step import LlmStep, main_step
from crag_assets.crag.systems import DEPTH, RESERVED, STEPS, System, all_steps, all_systems
from crag_assets.evaluate.protocols import ProtocolName
from crag_assets.linking.config import LinkerConfig
from crag_assets.llm.config import LOCAL, TRANSPORT, EmbeddingConfig, LimitsConfig, ModelConfig
from crag_assets.memory.config import MemoryConfig
from crag_assets.plugins import Plugin
from crag_assets.retrievers.baselines.config import AutoencoderConfig, KbrdConfig, KgsfConfig, UnicrsConfig
from crag_assets.retrievers.config import CatalogConfig, EaseConfig, RankerConfig
from crag_assets.retrievers.registry import RETRIEVERS
from crag_assets.sources.config import DataConfig, RankingColumns

NONE = "none"
IF_LOCAL = "if_local"
LLM_STAGES = ("extract", *(step.name for step in all_steps()), "annotate", "answer", "summarise", "judge")
Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,59}$")]
Paths = Annotated[
    tuple[Path, ...], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
]

_CRON_RANGES = ((0, 59), (0, 23), (1, 31), (1, 12), (0, 7))
_CRON_PART = re.compile(r"(?:\*|(\d\d?)(?:-(\d\d?))?)(?:/[1-9]\d?)?")
_ENDPOINT = ("base_url", "server", "api_version", *TRANSPORT)


class BareName(dict[str, Any]):
    """A model that was given by name alone, with the fields that were then set on it."""


class Prompts(*(step.prompts for step in reversed(all_steps()))):  # type: ignore[misc]
    """Instructions only. The dialogue, the titles and the form of the reply are added to them.

    `{item}` stands for the kind of item, and `{n}` for the length of the list.
    """


class Override(NamedTuple):
    """One setting that the command line has changed."""

    key: str
    value: Any
    folder: str
    """What a path in it is relative to."""
    was: str
    """The file's own value at that time."""


class OutsideConfig(Config):
    """Rankings made elsewhere."""

    path: Path
    """The file."""
    format: Literal["rankings", "he"] = "rankings"
    """`rankings` for ids or titles by turn; `he` for recorded LLM replies in He et al.'s `extracted.jsonl`."""
    columns: RankingColumns = RankingColumns()
    """The file's column names."""
    covers: Literal["all", "sample"] | None = None
    """With `all`, a turn that the file lacks is a failure. With `sample`, every system is also scored on the file's
    turns, and the file on those alone. By default it is a sample if it lacks over a tenth of the turns."""


class ScheduleConfig(Config):
    """Ticks: the runs that the daemon of `crag ui` starts. There are none until you ask for them."""

    watch: bool = False
    """Run when a Reddit dump is added, changed or removed."""
    cron: str | None = None
    """Run at these times, in UTC: `0 3 * * *` is every night at three."""
    settle_seconds: float = Field(300, ge=0)
    """No tick runs until the dumps folder has been at rest for this long."""
    limits: LimitsConfig | None = None
    """The most that one tick may spend. A limit that is not given here is the one in `limits`."""

    def tick_limits(self, limits: LimitsConfig) -> LimitsConfig:
        """The experiment's `limits`, with those that are given for ticks in their place."""
        return limits.model_copy(update=self.limits.model_dump(exclude_unset=True)) if self.limits else limits

    @field_validator("cron")
    @classmethod
    def _check_cron(cls, cron: str | None) -> str | None:
        if cron is None:
            return None
        fields = cron.split()
        if len(fields) != len(_CRON_RANGES) or not all(map(_is_within, fields, _CRON_RANGES)):
            raise ValueError(
                "must give the minute, hour, day, month and weekday in numbers, as in '0 3 * * *'"
            )
        return " ".join(fields)


class Experiment(Config):
    name: Name = "experiment"
    """Its name in tables and asset keys; by default the file's. A run replaces the results under its name."""
    origin: str = ""
    """The file that it came from, filled in when that is loaded. Another file of a like name gets a longer name."""
    task: Literal["recommend", "memory", "linking"] = "recommend"
    """CRAG and its baselines, MemInsight's tasks, or the accuracy of linking."""
    note: str = ""
    """Printed with the results, and shown in the report."""
    item_kind: str = "film"
    """What the items are, as prompts name one: `film`, `book`, `game`."""
    systems: tuple[str, ...] = ("popularity", "ease", "ranker", "blend")
    """Any of `popularity`, `ease`, `ranker`, `ease_memory`, `zero_shot`, `self_reflection`, `naive_rag`,
    `crag_nr12`, `crag_nr2`, `crag`, `crag_ranker`, `crag_memory` and `blend`; for `semantic_ranker`, a plug-in
    or a baseline (`redial_autoencoder`, `kbrd`, `kgsf`, `unicrs`), `NAME` and `crag_NAME`; for any system or
    outside ranking, `blend_NAME`. By default those under `system` are run too."""
    system: dict[Name, System] = Field(default_factory=dict)
    """Systems of your own, by name."""
    steps: dict[Name, OwnStepConfig] = Field(default_factory=dict)
    """Steps of your own, by name, for those systems to list."""
    k: tuple[Annotated[int, Field(ge=0, le=200)], ...] = Field((20,), min_length=1)
    """How many items are retrieved for the LLM. Each value is a variant; 0 retrieves nothing."""
    endings: tuple[Ending, ...] = Field(("rag",), min_length=1)
    """The recommendation prompt's endings to try: `rag`, `rec`."""
    l2_penalties: tuple[Annotated[float, Field(ge=0.01)], ...] = ()
    """Values of EASE's λ to try, in place of `ease.l2_penalty`."""
    protocols: tuple[ProtocolName, ...] = Field(("default",), min_length=1)
    """The rules of scoring: `default`, `crag`, `he`, `he_unfiltered`, `he_seen`, `he_unfiltered_seen`."""
    sweep: dict[str, Any] = Field(default_factory=dict)
    """Values to try for any settings, by dotted key: a list, or a table that names each value. Every combination
    is a variant. `"default"` stands for the setting's default."""
    repeats: int = Field(1, ge=1, le=100)
    """How often to do whatever is random: each request is sent, and each seeded retriever trained, so many times.
    Metrics are then means, with their `spread`."""
    split: Literal["test", "validation"] = "test"
    """The split to evaluate. Tune on `validation`."""
    mode: Literal["auto", Mode] = "auto"
    """`faithful` asks as the paper does; `thrifty` packs and shares requests; `odds` asks about one candidate at a
    time and reads the probability of the answer. `auto` is `odds` for an embedded model, and else `faithful`."""
    turns: int | None = Field(None, ge=1)
    """How many turns or questions the LLM stages get: by default all, or `local_turns` with an embedded model."""
    local_turns: int = Field(15, ge=1)
    """The default of `turns` with an embedded model."""
    seed: int = Field(0, ge=0)
    """Picks those turns. Larger samples contain smaller ones."""
    titles: int = Field(20, ge=1, le=100)
    """How many titles the LLM is asked to list."""
    positive: int = Field(0, ge=-2, le=2)
    """The lowest attitude that counts as liking."""
    recency_year: int | None = 2020
    """A turn is in the `recent` slice if one of its targets came out after this year."""
    max_dialogue_chars: int = Field(12_000, ge=200)
    """A longer dialogue loses its middle in prompts."""
    max_failed: float = Field(0.1, ge=0, le=1)
    """A stage fails the run when more than this share of its turns or rows have failed or were refused, in it
    or before it. One or two are let pass, up to a quarter."""
    model: ModelConfig = ModelConfig()
    """The LLM: a name, or a table. `none` leaves out every stage that needs one."""
    models: tuple[ModelConfig, ...] = ()
    """Several LLMs to try, in place of `model`. A bare name uses `model`'s endpoint."""
    stage_models: dict[str, ModelConfig] = Field(default_factory=dict)
    """A model of its own for `extract`, `guess`, `reflect`, `recommend`, `rerank`, `annotate`, `answer`,
    `summarise`, `judge` or one of `steps`. A bare name uses `model`'s endpoint."""
    extractor: ModelConfig = ModelConfig(name=NONE)
    """What labels the dialogues, making the targets and the training matrix: a model, or `none` for text
    matching. `model` and sweeps leave it alone, unless it is `if_local`: `local` if that is the model, else `none`."""
    extractor_turns: int | None = Field(None, ge=1)
    """How many utterances that model labels; text matching does the rest. By default all, or `local_labels` if it
    is embedded."""
    local_labels: int = Field(250, ge=1)
    """The default of `extractor_turns` with an embedded model."""
    retrievers: dict[Name, str] = Field(default_factory=dict)
    """Your own retrievers by name, each as `module:function` or `path/to/file.py:function`."""
    plugin_files: dict[Name, Paths] = Field(default_factory=dict)
    """For each of `retrievers` and `steps`, and under `data` for `data.plugin`: all the files that it reads besides its
    code, such as weights, or `[]`. A plug-in that is not listed here runs again in every run."""
    outside: dict[Name, OutsideConfig] = Field(default_factory=dict)
    """Systems that ran elsewhere, by name."""
    recorded: tuple[str, ...] = ()
    """Models whose replies He et al. recorded for this data set, to be scored as `zero_shot`. If any is named,
    all others under `he_et_al/` in the data folder are scored too."""
    data_dir: Path | None = None
    """The folder of public data sets: `--data` or `CRAG_DATA`."""
    data: DataConfig = DataConfig()
    """Where the items, dialogues and interactions come from."""
    catalog: CatalogConfig = CatalogConfig()
    """Which of the items may be recommended."""
    linker: LinkerConfig = LinkerConfig()
    """How titles are linked to items."""
    extraction: ExtractionSettings = ExtractionSettings()
    """How an LLM reads mentions."""
    ease: EaseConfig = EaseConfig()
    """EASE."""
    ranker: RankerConfig = RankerConfig()
    """The learned retriever."""
    semantic_ranker: RankerConfig = RankerConfig()
    """The ranker that also has `embedding` and a knowledge graph."""
    redial_autoencoder: AutoencoderConfig = AutoencoderConfig()
    """ReDial's autoencoder."""
    kbrd: KbrdConfig = KbrdConfig()
    """KBRD."""
    kgsf: KgsfConfig = KgsfConfig()
    """KGSF."""
    unicrs: UnicrsConfig = UnicrsConfig()
    """UniCRS."""
    prompts: Prompts = Prompts()
    """CRAG's instructions."""
    memory: MemoryConfig = MemoryConfig()
    """MemInsight."""
    embedding: EmbeddingConfig = EmbeddingConfig()
    """The embedding model."""
    limits: LimitsConfig = LimitsConfig()
    """The most that one run may spend."""
    schedule: ScheduleConfig = ScheduleConfig()
    """Runs that start by themselves."""

    _overrides: list[Override] | None = None
    """What was changed when its file was loaded, in order; None if it did not come from its file."""
    _swept: dict[str, list[Any]] = PrivateAttr(default_factory=dict)
    """In one combination of a sweep: all the values of each swept setting."""
    _repeat: int = 1

    @model_validator(mode="before")
    @classmethod
    def _spell_out_models(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        given, model = dict(given), given.get("model", {})
        model = {"name": model} if isinstance(model, str) else model
        if not isinstance(model, dict):
            return given
        endpoint = {key: value for key, value in model.items() if key in _ENDPOINT}
        prices = {key: value for key, value in model.items() if key.endswith("_price")}

        def spelt_out(each: Any) -> Any:
            each = BareName(name=each) if isinstance(each, str) else each
            if not isinstance(each, BareName):
                return each
            # A key, a price or a server's number must not follow the name to another address.
            has_moved = "base_url" in each and each["base_url"] != model.get("base_url")
            if has_moved or _needs_no_endpoint(each["name"]):
                return each
            return {**endpoint, **(prices if each["name"] == model.get("name") else {}), **each}

        models = given.get("models", ())
        models = [name.strip() for name in models.split(",")] if isinstance(models, str) else models
        if isinstance(models, list | tuple):
            given["models"] = [spelt_out(each) for each in models]
        if isinstance(given.get("stage_models"), dict):
            given["stage_models"] = {stage: spelt_out(each) for stage, each in given["stage_models"].items()}
        if "extractor" in given:
            given["extractor"] = spelt_out(given["extractor"])
        if _needs_no_endpoint(model.get("name", LOCAL if models else "")):
            model = {key: value for key, value in model.items() if key not in ("base_url", "batch")}
        return {**given, "model": model}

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
        stages, steps, retrievers = (
            (*LLM_STAGES, *self.steps),
            (*STEPS, *self.steps),
            (*RETRIEVERS, *self.retrievers),
        )
        if taken := sorted({*LLM_STAGES, *self.retrievers, "data"} & {*self.steps}):
            raise ValueError(f"steps: the name '{taken[0]}' is taken; choose another")
        _require_among("stage_models", self.stage_models, stages)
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
        """None under `--model none`. Of a list of models, the first."""
        return next((model for model in self.models or (self.model,) if model.name != NONE), None)

    def swept(self, key: str) -> list[Any]:
        """All the values that the sweep gives a setting, if this is one of its combinations."""
        return self._swept.get(key, [])

    @property
    def repeat(self) -> int:
        """Which repeat this combination is, from 1."""
        return self._repeat

    @property
    def sweeps_models(self) -> bool:
        return sum(model["name"] != NONE for model in self.swept("model")) > 1

    def widened(self) -> Experiment:
        """With all that an ablation commonly switches on: a model, the usual systems, and the tuning of EASE."""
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
        """The model as this repeat asks it."""
        return model.model_copy(update={"repeat": model.repeat + self.repeat - 1})

    @property
    def known_systems(self) -> dict[str, System]:
        return all_systems(self.retrievers, self.outside) | self.system

    @property
    def listed_systems(self) -> dict[str, System]:
        """Without outside rankings and blends."""
        known = self.known_systems
        names = (*self.systems, *(() if "systems" in self.model_fields_set else self.system))
        return {name: known[name] for name in names if name in known}

    @property
    def blends(self) -> dict[str, str]:
        """Each listed blend, and the system or outside ranking whose lists it takes. A user's own names come first."""
        taken = [*self.known_systems, *self.outside]
        sources = {"blend": "zero_shot"} | {f"blend_{name}": name for name in taken}
        return {name: sources[name] for name in self.systems if name in sources and name not in taken}

    @property
    def needed_systems(self) -> dict[str, System]:
        """The listed ones, and those that only a blend takes its lists from."""
        known = self.known_systems
        return self.listed_systems | {name: known[name] for name in self.blends.values() if name in known}

    def model_label(self, system: System) -> str:
        """The model that a system is known by."""
        model = self.asks(system) and self.model_for(main_step(self.steps_of(system)).name)
        return model.label if model else NONE

    def steps_of(self, system: System, retrieves: bool = True) -> list[LlmStep]:
        """With nothing retrieved, the steps that would work on the retrieved items are left out."""
        steps = [STEPS.get(name) or own_step(name, self.steps[name]) for name in system.steps]
        return (
            steps if retrieves or not system.retriever else [*dropwhile(lambda step: not step.writes, steps)]
        )

    def depth_of(self, system: System) -> int:
        """How many items it retrieves."""
        return (system.k or (max(self.k) if self.asks(system) else DEPTH)) if system.retriever else 0

    def asks(self, system: System) -> bool:
        return any(step.asks for step in self.steps_of(system))

    def step_settings(
        self, step: LlmStep, ending: Ending | None = None, describes: bool = False
    ) -> dict[str, Any]:
        """What a step's `run` may take of the settings. Without an `ending`, nothing was retrieved."""
        if own := self.steps.get(step.name):
            plugin, limit = Plugin(own.function, self.plugin_files.get(step.name)), self.max_dialogue_chars
            return {"plugin": plugin, "settings": own.settings, "max_chars": limit, "seed": self.repeat - 1}
        n = step.count or self.titles

        def filled(name: str) -> str:
            return getattr(self.prompts, name).replace("{item}", self.item_kind).replace("{n}", str(n))

        # Only a step that scores candidates asks differently.
        mode = "faithful" if step.writes else self.mode_of(self.model_for(step.name))
        prompt = Prompt(instruction=filled(step.name), max_chars=self.max_dialogue_chars, mode=mode)
        settings = {"prompt": prompt, "n": n}
        if ending:
            settings |= {"opening": filled("similar" if describes else "retrieved"), "ending": filled(ending)}
        return settings

    def mode_of(self, model: ModelConfig | None) -> Mode:
        """Odds multiply the requests, so an endpoint is asked for them only when the user says so."""
        if self.mode != "auto":
            return self.mode
        return "odds" if model and model.is_embedded else "faithful"

    def mode_label(self, steps: Iterable[str]) -> str:
        """For metrics. Steps with models of their own can differ in mode."""
        return "+".join(sorted({self.mode_of(self.model_for(step)) for step in steps}))

    def reading(self, model: ModelConfig | None) -> ExtractionConfig:
        mode = self.mode_of(model)
        read = self.extraction.model_dump(exclude=set() if mode == "thrifty" else {"pack_size"})
        return ExtractionConfig(**read, kind=self.item_kind, mode=mode)

    @property
    def labeller(self) -> ModelConfig | None:
        """The model that `extractor` stands for. It is the same in every combination of a sweep."""
        if self.extractor.name == IF_LOCAL:
            names = {model["name"] for model in self.swept("model")} or {self.llm and self.llm.name}
            return self.extractor.model_copy(update={"name": LOCAL}) if LOCAL in names else None
        return None if self.extractor.name == NONE else self.extractor

    @property
    def sample_size(self) -> int | None:
        """How many turns or questions the LLM stages get; None for all."""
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


def _is_within(field: str, limits: tuple[int, int]) -> bool:
    parts = [_CRON_PART.fullmatch(part) for part in field.split(",")]
    numbers = [int(number) for part in parts if part for number in part.groups() if number]
    return all(parts) and all(limits[0] <= number <= limits[1] for number in numbers)


def _needs_no_endpoint(name: Any) -> bool:
    return name in (LOCAL, NONE, IF_LOCAL) or str(name).lower().endswith(".gguf")
