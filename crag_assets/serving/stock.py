"""What a finished experiment left to recommend from."""

from __future__ import annotations

from collections import defaultdict
from copy import deepcopy
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from crag_assets.errors import CragError
from crag_assets.linking.linker import Linker
from crag_assets.recommend.ease import Ease
from crag_assets.recommend.query import Retriever
from crag_assets.recommend.ranker.model import Ranker
from crag_assets.recommend.retrieval import Popularity
from crag_assets.serving.items import Items
from crag_assets.store.home import Home
from crag_assets.store.outputs import OutputStore
from crag_assets.store.parquet import read_rows
from crag_assets.store.published import (
    Published,
    PublishedStage,
    newest_first,
    no_results,
    published_names,
    read_published,
)
from crag_assets.store.schema import to_frame

if TYPE_CHECKING:
    from crag_assets.experiment.settings import Experiment

_FITTED = {"ranker": "ranker_features", "ease": "ease_weights"}
"""The table of each stored retriever, best first."""


class Stock:
    def __init__(self, home: Home, experiment: str | None, retriever: str | None) -> None:
        self.home, self._store = home, OutputStore(home)
        self.published = _named(home, experiment) if experiment else _latest(home)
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
        self.popularity = Popularity(catalog["item_id"], np.array(catalog["likes"], np.float32))
        self.widely_liked = set(catalog["item_id"][: np.count_nonzero(catalog["likes"]) // 4])
        self.retriever_name = self._choose(retriever)
        self.retriever = self._load(self.retriever_name)
        self.content = self.retriever.signals.content if isinstance(self.retriever, Ranker) else None
        """What the ranker knows of the items' words."""

    def settings(self, changes: dict[str, Any]) -> Experiment:
        """Those that the experiment was run with. A model named in `changes` takes every step."""
        from crag_assets.experiment.loading import changed_experiment

        settings = deepcopy(self.published.experiment)
        if "model" in changes:
            settings.pop("stage_models", None)
        return changed_experiment(settings, dict(changes), self.name, self.home.root)

    @cached_property
    def by_label(self) -> dict[str, list[str]]:
        """The catalogue's ids, by the title and year that answers show."""
        ids = defaultdict(list)
        for item_id, label in zip(self.titles, self.items.labels([*self.titles]), strict=True):
            ids[label].append(item_id)
        return dict(ids)

    def _choose(self, name: str | None) -> str:
        fitted = [each for each, table in _FITTED.items() if _stages(self.published, table)]
        known = [*fitted, *self.published.experiment.get("retrievers", ()), "popularity"]
        if name is not None and name not in known:
            raise CragError(
                f"The experiment {self.name} has no retriever '{name}'. It has: {', '.join(known)}."
            )
        return name or known[0]

    def _load(self, name: str) -> Retriever:
        if name == "popularity":
            return self.popularity
        if name in _FITTED:
            folder = self._folder(_stages(self.published, _FITTED[name])[0])
            return Ranker.load(folder) if name == "ranker" else Ease.load(folder)
        from crag_assets.experiment.fitting import fit_plugin

        tables = (self._items, self._catalog, self._interactions)
        frames = (to_frame(read_rows(self._paths(stage))) for stage in tables)
        return fit_plugin(self.published.experiment["retrievers"][name], *frames)

    def _upstream(self, stage: PublishedStage, table: str) -> PublishedStage:
        return self.published.stages[f"{table}/{stage.upstream[table]}"]

    def _paths(self, stage: PublishedStage) -> list[Path]:
        if not self._store.holds(stage.output):
            raise CragError(
                f"{self._store.root / stage.output.folder} is missing. Make it again: crag run {self.name}."
            )
        return self._store.paths(stage.output)

    def _folder(self, stage: PublishedStage) -> Path:
        self._paths(stage)
        return self._store.root / stage.output.folder


def _stages(published: Published, table: str) -> list[PublishedStage]:
    """In the plan's order, which puts the recommender's first."""
    return [stage for stage in published.stages.values() if stage.output.table == table]


def _catalogs(published: Published) -> list[PublishedStage]:
    return [stage for stage in _stages(published, "catalog") if "interactions" in stage.upstream]


def _obstacle(published: Published) -> str | None:
    if not published.finished:
        return f"has not finished. Run it again: crag run {published.name}."
    if not (_stages(published, "linkers") and _catalogs(published)):
        return "trains no recommender. Choose one whose task is 'recommend'."
    return None


def _named(home: Home, name: str) -> Published:
    published = read_published(home, name) if name in published_names(home) else None
    if published is None:
        raise no_results(home, name)
    if obstacle := _obstacle(published):
        raise CragError(f"The experiment {name} {obstacle}")
    return published


def _latest(home: Home) -> Published:
    for name in newest_first(home):
        published = read_published(home, name)
        if published and not _obstacle(published):
            return published
    raise CragError(
        f"{home.root} holds no finished experiment that can recommend. Make one with `crag run --model none`, "
        "or start from your own data with `crag init`."
    )
