"""`crag run` and `crag plan`, as a user meets them."""

import json
import shutil

import pytest
import zstandard
from click.testing import CliRunner

from crag_assets.cli.main import crag
from crag_assets.experiment.loading import BUNDLED
from tests.support.scripted import query

FREE = ("--model", "none", "--set", "systems=popularity,ease,crag")


@pytest.fixture
def cli(finished, monkeypatch):
    monkeypatch.setenv("CRAG_HOME", str(finished.home))
    monkeypatch.delenv("CRAG_DATA", raising=False)
    return lambda *words: CliRunner().invoke(crag, [str(word) for word in words], catch_exceptions=False)


def test_a_run_prints_its_estimate_its_metrics_and_what_it_left_out(cli, finished):
    result = cli("run", *FREE)
    ((recall,),) = query(
        finished.home,
        "SELECT value FROM metrics WHERE (system, slice, metric, cutoff) = ('ease', 'all', 'recall', 10)",
    )
    assert result.exit_code == 0
    assert "No LLM requests" in result.stderr
    assert f"{recall:.4f}" in next(line for line in result.stdout.splitlines() if line.startswith("ease "))
    for words in ("synthetic", "Left out, since they need an LLM: crag", "are in the catalogue"):
        assert words in result.stdout


def test_json_is_one_object_and_the_plan_foretells_it(cli, finished):
    words = (
        "--model",
        "scripted",
        "--base-url",
        finished.server.base_url,
        "--set",
        "systems=crag_nr12",
        "--json",
    )
    planned, ran = (json.loads(cli(command, *words).stdout) for command in ("plan", "run"))
    assert ran["computed"] and ran["llm_requests"] == len(finished.server.requests) > 0
    for key in ("computed", "reused", "llm_requests"):
        assert planned[key] == ran[key]


def cut(dump):
    packed = zstandard.compress(dump.read_bytes())
    dump.with_suffix(".zst").write_bytes(packed[: len(packed) // 2])
    dump.unlink()


@pytest.mark.parametrize(
    ("spoil", "named"),
    [
        (cut, "RC_2022-12.zst"),
        (lambda dump: dump.write_bytes(dump.read_bytes()[:-40]), "RC_2022-12.ndjson"),
        (lambda dump: dump.write_bytes(bytes(range(256)) * 50), "RC_2022-12.ndjson"),
        (lambda dump: shutil.rmtree(dump.parent), "dumps"),
    ],
    ids=["cut frame", "cut line", "corrupt", "missing"],
)
def test_a_bad_dump_is_named_and_leaves_no_partial_table(cli, finished, tmp_path, spoil, named):
    dumps = shutil.copytree(BUNDLED / "sample/dumps", tmp_path / "dumps")
    spoil(dumps / "RC_2022-12.ndjson")
    files, comments = (
        set(finished.home.rglob("*.parquet")),
        query(finished.home, "SELECT count(*) FROM comments"),
    )
    result = cli("run", *FREE, "--dumps", dumps)
    assert (result.exit_code, result.stdout) == (1, "")
    assert named in result.stderr.splitlines()[-1] and len(result.stderr.splitlines()) <= 2
    assert set(finished.home.rglob("*.parquet")) == files
    assert query(finished.home, "SELECT count(*) FROM comments") == comments


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (("run", "redail"), "'redail' is neither a file nor a bundled experiment"),
        (("run", *FREE, "--catalog", "nowhere.csv"), "nowhere.csv does not exist"),
        (("run", *FREE, "--set", "ease.l2_penality=3"), "Did you mean 'ease.l2_penalty'"),
        (("run", *FREE, "--set", "protocols=he"), "redial or inspired"),
        (("plan", "--turns", "0"), "Setting 'turns'"),
        (("plan", "--model", "nowhere.gguf"), "nowhere.gguf"),
        (("plan", "reddit"), "Set CRAG_DATA"),
    ],
    ids=lambda value: value[-1] if isinstance(value, tuple) else "",
)
def test_a_mistake_gets_one_line(cli, words, named):
    result = cli(*words)
    assert result.exit_code == 1
    assert [named in line for line in result.stderr.splitlines()] == [True]


def test_a_run_says_what_it_read_also_when_it_is_reused(cli):
    for _ in range(2):
        printed = cli("run", "books", "--set=systems=popularity").stdout
        assert "ratings out of 5, a like from 3.5; kept 907 of 1,284 rows as likes." in printed
        assert "kept 48 items of 48 rows" in printed and "kept 20 dialogues" in printed
    assert "0 stages computed" in printed
