"""An experiment as a component of someone else's Dagster project."""

from collections.abc import Mapping
from typing import Any

import dagster as dg
from pydantic import Field

from crag_assets.defs.experiment import experiment_definitions
from crag_assets.experiment.experiment import Experiment
from crag_assets.experiment.loading import load_experiment
from crag_assets.store.home import Home


class ExperimentComponent(dg.Component, dg.Model, dg.Resolvable):
    """A crag-assets experiment: one asset a step, its job, and its schedule and sensor.

    Paths are relative to the folder of `defs.yaml`.
    """

    experiment: str = Field(description="A TOML file, or the name of a bundled experiment.")
    settings: dict[str, Any] = Field({}, description="Changes to it, with the dotted keys of `--set`.")
    home: str | None = Field(None, description="Where all is written; by default CRAG_HOME, or ./crag_home.")
    workers: bool = Field(False, description="Whether its job runs on the processes of `crag worker`.")

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        home = Home.resolve(self.home and context.path / self.home)

        def load(changes: Mapping[str, Any]) -> Experiment:
            return load_experiment(self.experiment, home, {**self.settings, **changes}, folder=context.path)

        return experiment_definitions(load({}), load, home, self.workers)
