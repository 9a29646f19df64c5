"""`crag init`, `link`, `recommend`, `chat`, `forget`, `serve`, `settings` and `tables`, as a user meets them."""

import json
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import requests
from click.testing import CliRunner

from crag_assets.cli.main import crag
from crag_assets.experiment.loading import BUNDLED, load_experiment
from crag_assets.store.home import Home

CRAG = [sys.executable, "-c", "from crag_assets.cli.main import main; main()"]


@pytest.fixture
def cli(finished, monkeypatch, tmp_path):
    monkeypatch.setenv("CRAG_HOME", str(finished.home))
    monkeypatch.delenv("CRAG_TOKEN", raising=False)
    monkeypatch.chdir(tmp_path)
    return lambda *words, input=None: CliRunner().invoke(
        crag, [*map(str, words)], input, catch_exceptions=False
    )


def listed(output):
    return re.findall(r"^\d+\. (.*)", output, re.MULTILINE)


def test_recommend_prints_text_or_json_and_remembers(cli):
    words = ("recommend", "I", "loved", "Alien", "-n", 3, "--model", "none")
    answer, printed = json.loads(cli(*words, "--json", "--user", "ada").stdout), cli(*words)
    assert listed(printed.stdout) == [f"{item['title']} ({item['year']})" for item in answer["items"]]
    assert "synthetic" in printed.stdout
    assert "\x1b" not in printed.stdout
    assert not printed.stderr
    assert "Alien (1979) (remembered)" in cli("recommend", "anything", "--user", "ada").stdout
    assert cli("forget", "ada").stdout == "Memories erased: 1.\n"
    assert "remembered" not in cli("recommend", "anything", "--user", "ada").stdout


def test_an_answer_with_no_llm_imports_nothing_slow(cli):
    messages = [{"role": role, "content": "1. Alien (1979)"} for role in ("assistant", "user")]
    code = (
        f"import sys, crag_assets; crag_assets.Recommender(model='none').recommend({messages});"
        "print({'pandas', 'dagster', 'duckdb', 'aiohttp', 'crag_assets.experiment.settings'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_chat_repeats_nothing_until_it_starts_anew(cli):
    lines = "I loved Alien\n\nnot the second one\n/new\nI loved Alien\n/quit\nmore\n"
    output = cli("chat", "--model", "none", "-n", 3, input=lines).stdout
    titles = listed(output)
    assert len(set(titles[:6])) == 6
    assert titles[6:] == titles[:3]
    assert f"dislikes {titles[1]}" in output


def test_serve_prints_its_address_and_stops_cleanly(cli):
    command = [*CRAG, "serve", "--port", "0", "--model", "none"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+", server.stdout.readline())[0]
            assert requests.get(f"{url}/health").json()["experiment"] == "sample"
        finally:
            server.send_signal(signal.SIGTERM)
        assert (server.communicate()[1], server.returncode) == ("", 0)


def test_link_takes_odd_titles_and_builds_its_linker_once(cli, finished):
    Path("odd.csv").write_text("id,title,year\n007,1917,2019\n2,NA,2001\n3,None,\n4,-30-,1959\n5,Dune,1984\n")
    for _ in range(2):
        output = cli(
            "link", "--catalog", "odd.csv", "--json", "--", "1917", "NA", "None", "-30-", "Jaws", ""
        ).stdout
    assert [each["item_id"] for each in json.loads(output)] == ["007", "2", "3", "4", None, None]
    assert json.loads(output)[0] == {"query": "1917", "item_id": "007", "title": "1917", "year": 2019}
    assert re.fullmatch(r"alein\t\w+\tAlien \(1979\)\n", cli("link", "alein").stdout)
    assert len(list((finished.home / "store/linkers").glob("*.json"))) == 2


@pytest.mark.parametrize("content", [None, b"", b"id,price\n1,2\n", b"PK\x03\x04\xff\xfe"])
def test_link_names_an_unreadable_catalogue(cli, content):
    if content is not None:
        Path("items.csv").write_bytes(content)
    result = cli("link", "Alien", "--catalog", "items.csv")
    assert result.exit_code == 1
    assert "items.csv" in result.stderr


def test_init_writes_paths_that_hold_from_the_file_and_never_overwrites(cli, tmp_path):
    odd = 'my "books" {é}\\.csv'
    shutil.copy(BUNDLED / "books/books.csv", odd)
    Path("sub").mkdir()
    words = ("init", "sub/a.toml", "--catalog", odd, "--dialogues", BUNDLED / "books/dialogues.jsonl")
    assert "crag run sub/a.toml" in cli(*words, "--item-kind", "board game").stdout
    experiment = load_experiment("sub/a.toml", Home.resolve())
    assert (experiment.data.catalog, experiment.item_kind) == (tmp_path / odd, "board game")
    assert (experiment.mode, experiment.llm, experiment.systems[-1]) == ("thrifty", None, "blend")

    before = Path("sub/a.toml").read_text()
    assert "exists" in cli(*words).stderr
    assert Path("sub/a.toml").read_text() == before
    Path("sub/b.toml").write_text(re.sub(r"(?m)^# (?=\[|\w+ = )", "", before).replace('"none"\n', '"gpt"\n'))
    assert load_experiment("sub/b.toml", Home.resolve()).data.catalog_columns.title == "Titel"


def test_init_takes_dumps(cli):
    cli("init", "--dumps", BUNDLED / "sample/dumps", "--catalog", BUNDLED / "sample/films.csv")
    assert json.loads(cli("plan", "experiment.toml", "--json").stdout)["computed"]


@pytest.mark.parametrize(
    ("words", "told"),
    [
        (["init", "--catalog", BUNDLED / "books/books.csv"], "nothing to learn from"),
        (["init", "--interactions", BUNDLED / "books/ratings.csv"], "--catalog"),
        (["init", "--catalog", "nowhere.csv"], "nowhere.csv"),
        (["init", "books.csv"], ".toml"),
        (["init", "nowhere/a.toml"], "nowhere"),
        (["recommend", "hi", "--experiment", "sampel"], "It has: sample"),
        (["recommend", "hi", "--set", "limit.usd=1"], "limits.usd"),
        (["recommend", ""], "no request"),
        (["settings", "zzz"], "zzz"),
    ],
)
def test_a_mistake_gets_a_message(cli, words, told):
    result = cli(*words)
    assert result.exit_code in (1, 2)
    assert told in result.stderr
    assert not list(Path().glob("*.toml"))


def test_the_references_can_be_searched(cli):
    assert "limits.usd (number ≥ 0) = 5.0" in cli("settings", "limits").stdout
    assert "ease." not in cli("settings", "limits").stdout
    assert "ci_low" in cli("tables", "metrics").stdout
