"""The systems. Each is data: a retriever and a list of steps, which the pipeline and the server both run."""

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
"""A retriever's list is longer than the last cut-off, since a protocol may drop some of it."""
BLENDED = "ranker"
"""The retriever that a blend mixes with another system's lists."""
RESERVED = word_set(
    "ranker ease popularity naive_rag ease_memory zero_shot self_reflection crag_nr12 crag_nr2 crag crag_memory"
)
"""Users cannot take these names. The list never grows: any other built-in system gives way to a user's own."""


def crag_on(retriever: str | None) -> System:
    return CRAG.model_copy(update={"retriever": retriever})


def all_systems(plugins: Iterable[str] = (), outside: Container[str] = ()) -> dict[str, System]:
    """A retriever whose name an outside ranking has is gone altogether, so that the name has one meaning."""
    built_in = _systems_of(name for name in RETRIEVERS if name not in outside) | SYSTEMS
    return {name: each for name, each in built_in.items() if name not in outside} | _systems_of(plugins)


def _systems_of(retrievers: Iterable[str]) -> dict[str, System]:
    """Each retriever is also a system by itself, and CRAG's first step in `crag_NAME`."""
    alone = {name: System(retriever=name) for name in retrievers}
    return {f"crag_{name}": crag_on(name) for name in alone if name != CRAG.retriever} | alone


def llm_step(file: str) -> SystemStep:
    return import_module(f"{__package__}.{file}").STEP


STEPS = {file: llm_step(file) for system in (CRAG, *SYSTEMS.values()) for file in system.steps}
"""The built-in steps that a system may list. Each is a file of this folder, which defines `STEP`."""


def all_steps() -> list[SystemStep]:
    return [llm_step("seed"), *STEPS.values()]
