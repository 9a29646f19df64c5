"""Saves experiments in the home, where the UI, schedules and `crag gc` find them."""

import json
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from crag_assets.experiment.experiment import Experiment, Override
from crag_assets.store.atomic import write_if_changed
from crag_assets.store.home import Home

_OVERRIDES = "overrides.json"


def save_experiment(home: Home, experiment: Experiment) -> None:
    """Save only the settings that were given, so that the others follow the defaults of later releases."""
    path = saved_path(home, experiment.name)
    if experiment._overrides is not None:
        overrides = json.dumps(experiment._overrides, default=to_jsonable_python)
        write_if_changed(path.with_name(_OVERRIDES), overrides)
    write_if_changed(path, json.dumps(as_settings(experiment), indent=1))


def as_settings(experiment: Experiment) -> dict[str, Any]:
    return experiment.model_dump(mode="json", exclude_unset=True)


def saved_path(home: Home, name: str) -> Path:
    return home.experiments / name / "experiment.json"


def saved_names(home: Home) -> list[str]:
    return sorted(path.parent.name for path in home.experiments.glob("*/experiment.json"))


def shown_names(home: Home) -> list[str]:
    """Return the experiments that the UI shows: the saved ones, or the sample in a new home."""
    return saved_names(home) or ["sample"]


def saved_overrides(home: Home, name: str) -> list[Override] | None:
    path = saved_path(home, name).with_name(_OVERRIDES)
    return [*map(Override._make, json.loads(path.read_text(encoding="utf-8")))] if path.exists() else None
