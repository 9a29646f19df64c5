"""The systems. Each is data: a retriever and a list of steps, which the pipeline and the server both run."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from importlib import import_module

from crag_assets.crag.step import LlmStep
from crag_assets.retrievers.registry import RETRIEVERS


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


def all_systems(plugins: Iterable[str] = ()) -> dict[str, System]:
    """Each retriever is also a system by itself, and CRAG's first step in `crag_NAME`."""
    names = [*RETRIEVERS, *plugins]
    with_crag = {f"crag_{name}": replace(CRAG, retriever=name) for name in names if name != CRAG.retriever}
    return with_crag | {name: System(name) for name in names} | SYSTEMS


def llm_step(file: str) -> LlmStep:
    return import_module(f"{__package__}.{file}").STEP


def all_steps() -> list[LlmStep]:
    files = dict.fromkeys(file for system in (CRAG, *SYSTEMS.values()) for file in system.steps)
    return [*map(llm_step, ("seed", *files))]
