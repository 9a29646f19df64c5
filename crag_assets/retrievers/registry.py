"""The retrievers, behind one way to fit, store, load and score."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

from crag_assets.dialogue.query import Retriever
from crag_assets.store.schema import Table

RETRIEVERS = ("ranker", "ease", "popularity", "naive_rag")
"""Best first. Each names a module of this folder, which defines `METHOD`."""


@dataclass(frozen=True)
class Method:
    fit: Callable[..., Any]
    """Gives a `Retriever`. It names the arguments that it wants, of these:

    the tables `items`, `catalog` and `interactions`; `turns` and `mentions`, with the `splits` that it may learn
    from; the validation split's `queries` and `targets`; `config`, the experiment's section of its name; `embedder`.
    """
    table: Table | None = None
    """If its model is stored: the table that the model's `save` fills. Otherwise it is fitted when used."""
    load: Callable[[Path], Retriever | None] | None = None
    reads: Literal["likes", "dialogue", "text"] = "likes"
    """The liked items alone, so that a dialogue with none needs guesses; those and the words; or the words alone."""

    def takes(self, name: str) -> bool:
        return name in inspect.signature(self.fit).parameters


def method_of(name: str) -> Method:
    """Any name that is not built in is that of a plug-in."""
    return import_module(f"{__package__}.{name if name in RETRIEVERS else 'plugin'}").METHOD
