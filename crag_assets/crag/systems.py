"""The built-in systems. Each is a retriever and a list of steps, which both the pipeline and the server can run."""

import tomllib
from collections.abc import Container, Iterable
from importlib import import_module
from pathlib import Path

from pydantic import Field

from crag_assets.config import Config
from crag_assets.crag.step import SystemStep
from crag_assets.retrievers.registry import RETRIEVERS
from crag_assets.sources.spelling import word_set


class System(Config):
    retriever: str | None = None
    """The retriever that makes the first list: a built-in one, or one of `retrievers`. Without one, the list
    starts empty."""
    steps: tuple[str, ...] = ()
    """The steps that change the list, in order: `reflect`, `recommend`, `rerank`, or one of `steps`."""
    k: int | None = Field(None, ge=1, le=1000)
    """How many items it retrieves. By default the experiment's `k`, or 60 if no step asks an LLM."""
    remembers: bool = False
    """Whether it also knows the seeker's earlier dialogues."""


_DECLARED = tomllib.loads(Path(__file__).with_name("systems.toml").read_text(encoding="utf-8"))
SYSTEMS = {name: System(**declared) for name, declared in _DECLARED.items()}
CRAG = SYSTEMS["crag"]
DEPTH = 60
"""A system without an LLM lists this many items. That exceeds the last cut-off, since a protocol may drop some."""
BLENDED = "ranker"
"""A blend mixes this retriever with another system's lists."""
RESERVED = word_set(
    "ranker ease popularity naive_rag ease_memory zero_shot self_reflection crag_nr12 crag_nr2 crag crag_memory"
)
"""Users cannot give these names to their own systems. Any other built-in name can be overridden, so that a new
built-in system never breaks an existing experiment."""


def crag_on(retriever: str | None) -> System:
    return CRAG.model_copy(update={"retriever": retriever})


def all_systems(plugins: Iterable[str] = (), outside: Container[str] = ()) -> dict[str, System]:
    """Return the built-in systems and those of the user's retrievers. An outside ranking hides any of its name."""
    built_in = _systems_of(name for name in RETRIEVERS if name not in outside) | SYSTEMS
    return {name: each for name, each in built_in.items() if name not in outside} | _systems_of(plugins)


def _systems_of(retrievers: Iterable[str]) -> dict[str, System]:
    """Make two systems of each retriever: the retriever alone, and CRAG with that retriever as `crag_NAME`."""
    alone = {name: System(retriever=name) for name in retrievers}
    return {f"crag_{name}": crag_on(name) for name in alone if name != CRAG.retriever} | alone


def llm_step(file: str) -> SystemStep:
    return import_module(f"{__package__}.{file}").STEP


STEPS = {file: llm_step(file) for system in (CRAG, *SYSTEMS.values()) for file in system.steps}
"""These are the built-in steps that a system may list. Each is a file in this folder that defines `STEP`."""


def all_steps() -> list[SystemStep]:
    return [llm_step("seed"), *STEPS.values()]
