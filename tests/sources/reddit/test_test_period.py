"""What a later month does to published figures, with an end to the test period and without."""

import csv
import json
import re
import shutil

import pytest

from crag_assets.experiment.loading import BUNDLED
from crag_assets.store.home import Home
from tests.support.dumps import comment, thread, write_dump
from tests.support.llm_server import LlmServer
from tests.support.memory_runs import query, run_memory
from tests.support.scripted import Scripted

FIGURES = "SELECT variant_id, slice, metric, cutoff, value, n FROM metrics ORDER BY ALL"


@pytest.fixture
def dumps(tmp_path):
    return shutil.copytree(BUNDLED / "sample/dumps", tmp_path / "dumps")


def refetched(name, **changes):
    records = map(json.loads, (BUNDLED / "sample/dumps" / name).read_text().splitlines())
    return [record | {"retrieved_on": 1_700_000_000} | changes for record in records]


def add_january(dumps):
    """New threads, and a late reply to every older one."""
    new = [
        row
        for day in range(1, 9)
        for row in thread(f"jan{day}", f"2023-01-0{day}", replies=["Try The Matrix"])
    ]
    posts = [post["id"] for month in (10, 11, 12) for post in refetched(f"RS_2022-{month}.ndjson")]
    late = [comment(f"late{id}", id, "Try The Matrix", when="2023-01-01") for id in posts]
    write_dump(dumps / "RC_2023-01.zst", new + late)


def test_with_an_end_nothing_but_a_deletion_gets_past_the_turns(dumps, tmp_path):
    home = Home.resolve(tmp_path / "home")
    settings = {"data__dumps": dumps, "data__threads__test_until": "2023-01-01", "systems": "ease,zero_shot"}
    settings |= {"turns": 5, "extractor": "scripted", "extractor_turns": 20}
    with LlmServer(Scripted()) as server:
        run_memory("sample", home, server, **settings)
        before = query(home, FIGURES)
        add_january(dumps)
        edits = refetched("RC_2022-12.ndjson", body="Edit: Alien", is_submitter=True)
        edits += refetched("RS_2022-10.ndjson", link_flair_text="Review")
        write_dump(dumps / "Again_comments.zst", edits)
        _, computed = run_memory("sample", home, server, **settings)
        assert {name.partition("/")[0] for name in computed} == {"dumps", "comments", "turns"}
        assert query(home, FIGURES) == before and not [*home.experiments.rglob("*.csv")]

        [(turn_id,)] = query(home, "SELECT min(turn_id) FROM targets WHERE split = 'test'")
        deletion = [each | {"body": "[deleted]"} for each in edits if each["id"] == turn_id[3:]]
        write_dump(dumps / "Deleted_comments.zst", deletion)
        run_memory("sample", home, server, **settings)
    assert query(home, f"FROM turns WHERE turn_id = '{turn_id}'") == []
    assert query(home, "SELECT count(*) FROM notices WHERE notice LIKE '%replaced earlier figures%'") == [
        (1,)
    ]


def test_without_an_end_the_old_figures_are_kept_with_the_way_back_to_them(dumps, tmp_path):
    home, settings = Home.resolve(tmp_path / "home"), {"data__dumps": dumps, "systems": "popularity"}
    run_memory("sample", home, **settings)
    before = query(home, FIGURES)
    add_january(dumps)
    run_memory("sample", home, **settings)
    assert query(home, FIGURES) != before

    [(notice,)] = query(home, "SELECT notice FROM notices WHERE notice LIKE '%replaced earlier figures%'")
    folder, until = re.search(r"them in (\S+)\. .* = (\S+)\.", notice).groups()
    [kept] = (home.root / folder).iterdir()
    values = [float(row["value"]) for row in csv.DictReader(kept.read_text().splitlines())]
    assert sorted(values) == sorted(row[4] for row in before)
    run_memory("sample", home, **settings, data__threads__test_until=until)
    assert query(home, FIGURES) == before
