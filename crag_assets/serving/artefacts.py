"""Loads what a finished experiment has stored: its catalogue, its linker and its retrievers."""

from __future__ import annotations

from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from crag_assets.dialogue.query import Retriever
from crag_assets.errors import CragError
from crag_assets.linking.linker import Linker
from crag_assets.plugins import Plugin
from crag_assets.retrievers.popularity import Popularity
from crag_assets.retrievers.registry import Method, best_first, method_of, require_installed
from crag_assets.serving.items import Items
from crag_assets.store.home import Home
from crag_assets.store.parquet import read_rows
from crag_assets.store.published import (
    Published,
    PublishedStage,
    newest_first,
    read_published,
    require_results,
)
from crag_assets.store.schema import to_frame

if TYPE_CHECKING:
    import pandas as pd

    from crag_assets.experiment.experiment import Experiment


class Artefacts:
    def __init__(self, home: Home, experiment: str | None) -> None:
        self.home, self.published = home, _chosen(home, experiment)
        self.name = self.published.name
        linker, self._catalog = _stages(self.published, "linkers")[0], _catalogs(self.published)[0]
        self._items = self._upstream(linker, "items")
        self._interactions = self._upstream(self._catalog, "interactions")

        self.threshold: int = self._interactions.settings["threshold"]
        """The lowest attitude that counts as liking."""
        self.linker = Linker.load(self._folder(linker))
        self.items = Items(self._paths(self._items))
        catalog = read_rows(self._paths(self._catalog)).to_pydict()
        self.titles: dict[str, str] = dict(zip(catalog["item_id"], catalog["title"], strict=True))
        """The items that may be recommended, as prompts name them."""
        self.likes: dict[str, int] = dict(zip(catalog["item_id"], catalog["likes"], strict=True))
        self.popularity = Popularity(catalog)
        self.widely_liked = set(catalog["item_id"][: np.count_nonzero(catalog["likes"]) // 4])
        """The most liked quarter of the items that have any like."""
        self._plugins: dict[str, str] = self.published.experiment.get("retrievers", {})
        stored = [name for name in best_first(self._plugins) if name in self._plugins or self._model_of(name)]
        self.retrievers = [*stored, "popularity"]
        """The names of the retrievers that can answer, best first."""
        self._loaded: dict[str, Retriever] = {"popularity": self.popularity}

    def method(self, name: str) -> Method:
        return method_of(name, self._plugins)

    def retriever(self, name: str) -> Retriever:
        """The retriever that the experiment measured. A plug-in whose model could not be stored is fitted again."""
        if name not in self.retrievers:
            raise CragError(
                f"The experiment {self.name} has no retriever '{name}'. It has: {', '.join(self.retrievers)}."
            )
        if name not in self._loaded:
            method, stored = self.method(name), self._model_of(name)
            require_installed(name, method)
            model = method.load(self._folder(stored)) if method.load and stored else None
            tables = map(self.rows, (self._items, self._catalog, self._interactions))
            self._loaded[name] = model or method.fit(Plugin(self._plugins[name]), *tables)
        return self._loaded[name]

    def settings(self, changes: dict[str, Any]) -> Experiment:
        """The experiment's settings with these `changes`. A model that they name is used for every step."""
        from crag_assets.experiment.changes import validate
        from crag_assets.experiment.loading import changed_experiment
        from crag_assets.experiment.saved import as_settings
        from crag_assets.experiment.sweep import main_combination

        settings = as_settings(main_combination(validate(self.published.experiment, self.name)))
        if "model" in changes:
            settings.pop("stage_models", None)
        return changed_experiment(settings, dict(changes), self.name, self.home.root)

    def stages(self, table: str) -> list[PublishedStage]:
        return _stages(self.published, table)

    def rows(self, stage: PublishedStage) -> pd.DataFrame:
        return to_frame(read_rows(self._paths(stage)))

    @cached_property
    def item_rows(self) -> pd.DataFrame:
        return self.rows(self._items)

    @cached_property
    def by_label(self) -> dict[str, list[str]]:
        """The catalogue's ids, by the title and year that answers show."""
        ids = defaultdict(list)
        for item_id, label in zip(self.titles, self.items.labels([*self.titles]), strict=True):
            ids[label].append(item_id)
        return dict(ids)

    def _model_of(self, name: str) -> PublishedStage | None:
        table, plugin = self.method(name).table, f"/{name.strip('_')}/" if name in self._plugins else ""
        stages = _stages(self.published, table.name) if table else []
        return next((stage for stage in stages if plugin in f"{stage.variant_id}/"), None)

    def _upstream(self, stage: PublishedStage, table: str) -> PublishedStage:
        return self.published.stages[f"{table}/{stage.upstream[table]}"]

    def _folder(self, stage: PublishedStage) -> Path:
        folder = self.home.outputs / stage.output.folder
        if not stage.output.is_whole(self.home):
            raise CragError(f"{folder} is missing. Make it again: crag run {self.name}.")
        return folder

    def _paths(self, stage: PublishedStage) -> list[Path]:
        self._folder(stage)
        return stage.output.paths(self.home)


def _stages(published: Published, table: str) -> list[PublishedStage]:
    """The stages that wrote this table, in the plan's order, which puts the recommender's first."""
    return [stage for stage in published.stages.values() if stage.output.table == table]


def _catalogs(published: Published) -> list[PublishedStage]:
    return [stage for stage in _stages(published, "catalog") if "interactions" in stage.upstream]


def _chosen(home: Home, name: str | None) -> Published:
    """The experiment of that name, or else the latest that can recommend."""
    if name:
        require_results(home, name)
    names = [name] if name else newest_first(home)
    for published in filter(None, (read_published(home, each) for each in names)):
        if not published.finished:
            obstacle = f"has not finished. Run it again: crag run {published.name}."
        elif not (_stages(published, "linkers") and _catalogs(published)):
            obstacle = "trains no recommender. Choose one whose task is 'recommend'."
        else:
            return published
        if name:
            raise CragError(f"The experiment {name} {obstacle}")
    raise CragError(
        f"{home.root} holds no finished experiment that can recommend. Make one with `crag run --model none`, "
        "or start from your own data with `crag init`."
    )
