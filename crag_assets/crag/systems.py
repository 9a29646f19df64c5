"""The systems. Each is data: a retriever and a list of steps, which the pipeline and the server both run."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, replace
from importlib import import_module

from crag_assets.crag.step import LlmStep
from crag_assets.retrievers.registry import RETRIEVERS
from crag_assets.sources.spelling import word_set


@dataclass(frozen=True)
class System:
    retriever: str | None
    steps: tuple[str, ...] = ()
    """Each names a file of this folder, which defines `STEP`."""
    remembers: bool = False
    """Whether it also knows the seeker's earlier dialogues."""

    def llm_steps(self, retrieves: bool = True) -> list[LlmStep]:
        """With nothing retrieved, the steps that would judge the retrieved items are left out."""
        steps = [*map(llm_step, self.steps)]
        return steps if retrieves and self.retriever else steps[[each.writes for each in steps].index(True) :]


CRAG = System("ease", ("reflect", "recommend", "rerank"))
SYSTEMS = {
    "ease_memory": System("ease", remembers=True),
    "zero_shot": System(None, ("recommend",)),
    "self_reflection": System(None, ("recommend", "rerank")),
    "naive_rag": System("naive_rag", ("recommend",)),
    "crag_nr12": System("ease", ("recommend",)),
    "crag_nr2": System("ease", ("reflect", "recommend")),
    "crag": CRAG,
    "crag_memory": replace(CRAG, remembers=True),
}
RESERVED = word_set(
    "ranker ease popularity naive_rag ease_memory zero_shot self_reflection crag_nr12 crag_nr2 crag crag_memory"
)
"""Users cannot take these names. The list never grows: any other built-in system gives way to a user's own."""


def all_systems(plugins: Iterable[str] = (), outside: Container[str] = ()) -> dict[str, System]:
    """A retriever whose name an outside ranking has is gone altogether, so that the name has one meaning."""
    built_in = _systems_of(name for name in RETRIEVERS if name not in outside) | SYSTEMS
    return {name: each for name, each in built_in.items() if name not in outside} | _systems_of(plugins)


def _systems_of(retrievers: Iterable[str]) -> dict[str, System]:
    """Each retriever is also a system by itself, and CRAG's first step in `crag_NAME`."""
    alone = {name: System(name) for name in retrievers}
    return {f"crag_{name}": replace(CRAG, retriever=name) for name in alone if name != CRAG.retriever} | alone


def llm_step(file: str) -> LlmStep:
    return import_module(f"{__package__}.{file}").STEP


def all_steps() -> list[LlmStep]:
    files = dict.fromkeys(file for system in (CRAG, *SYSTEMS.values()) for file in system.steps)
    return [*map(llm_step, ("seed", *files))]
