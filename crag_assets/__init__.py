"""A measured conversational recommender, built as Dagster assets. Each name is imported when first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crag_assets.api import compare, link, plan, run, sql, table
    from crag_assets.crag.own_step import ListedItem
    from crag_assets.defs.component import ExperimentComponent as ExperimentComponent
    from crag_assets.dialogue.query import Query, Retriever
    from crag_assets.errors import CragError
    from crag_assets.llm.usable import UnusableReply
    from crag_assets.memory.async_memory import AsyncMemory
    from crag_assets.memory.memory import Memory
    from crag_assets.serving.answer import Answer
    from crag_assets.serving.recommender import Recommender

__all__ = [
    "Answer",
    "AsyncMemory",
    "CragError",
    "ListedItem",
    "Memory",
    "Query",
    "Recommender",
    "Retriever",
    "UnusableReply",
    "compare",
    "link",
    "plan",
    "run",
    "sql",
    "table",
]

_MODULES = {
    **dict.fromkeys(("compare", "link", "plan", "run", "sql", "table"), "api"),
    **dict.fromkeys(("Query", "Retriever"), "dialogue.query"),
    "Answer": "serving.answer",
    "AsyncMemory": "memory.async_memory",
    "CragError": "errors",
    "ExperimentComponent": "defs.component",
    "ListedItem": "crag.own_step",
    "UnusableReply": "llm.usable",
    "Memory": "memory.memory",
    "Recommender": "serving.recommender",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULES})
