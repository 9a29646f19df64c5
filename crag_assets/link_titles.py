"""Linking titles to a catalogue file, as `crag link` and the Python API do."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from crag_assets.experiment.experiment import Experiment
from crag_assets.experiment.paths import BUNDLED
from crag_assets.pipeline.keys import require_exists
from crag_assets.pipeline.runner import Runner
from crag_assets.pipeline.stage import Plan, with_inputs
from crag_assets.plans.shared import SharedStages
from crag_assets.serving.items import Items
from crag_assets.sources.config import DataConfig
from crag_assets.store.home import Home


@dataclass(frozen=True)
class Link:
    query: str
    """The title as it was given."""
    item_id: str | None = None
    """None when the catalogue lacks it."""
    title: str | None = None
    year: int | None = None


def link_titles(
    titles: Sequence[str], catalog: Path | str | None = None, home: Path | str | None = None
) -> list[Link]:
    """The items and the linker are an experiment's own stages, so the store builds them once for both."""
    path = Path(catalog or BUNDLED / "sample/films.csv").expanduser().absolute()
    require_exists(path)
    # Own data must name interactions. Their stage is never asked for, so any path serves.
    experiment, folder = Experiment(data=DataConfig(catalog=path, interactions=path)), Home.resolve(home)
    shared = SharedStages(Plan(experiment.name, experiment.data_dir, folder.root), experiment)
    queries = [title.encode(errors="replace").decode() for title in titles]
    with Runner(folder, experiment) as runner:
        runner.compute(with_inputs(shared.linker))
        ids = runner.load(shared.linker).link(queries)
        items = Items(runner.paths(shared.items))
    return [
        Link(query, item_id, items[item_id].title, items[item_id].year) if item_id else Link(query)
        for query, item_id in zip(queries, ids, strict=True)
    ]
