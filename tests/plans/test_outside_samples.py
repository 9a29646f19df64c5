"""Outside rankings that cover a sample. Each file holds EASE's own lists, so the two must tie wherever they meet."""

import json

import pytest

from crag_assets.errors import CragError
from crag_assets.store.home import Home
from tests.support.llm_server import LlmServer
from tests.support.memory_runs import query, run_memory
from tests.support.scripted import Scripted


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = Home.resolve(tmp_path_factory.mktemp("outside") / "home")
    run_memory("sample", home, name="base", systems="ease")
    return home


@pytest.fixture(scope="module")
def boards(home):
    """Runs with a file for each slice of the 26 test turns, and gives each turn set's size and systems."""
    lists = query(
        home,
        "SELECT turn_id, list(item_id ORDER BY rank) FROM rankings WHERE experiment = 'base' GROUP BY 1 ORDER BY 1",
    )
    tuning = query(home, "SELECT min(turn_id), ['f001'] FROM turns WHERE split = 'validation'")

    def boards(files, server=None, systems="ease", **changes):
        for name, part in files.items():
            path = changes[f"outside__{name}__path"] = home.root.parent / f"{name}.jsonl"
            rows = ({"turn_id": turn_id, "item_ids": ids} for turn_id, ids in [*lists[part], *tuning])
            path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        run_memory("sample", home, server, systems=systems, **changes)
        rows = query(
            home,
            """SELECT turn_set, n, string_agg(system, ' ' ORDER BY system),
                count(DISTINCT value) FILTER (system <> 'zero_shot' AND failed = 0)
            FROM metrics WHERE (experiment, slice, metric, cutoff) = ('sample', 'all', 'ndcg', 50) GROUP BY ALL""",
        )
        assert {values for *_, values in rows} == {1}
        unscored = (
            "FROM variants ANTI JOIN metrics USING (variant_id) WHERE turn_set <> '' AND repeat IS NULL"
        )
        assert query(home, unscored) == []
        return {(turn_set, n): systems for turn_set, n, systems, _ in rows}

    return boards


def test_a_sample_gets_no_full_row_but_a_file_that_lacks_a_few_turns_fails_them(boards, home):
    assert boards({"half": slice(13), "most": slice(24)}) == {
        ("full", 26): "ease most",
        ("sample", 13): "ease half most",
    }
    assert query(home, "SELECT max(failed) FROM metrics WHERE variant_id = 'sample/most'") == [(2,)]


def test_the_llm_is_asked_within_the_samples_and_each_keeps_its_own_turns_too(boards):
    with LlmServer(Scripted()) as server:
        found = boards(
            {"early": slice(15), "late": slice(8, None)},
            server,
            "ease,zero_shot",
            turns=5,
            repeats=2,
            model__temperature=0.7,
        )
    assert found == {
        ("full", 26): "ease",
        ("sample", 5): "early ease late zero_shot",
        ("sample_early", 15): "early ease",
        ("sample_late", 18): "ease late",
    }


def test_samples_that_do_not_meet_and_files_that_say_what_they_cover(boards):
    files = {"few": slice(1), "rest": slice(1, None), "half": slice(13)}
    assert boards(files, outside__rest__covers="sample", outside__half__covers="all") == {
        ("full", 26): "ease half",
        ("sample_few", 1): "ease few half",
        ("sample_rest", 25): "ease half rest",
    }


def test_a_file_of_another_split_is_refused(boards):
    with pytest.raises(
        CragError, match=r"outside\.other has lists for 1 turns, but for none of the 26 .* test split"
    ):
        boards({"other": slice(0)})
