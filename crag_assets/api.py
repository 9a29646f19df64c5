"""The functions at the package's top level. `home` is by default `CRAG_HOME`, or `./crag_home`."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crag_assets.report.query import open_warehouse
from crag_assets.store.home import Home

if TYPE_CHECKING:
    import pandas as pd

    from crag_assets.experiment.experiment import Experiment
    from crag_assets.link_titles import Link
    from crag_assets.pipeline.forecast import Forecast
    from crag_assets.running import RunResult

Place = Path | str


def run(
    experiment: Place = "sample",
    *,
    model: str | None = None,
    settings: Mapping[str, Any] | None = None,
    home: Place | None = None,
    data: Place | None = None,
) -> RunResult:
    """Compute what has changed of a bundled experiment or a TOML file. `settings` has dotted keys, as `--set`."""
    from crag_assets.running import run_experiment

    with warnings.catch_warnings():
        # Dagster cannot tidy its own, unused event loop while a notebook's is running.
        warnings.filterwarnings("ignore", "coroutine .*shutdown_asyncgens", RuntimeWarning)
        return run_experiment(*_loaded(experiment, model, settings, home, data))


def plan(
    experiment: Place = "sample",
    *,
    model: str | None = None,
    settings: Mapping[str, Any] | None = None,
    home: Place | None = None,
    data: Place | None = None,
) -> Forecast:
    """What `run` would compute and why, with its requests, tokens and cost. Nothing is sent."""
    from crag_assets.running import plan_experiment

    return plan_experiment(*_loaded(experiment, model, settings, home, data))[1]


def table(name: str, experiment: str | None = None, *, home: Place | None = None) -> pd.DataFrame:
    """A whole table, of every experiment or of one."""
    return sql(name, experiment, home=home)


def sql(
    query: str, experiment: str | None = None, *, home: Place | None = None, **parameters: Any
) -> pd.DataFrame:
    """The result of SQL, of a .sql file, or of a named analysis."""
    with open_warehouse(Home.resolve(home), experiment) as opened:
        return opened.frame(query, parameters)


def compare(
    a: Place, b: Place, *, measure: str | None = None, slice: str = "all", home: Place | None = None
) -> pd.DataFrame:
    """A minus B on the turns that they share. Each is an experiment's name, its file, or a `variant_id`."""
    import pandas as pd

    from crag_assets.report.compare import compare

    return pd.DataFrame(compare(Home.resolve(home), a, b, measure, slice))


def link(
    titles: str | Iterable[str], catalog: Place | None = None, *, home: Place | None = None
) -> list[Link]:
    """Each title's item in a catalogue file, by default the sample's films. No LLM is used."""
    from crag_assets.link_titles import link_titles

    return link_titles([titles] if isinstance(titles, str) else [*map(str, titles)], catalog, home)


def _loaded(
    source: Place,
    model: str | None,
    settings: Mapping[str, Any] | None,
    home: Place | None,
    data: Place | None,
) -> tuple[Experiment, Home]:
    from crag_assets.experiment.loading import load_experiment

    folder, changes = Home.resolve(home), {**(settings or {}), **({"model": model} if model else {})}
    return load_experiment(source, folder, changes, data), folder
