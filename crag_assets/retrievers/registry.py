"""The retrievers, behind one way to fit, store, load and score."""

import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

from crag_assets.dialogue.query import Retriever
from crag_assets.errors import CragError
from crag_assets.store.schema import Table

RETRIEVERS = (
    "semantic_ranker",
    "ranker",
    "ease",
    "kgsf",
    "kbrd",
    "unicrs",
    "redial_autoencoder",
    "popularity",
    "naive_rag",
)
"""Best first. Each names a module of this folder, which defines `METHOD`."""


@dataclass(frozen=True)
class Method:
    fit: Callable[..., Any]
    """Gives a `Retriever`. It names the arguments that it wants, of these:

    the tables `items`, `catalog` and `interactions`; `turns` and `mentions`, with the `splits` that it may learn
    from; the validation split's `queries` and `targets`; `config`, the experiment's section of its name; `embedder`;
    the knowledge graph's `entities` and `triples`, which `graph.py` reads; `word_edges`; a `workspace`.
    """
    table: Table | None = None
    """If its model is stored: the table that the model's `save` fills. Otherwise it is fitted when used."""
    load: Callable[[Path], Retriever | None] | None = None
    reads: Literal["likes", "dialogue", "text"] = "likes"
    """The liked items alone, so that a dialogue with none needs guesses; those and the words; or the words alone."""
    redial_graph: Literal["kgsf", "unicrs", "catalog"] = "unicrs"
    """The knowledge graph that it gets on ReDial, unless the experiment chooses one."""
    needs_torch: bool = False
    keywords: Collection[str] = ()
    """The arguments that `fit` wants besides those that it names."""

    def takes(self, name: str) -> bool:
        return name in argument_names(self.fit) or name in self.keywords


def require_installed(name: str, method: Method) -> None:
    if method.needs_torch and find_spec("torch") is None:
        raise CragError(
            f"{name} needs PyTorch, which is in the extra `baselines`. Install it: "
            "in a clone, pip install '.[baselines]' or uv sync --extra baselines."
        )


@cache
def argument_names(function: Callable[..., Any]) -> frozenset[str]:
    return frozenset(inspect.signature(function).parameters)


def best_first(plugins: Collection[str]) -> list[str]:
    return [*(name for name in RETRIEVERS if name not in plugins), *plugins]


def method_of(name: str, plugins: Collection[str] = ()) -> Method:
    """A plug-in keeps its name, though a later release may have a retriever of that name."""
    is_built_in = name in RETRIEVERS and name not in plugins
    return import_module(f"{__package__}.{name if is_built_in else 'plugin'}").METHOD
