"""A home that an earlier release wrote."""

import json
import re
import shutil
import tarfile

import pyarrow.parquet as pq
import pytest

from crag_assets import Recommender
from crag_assets.linking import mentions
from crag_assets.warehouse.tables import all_tables
from tests.operations.make_format_1 import ARCHIVE, METRICS, SETTINGS, WITH_MONTHS
from tests.operations.make_format_1_models import ASKING, RETRIEVERS, WITH_MODELS, listed
from tests.support.commands import tables
from tests.support.scripted import compute, query, run


@pytest.fixture(params=[ARCHIVE, WITH_MONTHS], ids=["first", "months"])
def old(request, home):
    with tarfile.open(request.param) as archive:
        archive.extractall(home, filter="data")
    return home


@pytest.fixture
def labels_as_then(monkeypatch):
    """Text matching now finds two dislikes in the sample, which changes a few prompts. It found none then."""
    monkeypatch.setattr(mentions, "sure_dislikes", lambda texts, found: [[None] * len(row) for row in found])


def has_its_metrics(home):
    expected = json.loads((home / "expected.json").read_text())
    return query(home, METRICS) == [pytest.approx(tuple(row)) for row in expected]


def test_it_opens_and_every_table_can_be_read(old):
    found = tables(old, without=set())
    assert found.keys() == all_tables().keys()
    assert all(found[name] for name in ("dumps", "mentions", "reranks", "llm_calls", "variants"))
    assert has_its_metrics(old)


def test_its_replies_repeat_the_run_with_no_request(old, server, labels_as_then):
    shutil.rmtree(old / "store")
    assert compute(old, server, **SETTINGS).llm_cached > 0
    assert server.seen == [] and has_its_metrics(old)


def test_it_answers_and_reruns_as_it_stands(old, server, labels_as_then):
    assert Recommender(home=old, model="none").recommend("I loved Alien").items
    assert run(old, server, **SETTINGS).llm_requests == 0
    assert server.requests == [] and has_its_metrics(old)


def test_todays_labels_buy_only_the_prompts_that_they_change(old, server):
    result = compute(old, server, **SETTINGS)
    assert result.llm_requests <= 3 < result.llm_cached


def test_trained_models_and_replies_with_odds_keep_working(home, server, labels_as_then):
    pytest.importorskip("torch", reason="needs the extra `baselines`")
    with tarfile.open(WITH_MODELS) as archive:
        archive.extractall(home, filter="data")
    assert has_its_metrics(home)
    assert {name: listed(home, name) for name in RETRIEVERS} == json.loads((home / "listed.json").read_text())
    shutil.rmtree(home / "store/reflections")
    assert compute(home, server, name="asked", **ASKING).llm_cached > 0
    assert server.seen == [] and has_its_metrics(home)


def test_a_column_that_an_older_output_lacks_is_null(old):
    [path] = old.glob("store/items/*/items/rows.parquet")
    pq.write_table(pq.read_table(path).drop_columns(["people"]), path)
    assert query(old, "SELECT DISTINCT people, typeof(people) FROM items") == [(None, "VARCHAR[]")]
    assert "linkers/sample" in compute(old, linker__max_typos=2).computed


def test_it_names_no_folder_of_the_machine_that_made_it(old):
    texts = [path.read_text() for path in old.rglob("*.json")]
    assert [found for text in texts for found in re.findall(r'"/[^"]*"', text)] == []
