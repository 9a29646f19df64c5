import shutil
from types import SimpleNamespace

import dagster as dg
import pytest

from crag_assets.defs.definitions import defs
from crag_assets.defs.instance import open_instance
from crag_assets.defs.launch import QUIET
from crag_assets.experiment.loading import BUNDLED, load_experiment
from crag_assets.experiment.saved import save_experiment
from crag_assets.store.home import Home
from tests.support.scripted import QUICK


@pytest.fixture
def site(finished, monkeypatch):
    """The finished home as Dagster's own processes see it. `save` changes the experiment without running it."""
    monkeypatch.setenv("CRAG_HOME", str(finished.home))
    home = Home.resolve()

    def save(**changes):
        settings = {
            "model": "scripted",
            "model.base_url": finished.server.base_url,
            "model.server": 1,
            **QUICK,
        }
        settings |= {name.replace("__", "."): value for name, value in changes.items()}
        save_experiment(home, load_experiment("sample", home, settings))

    def launch(*steps, config=None, **options):
        """The whole job, or only these steps, with `config` as typed into the Launchpad."""
        typed = {"resources": {"crag_sample": {"config": config or {}}}}
        selection = [dg.AssetKey(["sample", step]) for step in steps] or None
        job = defs().resolve_job_def("run_sample")
        return job.execute_in_process(
            QUIET | typed, instance, raise_on_error=False, asset_selection=selection, **options
        )

    with open_instance(home) as instance:
        yield SimpleNamespace(
            home=finished.home, server=finished.server, instance=instance, save=save, launch=launch
        )


@pytest.fixture
def dumps(tmp_path):
    return shutil.copytree(BUNDLED / "sample/dumps", tmp_path / "dumps")
