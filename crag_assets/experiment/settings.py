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
    """The instructions of all the steps, each of which declares its own."""


class OutsideConfig(Config):
    """Rankings made elsewhere."""

    path: Path
    """A CSV, JSONL or Parquet file with one system's rankings. Lists for another split are ignored."""
    format: Literal["rankings", "he"] = "rankings"
    """`rankings` for ids or titles by turn. `he` for recorded LLM replies as in He et al.'s
    `extracted.jsonl`: each line has `index`, the turn's place in their `test.jsonl` from 0, and `resp`, a
    chat completion or its text."""
    columns: RankingColumns = RankingColumns()
    """The names of the file's columns, where they are not recognised. An empty name ignores a column."""
    covers: Literal["all", "sample"] | None = None
    """With `all`, a turn that the file lacks scores zero. With `sample`, the file is scored only on its own
    turns, and every other system is scored on those too. By default a file is a sample if it lacks over a
    tenth of the turns. With several such files, the sample is the turns that they share, and `turns` is drawn
    from those."""


class Settings(Config):
    name: Name = "experiment"
    """The experiment's name in tables and asset keys. A run replaces the results under its name. By default
    it is the file's name in lower case; `2023.toml` becomes `experiment_2023`."""
    origin: str = ""
    """The experiment's file, filled in on loading. If another existing file has run under the same name, six
    characters are added to this one's."""
    task: Literal["recommend", "memory", "linking"] = "recommend"
    """What is evaluated: recommendation, MemInsight's memory tasks, or the accuracy of linking."""
    note: str = ""
    """A remark that is printed with the results and shown in the report."""
    item_kind: str = "film"
    """The word that prompts use for one item, such as `film`, `book` or `game`."""
    systems: tuple[str, ...] = ("popularity", "ease", "ranker", "blend")
    """The methods to evaluate. Without an LLM: `popularity`, `ease`, `ease_memory`, `ranker`,
    `semantic_ranker`, `redial_autoencoder`, `kbrd`, `kgsf`, `unicrs` and your own `retrievers`. With one:
    `zero_shot`, `self_reflection`, `naive_rag`, `crag_nr12`, `crag_nr2`, `crag`, `crag_memory` and `blend`.
    `crag_NAME` is CRAG with another retriever, and `blend_NAME` blends the ranker with another system, or
    with outside rankings that include validation turns. The default also includes those declared under
    `system`."""
    system: dict[Name, System] = Field(default_factory=dict)
    """Systems of your own, by name."""
    steps: dict[Name, OwnStepConfig] = Field(default_factory=dict)
    """Functions of your own, by name, for use as steps in a `system`."""
    k: tuple[Annotated[int, Field(ge=0, le=200)], ...] = Field((20,), min_length=1)
    """How many items are retrieved for the LLM. Each value is a variant; 0 retrieves nothing."""
    endings: tuple[Ending, ...] = Field(("rag",), min_length=1)
    """How the recommendation prompt ends. `rag` lets the LLM ignore the retrieved items, and `rec` asks it to
    consider them. Each value is a variant."""
    l2_penalties: tuple[Annotated[float, Field(ge=0.01)], ...] = ()
    """Values of EASE's λ to try, in place of `ease.l2_penalty`."""
    protocols: tuple[ProtocolName, ...] = Field(("default",), min_length=1)
    """The rules of scoring. The same lists are scored under each protocol."""
    sweep: dict[str, Any] = Field(default_factory=dict)
    """Values to try for any settings, by dotted key: a list, or a table that names each value. `"default"`
    stands for the setting's default. Every combination is a variant, up to 2,000 with repeats. Variants of a
    setting that changes the turns or targets, such as `seed`, are not compared with each other. `--set`
    replaces the sweep of its setting."""
    repeats: int = Field(1, ge=1, le=100)
    """How many times each request is sent and each seeded retriever trained. Metrics are then means, with the
    standard deviation in `spread`. The labels and the sampled turns stay the same, and raising it pays only
    for the new repeats."""
    split: Literal["test", "validation"] = "test"
    """The split to evaluate. Tune on `validation`."""
    mode: Literal["auto", Mode] = "auto"
    """How the LLM is asked. `faithful` follows the paper. `thrifty` combines requests to cost less. `odds`
    asks yes or no about each candidate and reads the probability of yes, so a prompt of your own should say
    what makes a candidate good. `auto` is `odds` for an embedded model, and otherwise `faithful`."""
    turns: int | None = Field(None, ge=1)
    """How many turns or questions are sampled for the LLM. By default all, or `local_turns` with an embedded
    model."""
    local_turns: int = Field(15, ge=1)
    """The default of `turns` with an embedded model."""
    seed: int = Field(0, ge=0)
    """The seed of that sample. Larger samples contain smaller ones."""
    titles: int = Field(20, ge=1, le=100)
    """How many titles the LLM is asked to list."""
    positive: int = Field(0, ge=-2, le=2)
    """The lowest attitude that counts as a like. In a dialogue, the seeker's last word on an item decides, or
    else the recommender's."""
    recency_year: int | None = 2020
    """A turn is in the `recent` slice if one of its targets came out after this year."""
    max_dialogue_chars: int = Field(12_000, ge=200)
    """The most characters of a dialogue in a prompt. A longer one is shortened in the middle."""
    max_failed: float = Field(0.1, ge=0, le=1)
    """The run stops when more than this share of a stage's turns have failed or been refused, in that stage
    or an earlier one. One or two failures are tolerated if they are at most a quarter of the turns."""
    model: ModelConfig = ModelConfig()
    """The LLM, as a name or as a table of these settings. `none` skips every step that needs one."""
    models: tuple[ModelConfig, ...] = ()
    """Several LLMs to compare, in place of `model`. One given by name alone uses `model`'s endpoint."""
    stage_models: dict[str, ModelConfig] = Field(default_factory=dict)
    """A separate LLM for `extract`, `guess`, `reflect`, `recommend`, `rerank`, `annotate`, `answer`,
    `summarise`, `judge` or one of `steps`. One given by name alone uses `model`'s endpoint; a table inherits
    nothing, so give it its own URL and prices."""
    extractor: ModelConfig = ModelConfig(name=NONE)
    """The LLM that finds the mentions from which targets and training data are made, or `none` for text
    matching. `model` and sweeps do not affect it. The exception is `if_local`, which means `local` if that is
    the model, and otherwise `none`."""
    extractor_turns: int | None = Field(None, ge=1)
    """How many turns the extractor's LLM labels; text matching does the rest. By default all, or
    `local_labels` with an embedded model."""
    local_labels: int = Field(250, ge=1)
    """The default of `extractor_turns` with an embedded model."""
    retrievers: dict[Name, str] = Field(default_factory=dict)
    """Your own retrievers by name, each as `module:function` or `path/to/file.py:function`."""
    plugin_files: dict[Name, Paths] = Field(default_factory=dict)
    """The files or folders that your own code reads, such as weights, or `[]` for none. The keys are names in
    `retrievers` and `steps`, and `data` for `data.plugin`. Listed code runs again only when it, its imports
    or those files change; unlisted code runs in every run."""
    outside: dict[Name, OutsideConfig] = Field(default_factory=dict)
    """Rankings that were made elsewhere, by the name of their system."""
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
    """How titles are matched to items without an LLM."""
    extraction: ExtractionSettings = ExtractionSettings()
    """How an LLM finds the items that a turn mentions, and the attitudes to them."""
    ease: EaseConfig = EaseConfig()
    """The collaborative filtering model that CRAG retrieves with."""
    ranker: RankerConfig = RankerConfig()
    """Our trained retriever, which reads the dialogue's words as well as its items."""
    semantic_ranker: RankerConfig = RankerConfig()
    """The settings of the ranker that also uses a knowledge graph and the model in `embedding`, which must be
    an embedded one."""
    redial_autoencoder: AutoencoderConfig = AutoencoderConfig()
    """The baseline of Li et al. (2018), which reads only the liked items. `data.interactions` pre-trains
    it."""
    kbrd: KbrdConfig = KbrdConfig()
    """The baseline of Chen et al. (2019), which reads entities in a knowledge graph. It needs training
    dialogues, and treats a dislike as a like."""
    kgsf: KgsfConfig = KgsfConfig()
    """The baseline of Zhou et al. (2020), which adds a graph of words to KBRD. It has KBRD's batch size and
    learning rate, not its authors'."""
    unicrs: UnicrsConfig = UnicrsConfig()
    """The baseline of Wang et al. (2022), which prompts a frozen language model. At the default size it needs
    a GPU."""
    prompts: Prompts = Prompts()
    """The instructions of CRAG's steps. The dialogue, the candidates and the form of the reply are added to
    them. `{item}` stands for `item_kind`, and `{n}` for the length of the list."""
    memory: MemoryConfig = MemoryConfig()
    """The experiments on memory, which `task = "memory"` selects."""
    embedding: EmbeddingConfig = EmbeddingConfig()
    """The model that turns texts into vectors. An endpoint is sent the first 8,000 bytes of each text."""
    limits: LimitsConfig = LimitsConfig()
    """The most that one run may spend, over all endpoints and workers. Cached replies and embedded models are
    free. `none` lifts a limit."""
    schedule: ScheduleConfig = ScheduleConfig()
    """Runs that `crag ui` starts by itself. After an edit here, reload the definitions in the UI. Switching a
    schedule or sensor in the UI overrides this file."""
