import shutil

import pytest
from click.testing import CliRunner

from crag_assets.cli.main import crag
from crag_assets.experiment.loading import BUNDLED
from crag_assets.llm.budget import BudgetExceeded
from crag_assets.store import digest
from crag_assets.store.home import Home
from crag_assets.store.locks import at_work
from tests.support.commands import tables
from tests.support.scripted import compute, query, run


def gc(home, *words):
    return CliRunner().invoke(crag, ["gc", *words], env={"CRAG_HOME": str(home)}, catch_exceptions=False)


def files(folder):
    return {
        path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock"
    }


def test_it_shows_first_then_frees_only_what_is_unused(finished):
    home = finished.home
    run(home, finished.server, k=5)
    litter = [
        home / "store/turns/abc-dead/turns/rows.parquet",
        home / ".crag.duckdb.1.draft",
        home / "digests/gone",
        home / "experiments/sample/steps/.turns.json.1.draft",
    ]
    for path in litter:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("left behind")
    before, everything, replies = tables(home), files(home), files(home / "replies")
    shown = gc(home).output
    assert "unused reranks" in shown and "unused turns" not in shown and "Nothing was removed" in shown
    assert files(home) == everything

    assert "Freed" in gc(home, "--yes").output
    assert not any(path.exists() for path in litter) and not list(home.glob("locks/stage-*"))
    assert (tables(home), files(home / "replies")) == (before, replies)
    assert gc(home).output == "Nothing to remove.\n"
    assert compute(home, finished.server, k=5).computed == []
    again = compute(home, finished.server)
    assert "reranks/sample/k20_rag" in again.computed and again.llm_requests == 0


def test_it_keeps_what_a_run_stopped_at_its_limit_needs(finished, tmp_path, monkeypatch):
    monkeypatch.setattr(digest, "_WORTH_NOTING", 0)
    with pytest.raises(BudgetExceeded):
        compute(finished.home, finished.server, k=5, limits__requests=1)
    needed = files(finished.home / "store") | files(finished.home / "digests")
    assert any(path.parent.name == "digests" for path in needed)
    gc(finished.home, "--yes")
    assert files(finished.home / "store") | files(finished.home / "digests") == needed


def test_it_keeps_the_months_that_were_finished_before_a_limit(home, server, tmp_path):
    def months(folder):
        return {path.name for path in folder.glob("store/mentions/*.json")}

    settings = {"extractor": "scripted", "systems": "popularity", "mode": "faithful"}
    whole = compute(tmp_path / "whole", server, **settings)
    with pytest.raises(BudgetExceeded):
        compute(home, server, **settings, limits__requests=whole.llm_requests - 1)
    finished, stored = months(home), files(home / "store")
    assert set() < finished < months(tmp_path / "whole")
    gc(home, "--yes")
    assert files(home / "store") == stored

    assert compute(home, server, **settings).llm_requests == 1
    assert stored.items() <= files(home / "store").items()
    gc(home, "--yes")
    assert tables(home) == tables(tmp_path / "whole") and months(home) == months(tmp_path / "whole")


def test_results_outlive_their_inputs(finished, tmp_path):
    dumps = shutil.copytree(BUNDLED / "sample/dumps", tmp_path / "dumps")
    compute(finished.home, finished.server, data__dumps=dumps)
    before = tables(finished.home)
    shutil.rmtree(dumps)
    assert "Only what sample has published" in gc(finished.home, "--yes").output
    assert tables(finished.home) == before


def test_a_dropped_experiment_goes_but_not_what_another_shares(finished):
    compute(finished.home, name="other")
    assert "There are: other, sample" in gc(finished.home, "--drop", "../store", "--yes").output
    assert "experiment sample" in gc(finished.home, "--drop", "sample", "--yes").output
    assert query(finished.home, "SELECT DISTINCT experiment FROM turns") == [("other",)]
    assert not list(finished.home.glob("store/reranks/*"))
    assert compute(finished.home, name="other").computed == []


def test_it_leaves_a_run_under_way_alone(finished):
    draft = finished.home / "store/turns/abc-in-the-making"
    draft.mkdir()
    with at_work(Home.resolve(finished.home), "sample", "id"):
        result = gc(finished.home, "--yes")
    assert result.exit_code == 1 and "under way" in result.output and draft.exists()


@pytest.mark.parametrize("marker, words", [("2\n", "format 2"), (None, "not a home")])
def test_a_newer_home_or_another_folder_is_left_untouched(tmp_path, marker, words):
    (tmp_path / "store/a/b").mkdir(parents=True)
    if marker:
        (tmp_path / "FORMAT").write_text(marker)
    before = sorted(tmp_path.rglob("*"))
    assert words in gc(tmp_path, "--yes").output
    assert sorted(tmp_path.rglob("*")) == before
