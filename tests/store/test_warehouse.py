import json

import duckdb
import pytest

from crag_assets.errors import CragError
from crag_assets.store.home import Home
from tests.support.scripted import compute, query

FLOW = (
    "comments turns items mentions interactions ease_weights retrievals reflections recommendations reranks "
    "rankings metrics variants llm_calls"
)


def test_every_table_of_the_flow_has_rows_and_described_columns(finished):
    for table in FLOW.split():
        assert query(finished.home, f"SELECT count(*) FROM {table}")[0][0] > 0, table
        bare = f"SELECT column_name FROM duckdb_columns() WHERE table_name = '{table}' AND comment IS NULL"
        assert query(finished.home, bare) == []


def test_every_variant_id_points_to_its_settings(finished):
    for table in FLOW.split():
        assert (
            query(finished.home, f"SELECT variant_id FROM {table} EXCEPT SELECT variant_id FROM variants")
            == []
        )
    ((reranks,),) = query(finished.home, "SELECT upstream['reranks'] FROM variants WHERE system = 'crag'")
    ((settings,),) = query(finished.home, f"SELECT settings FROM variants WHERE variant_id = '{reranks}'")
    assert json.loads(settings)["reranks"]["ask"]["name"] == "scripted"


def test_a_moved_home_keeps_working_whatever_its_name(finished, tmp_path):
    before = query(finished.home, "SELECT count(*) FROM rankings")
    moved = finished.home.rename(tmp_path / "it's [a] k=1 home*")
    assert query(moved, "SELECT count(*) FROM rankings") == before
    assert compute(moved, finished.server).computed == []


@pytest.mark.parametrize("read_only", [True, False])
def test_an_open_shell_neither_blocks_a_run_nor_spoils_its_file(finished, read_only):
    query(finished.home, "SELECT 1")
    with duckdb.connect(finished.home / "crag.duckdb", read_only=read_only) as shell:
        if not read_only:
            shell.execute("CREATE TABLE scratch AS FROM range(10)")
        compute(finished.home, systems="ease")
        assert shell.execute("SELECT count(DISTINCT system) FROM metrics").fetchone() == (4,)
    assert query(finished.home, "SELECT DISTINCT system FROM metrics") == [("ease",)]


def test_experiments_stand_side_by_side(finished):
    assert compute(finished.home, name="other", systems="ease").computed == []
    assert query(
        finished.home, "SELECT experiment, count(DISTINCT system) FROM metrics GROUP BY 1 ORDER BY 1"
    ) == [
        ("other", 1),
        ("sample", 4),
    ]


def test_a_newer_store_is_refused_untouched(finished):
    (finished.home / "FORMAT").write_text("2\n")
    before = {path: path.stat().st_mtime_ns for path in finished.home.rglob("*")}
    with pytest.raises(CragError, match="format 2"):
        Home.resolve(finished.home)
    assert {path: path.stat().st_mtime_ns for path in finished.home.rglob("*")} == before
