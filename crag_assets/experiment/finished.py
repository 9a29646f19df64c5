"""Finds the finished experiment that a command refers to."""

from crag_assets.errors import CragError
from crag_assets.store.home import Home
from crag_assets.store.published import newest_first, require_results


def finished_name(home: Home, source: str | None) -> str:
    """Resolve an experiment's name or file. With neither, choose the one whose results changed last."""
    if source and source.lower().endswith(".toml"):
        from crag_assets.experiment.loading import load_experiment

        source = load_experiment(source, home).name
    if not (source := source or next(iter(newest_first(home)), None)):
        raise CragError(f"{home.root} holds no results. Run an experiment first (crag run), or give --home.")
    require_results(home, name := source.replace("-", "_"))
    return name
