import subprocess
import sys

import pytest

from crag_assets.errors import CragError
from crag_assets.experiment.loading import load_experiment
from crag_assets.plans.inputs import gather_inputs
from crag_assets.plans.planning import make_plan
from crag_assets.retrievers.registry import method_of
from crag_assets.running import plan_experiment
from crag_assets.store.code import _own_files
from crag_assets.store.home import Home


def plan_of(folder, source="sample", **changes):
    home = Home.resolve(folder)
    return make_plan(load_experiment(source, home, {"model": "m", **changes}), home)


def test_naming_a_baseline_says_what_to_install_before_any_download(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.setenv("CRAG_MIRROR", "file:///nowhere")
    monkeypatch.delenv("CRAG_DATA", raising=False)
    with pytest.raises(CragError, match=r"kgsf needs PyTorch.*pip install .*\[baselines\]"):
        gather_inputs(plan_of(tmp_path, "redial", systems="ease,crag_kgsf"))


def test_a_forecast_needs_no_torch_and_says_that_the_run_will(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    home = Home.resolve(tmp_path)
    plan, forecast = plan_experiment(
        load_experiment("sample", home, {"model": "m", "systems": "crag_kbrd"}), home
    )
    assert "kbrd_epochs/sample" in forecast.reasons and forecast.total.requests > 0
    assert sum("kbrd needs PyTorch" in text for text in plan.notices) == 1


def test_plans_and_tables_do_not_import_torch(tmp_path):
    code = (
        "import sys; from tests.retrievers.baselines.test_without_torch import plan_of; "
        "from crag_assets.warehouse.tables import all_tables; from crag_assets.pipeline.keys import code_digest; "
        "all_tables(); [*map(code_digest, plan_of(sys.argv[1], 'redial_baselines').stages.values())]; "
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True)


def test_a_users_kbrd_stays_theirs(tmp_path):
    def fitted(**changes):
        return {
            name for name in ("kbrd_epochs", "plugin_models") if plan_of(tmp_path, **changes).stages_of(name)
        }

    outside = {"outside.kbrd.path": "kbrd.csv"}
    assert fitted(systems="crag_kbrd") == {"kbrd_epochs"}
    assert fitted(systems="kbrd,crag_kbrd", **{"retrievers.kbrd": "mine.py:fit"}) == {"plugin_models"}
    assert fitted(systems="ease,kbrd", **outside) == set()
    with pytest.raises(CragError, match="'kbrd' is your outside ranking"):
        fitted(systems="crag_kbrd", **outside)


def test_a_baselines_key_covers_its_own_model_and_no_other():
    for function in (method_of("kbrd").fit, method_of("kbrd").load):
        files = _own_files(function.__module__)
        covered = {path.stem for path in files if path.parent.name == "baselines"}
        assert {"kbrd", "training"} <= covered and covered.isdisjoint({"kgsf", "unicrs", "autoencoder"})
