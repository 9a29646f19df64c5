import json
import shutil
import signal
import subprocess
import sys

import duckdb
import pytest

from crag_assets import api
from crag_assets.errors import CragError
from crag_assets.report.query import analyses, open_warehouse
from crag_assets.store.home import Home


def rows(cli, *arguments, **options):
    result = cli("sql", *arguments, "--format", "json", **options)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_a_name_a_file_and_a_query_give_the_same(cli, tmp_path):
    saved = tmp_path / "my query.sql"
    saved.write_bytes(b"\xef\xbb\xbf-- mine\r\nSELECT 1;\r\nFROM notices;\r\n")
    assert rows(cli, "notices") == rows(cli, saved) == rows(cli, "FROM notices") != []
    assert (
        rows(cli, "recall-by-k") == rows(cli, "recall_by_k.sql") == rows(cli, analyses()["recall_by_k"]) != []
    )


def test_an_experiment_narrows_tables_views_and_analyses(cli):
    for source in (
        "SELECT DISTINCT experiment FROM Metrics",
        "FROM comparisons WHERE cutoff = 5",
        "leaderboard",
    ):
        assert {row["experiment"] for row in rows(cli, source)} == {"sample", "memory_sample"}
        assert {row["experiment"] for row in rows(cli, source, "--experiment", "sample")} == {"sample"}


def test_a_parameter_is_a_value_and_lasts_for_one_query(cli, studied):
    text = "x'; SELECT 1; --=y"
    assert rows(cli, "SELECT getvariable('v') AS v", "--set", f"v={text}") == [{"v": text}]
    with open_warehouse(studied) as opened:
        assert [opened.rows("recency", **given)[0]["year"] for given in ({"year": 1990}, {})] == [1990, 2010]


def test_recency_agrees_with_the_stored_slices(studied):
    names = ["variant_id", "slice", "value", "n"]
    stored = "FROM measures WHERE measure = 'recall@10' AND slice IN ('older', 'recent') ORDER BY variant_id, slice"
    shown, kept = (api.sql(source, home=studied.root)[names].round(9) for source in ("recency", stored))
    assert shown.equals(kept)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["leaderbord"], "Did you mean 'leaderboard'?"),
        (["SELEC 1"], "syntax error"),
        (["SELECT nothing FROM metrics"], '"nothing" not found'),
        (
            ["SELECT if(range < 300000, '1', 'x')::INT FROM range(400000)", "--format", "csv"],
            "Could not convert",
        ),
        (["DELETE FROM metrics"], "read-only"),
        (["-- nothing"], "empty"),
        (["missing.sql"], "no file missing.sql"),
        (["recency", "--set", "yaer=1"], "It has: cutoff, year."),
        (["recency", "--set", "year"], "give a name and a value"),
        (["recency", "--set", "year=soon"], "'soon'"),
        (["paired_tests", "--set", "baseline=typo"], "baseline=typo matches nothing. The nearest are"),
        (["all_measures", "--set", "slice=typo"], "slice=typo matches nothing"),
        (["leaderboard.sql", "--set", "measure=recall@7"], "measure=recall@7 matches nothing"),
        (["copying", "--set", "k=7"], "It can be: 5, all."),
        (["misses", "--set", "cutoff=60"], "cutoff=60 matches nothing"),
        (["trace", "--set", "variants=sample/ease,sample/eas"], "variants=sample/eas matches nothing"),
        (["trace_memory", "--set", "turn=it's"], "Nothing that it covers has that id"),
        (["metrics", "--experiment", "other"], "It has: memory_sample, sample."),
    ],
)
def test_a_mistake_gets_a_short_message(cli, arguments, message):
    result = cli("sql", *(["--"] if arguments[0].startswith("--") else []), *arguments)
    assert result.exit_code == 1
    assert message in result.stderr and len(result.stderr) < 900


def test_tracing_a_turn_that_was_not_scored_gives_the_cause(studied):
    tuning = api.sql("FROM queries WHERE split = 'validation'", home=studied.root)["turn_id"][0]
    asking = api.sql("FROM turns WHERE split = 'test' AND position = 0", home=studied.root)["turn_id"][0]
    for turn, cause in ((tuning, "serves tuning"), (asking, "recommends no new item")):
        with pytest.raises(CragError, match=cause):
            api.sql("trace", home=studied.root, turn=turn)
    assert api.sql("FROM turns WHERE turn_id = getvariable('turn')", home=studied.root, turn="none").empty


def test_every_analysis_runs_on_an_empty_home_and_is_listed(cli, tmp_path):
    listed = {row["name"]: row for row in rows(cli, home=tmp_path)}
    assert listed["recency"]["parameters"] == "cutoff, year" and listed["metrics"]["kind"] == "table"
    with open_warehouse(Home.resolve(tmp_path)) as opened:
        for name in analyses():
            assert opened.rows(name) == []
            assert listed[name]["description"].endswith(".") and name not in opened.tables


def test_every_analysis_runs_unchanged_on_the_plain_file(studied):
    with open_warehouse(studied) as opened, duckdb.connect(studied.warehouse, read_only=True) as plain:
        for name, path in analyses().items():
            assert len(plain.execute(path.read_text(encoding="utf-8")).fetchall()) == len(opened.rows(name))


@pytest.mark.skipif(not shutil.which("duckdb"), reason="needs the DuckDB shell on PATH")
def test_every_analysis_runs_in_the_duckdb_shell(studied):
    script = "".join(f".read '{path}'\n" for path in analyses().values())
    command = ["duckdb", "-readonly", "-bail", "-csv", studied.warehouse]
    done = subprocess.run(
        command, input=f"SET VARIABLE year = 1987;\n{script}", capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert ",1987,recent," in done.stdout


def test_the_command_stops_while_it_waits_for_rows(studied):
    endless = "FROM range(100_000_000_000) WHERE range < 300_000 OR hash(range) = 1"
    script = "from crag_assets.cli.main import main; main()"
    command = [sys.executable, "-c", script, "sql", endless, "--home", studied.root]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == -signal.SIGINT
        finally:
            process.kill()


def test_the_command_imports_nothing_heavy(studied):
    script = (
        "import sys; from crag_assets.cli.main import crag;"
        f"crag(['sql', 'recency', '--set', 'year=2000', '--home', {str(studied.root)!r}], standalone_mode=False);"
        "print({'pandas', 'pyarrow', 'pydantic', 'numpy', 'dagster'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("set()\n")
