"""A retriever of the user's own. Its model is any Python object, and so the only one that is stored as a pickle."""

import inspect
import pickle
from contextlib import suppress
from pathlib import Path
from typing import Any

import cloudpickle
import pandas as pd

from crag_assets.dialogue.query import Retriever
from crag_assets.errors import CragError
from crag_assets.plugins import Plugin
from crag_assets.retrievers.registry import Method
from crag_assets.store.output import Output
from crag_assets.store.schema import Table
from crag_assets.store.tables.sources import ITEM_ID

PLUGIN_MODELS = Table(
    "plugin_models",
    "One row per item that a retriever of your own scores. Its fitted model is stored beside it.",
    ("item_id",),
    (ITEM_ID,),
)


class FittedPlugin:
    def __init__(
        self,
        plugin: Plugin,
        items: pd.DataFrame,
        catalog: pd.DataFrame,
        interactions: pd.DataFrame,
        seed: int = 0,
    ) -> None:
        """`seed` differs in each repeat, and goes to a plug-in that names it."""
        self._plugin, fit = plugin, plugin.load()
        seeded = {"seed": seed} if "seed" in inspect.signature(fit).parameters else {}
        self._model = fit(items=items, catalog=catalog, interactions=interactions, **seeded)
        if not hasattr(self._model, "catalog") or not hasattr(self._model, "score"):
            raise CragError(f"{plugin.spec} must return an object with `catalog` and `score(queries)`.")
        if outside := set(self._model.catalog) - set(catalog["item_id"]):
            raise CragError(
                f"{plugin.spec} scores the item {min(outside, key=str)!r}, which is not in the catalogue it was given."
            )

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def save(self, folder: Path) -> Output:
        """With the user's code, so that the server answers as the run did. A model that cannot be pickled, such as
        one that holds a connection, is fitted again when it is used."""
        modules = self._plugin.modules()
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        with suppress(Exception):
            (folder / "model.pickle").write_bytes(cloudpickle.dumps(self._model))
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
        return Output(PLUGIN_MODELS.frame({"item_id": item_id} for item_id in self._model.catalog))


def load_plugin(folder: Path) -> Retriever | None:
    """None if it was not stored, or the libraries that it was stored with have changed."""
    with suppress(Exception):
        return pickle.loads((folder / "model.pickle").read_bytes())
    return None


METHOD = Method(FittedPlugin, PLUGIN_MODELS, load_plugin)
