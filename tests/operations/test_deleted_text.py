"""`crag gc` after a newer dump has marked text as deleted."""

import shutil

import dagster as dg
import pyarrow.parquet as pq
import pytest

from crag_assets.defs.instance import open_instance
from crag_assets.experiment.loading import BUNDLED
from crag_assets.store.home import Home
from tests.operations.test_gc import gc
from tests.support import dumps as made
from tests.support.commands import crag, tables
from tests.support.scripted import compute, run

SECRET = "Zanzibar Regrets"
THREAD = made.thread("zz", "2022-12-30T10:00", replies=(f"Maybe {SECRET}, a fine one", "Try The Thing"))


@pytest.fixture
def dumps(tmp_path):
    folder = shutil.copytree(BUNDLED / "sample/dumps", tmp_path / "dumps")
    made.write_dump(folder / "late.ndjson", THREAD)
    return folder


def delete(dumps):
    made.write_dump(dumps / "RC_2023-01.zst", [{**THREAD[1], "body": "[deleted]", "retrieved_on": 2}])


def holders(home):
    """The folders of the home in which some file holds the secret, compressed or not."""

    def content(path):
        is_parquet = path.suffix == ".parquet"
        return str(pq.ParquetFile(path).read().to_pydict()).encode() if is_parquet else path.read_bytes()

    paths = (path for path in home.rglob("*") if path.is_file() and SECRET.encode() in content(path))
    return {path.relative_to(home).parts[0] for path in paths}


@pytest.mark.parametrize("mode", [pytest.param("faithful", marks=pytest.mark.slow), "thrifty"])
def test_it_leaves_the_store_at_once_and_the_replies_on_request(home, server, dumps, tmp_path, mode):
    usual = server.answer.extract
    server.answer.extract = lambda text: [f"{SECRET}####1"] if SECRET in text else usual(text)
    settings = {"data__dumps": dumps, "extractor": "scripted", "systems": "ease", "mode": mode}
    run(home, server, **settings)
    crag(home, "report")
    delete(dumps)
    run(home, server, **settings)
    before = tables(home, without=set())
    assert {"store", "replies"} <= holders(home)

    assert "hold deleted text" in gc(home).output and "store" in holders(home)
    assert "--deleted-replies" in gc(home, "--yes").output
    assert holders(home) == {"replies"} and not list(home.glob("reports/*"))
    assert "--deleted-replies" in gc(home).output
    gc(home, "--deleted-replies", "--yes")
    assert holders(home) == set() and gc(home).output == "Nothing to remove.\n"
    assert tables(home, without=set()) == before

    # The cleared copies merge as the whole ones do, and every other reply still answers.
    for table in ("comments", "turns", "mentions"):
        shutil.rmtree(home / "store" / table)
    results = {name: rows for name, rows in before.items() if name in ("comments", "mentions", "metrics")}
    assert compute(home, server, **settings).llm_requests == 0
    assert results.items() <= tables(home).items()


def test_an_experiment_that_has_not_caught_up_is_named(home, dumps):
    compute(home, data__dumps=dumps, systems="popularity", name="old")
    delete(dumps)
    compute(home, data__dumps=dumps, systems="popularity")
    assert "--drop old" in gc(home, "--yes").output
    gc(home, "--drop", "old", "--yes")
    assert holders(home) == set()


def test_steps_that_were_never_published_do_not_keep_it(home, dumps):
    run(home, data__dumps=dumps, systems="popularity", name="old")
    (home / "experiments/old/published.json").unlink()
    delete(dumps)
    run(home, data__dumps=dumps, systems="popularity")
    gc(home, "--yes")
    assert holders(home) == set()


@pytest.mark.parametrize(
    "row",
    [
        pytest.param({"id": "zzr0", "kind": "comment", "text": SECRET}, marks=pytest.mark.slow),
        pytest.param({"turn_id": "t1_zzr0", "raw_title": SECRET}, marks=pytest.mark.slow),
        {"turn_id": "t1_next", "context": f"[{{'turn_id': 't1_zzr0', 'text': '{SECRET}"},
    ],
)
def test_previews_in_dagsters_history_go_and_other_runs_stay(home, dumps, row):
    def shown(name, row):
        @dg.asset(name=name)
        def preview():
            return dg.MaterializeResult(metadata={"preview": dg.MetadataValue.table([dg.TableRecord(row)])})

        return dg.materialize([preview], instance=instance).run_id

    delete(dumps)
    run(home, data__dumps=dumps, systems="popularity")
    with open_instance(Home.resolve(home)) as instance:
        doomed = shown("old", row)
        spared = shown("other", {"turn_id": "t1_zzr1", "parent_id": "t1_zzr0", "text": "Try The Thing"})
    assert "dagster" in holders(home)
    gc(home, "--yes")
    assert holders(home) == set()
    with open_instance(Home.resolve(home)) as instance:
        assert instance.get_run_by_id(spared) and not instance.get_run_by_id(doomed)
