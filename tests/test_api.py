"""The names at the package's top level."""

import asyncio
import signal
import subprocess
import sys
import threading

import duckdb
import pytest

import crag_assets as crag
from crag_assets.pipeline.runner import Runner


def test_importing_them_imports_no_dagster():
    code = "import sys; from crag_assets import *; print(sorted({'dagster', 'pandas'} & {*sys.modules}))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_no_subpackage_hides_a_name():
    import pkgutil

    assert not {module.name for module in pkgutil.iter_modules(crag.__path__)} & {*crag.__all__}
    with pytest.raises(AttributeError):
        crag.nothing  # noqa: B018


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_all_work_inside_a_running_event_loop(finished):
    home = finished.home
    settings = {"model.base_url": finished.server.base_url, "systems": ["ease", "crag"], "k": 3, "turns": 2}

    async def notebook():
        planned = crag.plan(model="scripted", settings=settings, home=home)
        result = crag.run(model="scripted", settings=settings, home=home)
        assert result.computed == list(planned.reasons)
        assert result.llm_requests > 0

        metrics = crag.table("metrics", "sample", home=home)
        assert set(metrics["system"]) == {"ease", "crag"}
        counted = crag.sql(
            "SELECT count(*) n FROM metrics WHERE system = getvariable('s')", home=home, s="crag"
        )
        assert counted["n"][0] == (metrics["system"] == "crag").sum()
        assert crag.link("the thing", home=home)[0].title == "The Thing"
        with crag.Recommender(home=home) as recommender:
            assert recommender.recommend("I loved Alien", user="ada").model == "scripted"
        with crag.Memory(home) as memory:
            assert [record.text for record in memory.memories("ada")] == ["Likes Alien (1979)"]
        with pytest.raises(crag.CragError, match="metrics"):
            crag.table("metricks", home=home)

    asyncio.run(notebook())


def test_ctrl_c_during_a_stages_query_is_a_keyboard_interrupt(tmp_path, monkeypatch):
    def long_query(*_):
        with duckdb.connect(config={"threads": 1}) as database:
            threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
            database.execute("SELECT max(hash(range)) FROM range(100000000000)")

    monkeypatch.setattr(Runner, "_write", long_query)
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # a run in the background ignores it
    try:
        with pytest.raises(KeyboardInterrupt):
            crag.plan(model="m", home=tmp_path)
    finally:
        signal.signal(signal.SIGINT, usual)
