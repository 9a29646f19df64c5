"""The settings that an experiment may have."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from crag_assets.config import Config
from crag_assets.crag.extract import ExtractionSettings
from crag_assets.crag.own_step import OwnStepConfig
from crag_assets.crag.prompting import Mode
from crag_assets.crag.recommend import Ending
from crag_assets.crag.systems import System, all_steps
from crag_assets.evaluate.protocols import ProtocolName
from crag_assets.experiment.models import NONE
from crag_assets.experiment.schedule import ScheduleConfig
from crag_assets.linking.config import LinkerConfig
from crag_assets.llm.config import EmbeddingConfig, LimitsConfig, ModelConfig
from crag_assets.memory.config import MemoryConfig
from crag_assets.retrievers.baselines.config import AutoencoderConfig, KbrdConfig, KgsfConfig, UnicrsConfig
from crag_assets.retrievers.config import CatalogConfig, EaseConfig, RankerConfig
from crag_assets.sources.config import DataConfig, RankingColumns

Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,59}$")]
Paths = Annotated[
    tuple[Path, ...], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
]


class Prompts(*(step.prompts for step in reversed(all_steps()))):  # type: ignore[misc]
    """Instructions only. The dialogue, the titles and the form of the reply are added to them.

    `{item}` stands for the kind of item, and `{n}` for the length of the list.
    """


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


class Settings(Config):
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
