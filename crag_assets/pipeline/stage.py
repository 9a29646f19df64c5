"""A plan is a list of stages; a stage is one variant of a step: a function and its arguments.

The runner swaps each argument for what it stands for, and keys the output by the same:

| Argument | The function gets | The key holds |
|---|---|---|
| a `Stage` | its DataFrame, or what its `load` returns | its content digest |
| `Files(stage)` | the paths of its Parquet files | its content digest |
| `ByMonth(stage)` | one month of its rows, in a call for each month | that month's digest |
| a `Plugin` | itself | the digests of its code and of its declared files |
| a function | itself | its name; its code joins the stage's own |
| a `Path` | the path | the digest of the file, or of the folder's files |
| a `ModelConfig` | an `Ask` | the model's identity |
| an `EmbeddingConfig` | an `Embedder` | the model's identity |
| anything else | itself | its JSON |

Lists and dicts of these work too.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pandas as pd

from crag_assets.errors import CragError
from crag_assets.experiment.variant_names import name_part
from crag_assets.llm.config import EmbeddingConfig, ModelConfig
from crag_assets.plugins import Plugin
from crag_assets.sources.downloads import PublicFile
from crag_assets.store.schema import Table


@dataclass(frozen=True)
class TokenEstimate:
    """What an LLM stage will ask for, judged before its inputs exist: one request for each text."""

    over: Stage
    """The stage whose rows are counted. It must need no LLM."""
    texts: Callable[[pd.DataFrame], Sequence[str]]
    """Gives the part of each request that varies, from that stage's rows."""
    prompt_tokens: int
    """The tokens that each request holds besides that part."""
    reply_tokens: int
    shared_tokens: int = 0
    """Those of `prompt_tokens` that open every request alike, which the embedded model reads once."""
    follows_up: bool = False
    """Whether many more requests may follow the first replies, so that counting the first is not enough."""
    new_tokens: int | None = None
    """If successive requests share a long opening, the mean tokens that the embedded model reads anew for each."""

    def for_pool(self, lists: int) -> TokenEstimate:
        """Adjust for the titles of several lists in one request.

        Lists overlap, so few titles are new after the third.
        """
        times = min(lists, 3)
        read = self.shared_tokens + (self.prompt_tokens - self.shared_tokens) * times
        return replace(self, prompt_tokens=read, reply_tokens=self.reply_tokens * times)


@dataclass(frozen=True)
class Check:
    """Something that must hold of a stage's rows. An output that breaks it is not published."""

    name: str
    description: str
    problem: Callable[..., str | None]
    """Says what is wrong, or None. It gets the stage's Parquet files and, by name, the arguments in `needs`."""
    needs: tuple[str, ...] = ()
    needs_files: tuple[str, ...] = ()
    """Further arguments of the stage, which `problem` gets as the paths of their Parquet files."""


@dataclass(frozen=True)
class Step:
    """A step of the method, which is one asset in Dagster. Most are named after their table."""

    name: str
    table: Table
    description: str


@dataclass(frozen=True, eq=False)
class Stage:
    step: Step
    variant_id: str
    """The experiment's name, then what sets this stage apart: `redial/k20`."""
    compute: Callable[..., Any]
    """Returns a DataFrame, an iterator of batches, an `Output` or a `Fitted`."""
    args: Mapping[str, Any]
    labels: Mapping[str, Any] = field(default_factory=dict)
    """Columns of `variants`. Not part of the key."""
    load: Callable[[Path], Any] | None = None
    """Reads a `Fitted` back."""
    estimate: TokenEstimate | None = None
    checks: tuple[Check, ...] = ()
    pooled: str | None = None
    """An argument that is a list of stages. In a sweep it gathers those of every combination."""
    at_once: int = 1
    """How many of its step's stages may be computed side by side."""
    month: str | None = None
    """Set in each month's copy of a stage that works a month at a time."""

    @property
    def table(self) -> Table:
        return self.step.table

    @cached_property
    def name(self) -> str:
        return "/".join(filter(None, [self.table.name, self.variant_id, self.month]))

    @cached_property
    def inputs(self) -> list[Stage]:
        found = map(unwrapped, leaves(self.args))
        return list(dict.fromkeys(leaf for leaf in found if isinstance(leaf, Stage)))

    @cached_property
    def months_from(self) -> Stage | None:
        """The input whose months this stage takes one at a time."""
        return next((leaf.stage for leaf in leaves(self.args) if isinstance(leaf, ByMonth)), None)

    @cached_property
    def models(self) -> list[ModelConfig]:
        return [leaf for leaf in leaves(self.args) if isinstance(leaf, ModelConfig)]

    @property
    def embeds(self) -> bool:
        return any(isinstance(leaf, EmbeddingConfig) for leaf in leaves(self.args))

    @cached_property
    def reads_unknown_files(self) -> bool:
        return any(isinstance(leaf, Plugin) and leaf.files is None for leaf in leaves(self.args))


@dataclass(frozen=True)
class Files:
    """Stands for a stage's Parquet files, for a function that streams or queries them."""

    stage: Stage


@dataclass(frozen=True)
class ByMonth:
    """Stands for one month of a stage that writes a file a month, and notes their digests under `MONTHS`."""

    stage: Stage


class Plan:
    """An experiment's stages, each after its inputs."""

    def __init__(self, experiment: str, data_dir: Path | None, home: Path) -> None:
        self.experiment, self.data_dir, self.home = experiment, data_dir, home
        self.labels: dict[str, Any] = {}
        """Labels that every stage carries."""
        self.stages: dict[str, Stage] = {}
        self.notices: list[str] = []
        """What the user should know: what was left out, and what the figures do not show."""
        self.fetches: list[Callable[[], object]] = []
        """Downloads that must be done before a run. Making a plan fetches and reads nothing."""
        self.requirements: list[Callable[[], None]] = []
        """Each raises if a package that the run needs is not installed."""

    def add(
        self,
        step: Step | Table,
        variant: str,
        compute: Callable[..., Any],
        args: Mapping[str, Any],
        **options: Any,
    ) -> Stage:
        """Add a stage, or return the one that has its name: stages that variants share exist once."""
        step = Step(step.name, step, step.description) if isinstance(step, Table) else step
        parts = [name_part(part) for part in variant.split("/") if part]
        labels = {**self.labels, **options.pop("labels", {})}
        stage = Stage(step, "/".join([self.experiment, *parts]), compute, args, labels=labels, **options)
        known = self.stages.setdefault(stage.name, stage)
        if known.compute != compute or known.args != args:
            raise CragError(
                f"Two different stages would be named {stage.name}. Names of models and systems must differ in "
                "more than case or punctuation."
            )
        return known

    def public_file(self, file: PublicFile) -> Path:
        """Where the file will be once the fetches are done."""
        path = file.locate(self.data_dir, self.home)
        if not path.exists():
            self.fetches.append(partial(file.fetch, self.data_dir, self.home))
        return path

    def stages_of(self, step: str) -> list[Stage]:
        return [stage for stage in self.stages.values() if stage.step.name == step]

    def notice(self, text: str) -> None:
        if text not in self.notices:
            self.notices.append(text)


def with_inputs(stage: Stage) -> list[Stage]:
    """Give the stage and all the stages that it derives from."""
    found = [stage]
    for each in found:
        found += set(each.inputs).difference(found)
    return found


def upstream_of(stage: Stage) -> dict[str, str]:
    """For each table, the variant of the nearest stage that this one derives from."""
    found: dict[str, str] = {}
    level = _sole_inputs(stage)
    while level:
        for each in level:
            found.setdefault(each.table.name, each.variant_id)
        level = list(dict.fromkeys(parent for each in level for parent in _sole_inputs(each)))
    return found


def _sole_inputs(stage: Stage) -> list[Stage]:
    """Give the inputs that are arguments by themselves.

    A list of stages, such as a pool, leads to no single variant.
    """
    given = map(unwrapped, stage.args.values())
    return [value for value in given if isinstance(value, Stage)]


def unwrapped(value: Any) -> Any:
    """The stage behind `Files` or `ByMonth`, and any other value as it is."""
    return value.stage if isinstance(value, Files | ByMonth) else value


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping | list | tuple):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from leaves(part)
    else:
        yield value


def map_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, Mapping):
        return {name: map_leaves(part, change) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return [map_leaves(part, change) for part in value]
    return change(value)
