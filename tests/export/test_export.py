"""`crag export`, and the way back."""

import json
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from crag_assets.cli.main import crag
from crag_assets.experiment.loading import BUNDLED, load_experiment
from crag_assets.sources import exported as exported_files
from crag_assets.sources.crag_release import read_release_marks, read_release_replies
from crag_assets.store.home import Home
from tests.support.dumps import write_dump
from tests.support.llm_server import LlmServer
from tests.support.memory_runs import query, run_memory
from tests.support.scripted import Scripted

CONTENT = (
    "SELECT turn_id, dialogue_id, parent_id, position, is_seeker, text, split, epoch(created_at) FROM turns {}",
    "SELECT turn_id, item_id, attitude FROM mentions {} AND item_id IS NOT NULL AND variant_id = experiment",
    "SELECT system, turn_set, extractor, slice, metric, cutoff, value, n FROM metrics {}",
)


def export(home, folder, *words):
    return CliRunner().invoke(crag, ["export", str(folder), *words], env={"CRAG_HOME": str(home.root)})


def content(home, name):
    return [query(home, sql.format(f"WHERE experiment = '{name}'") + " ORDER BY ALL") for sql in CONTENT]


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """The sample, labelled in part by a model, and `books`, with users and outside likes. Both are read back."""
    folder = tmp_path_factory.mktemp("export")
    home = Home.resolve(folder / "home")
    dumps = shutil.copytree(BUNDLED / "sample/dumps", folder / "dumps")
    talks = map(json.loads, (BUNDLED / "books/dialogues.jsonl").read_text().splitlines())
    write_dump(
        folder / "talks.jsonl",
        [each | {"user_id": f"ada{n % 3}@example.org"} for n, each in enumerate(talks)],
    )
    with LlmServer(Scripted()) as server:
        labelled = {"extractor": "scripted", "extractor_turns": 60, "data__dumps": dumps}
        for name, own, same in (
            ("sample", labelled, {"server": server, "systems": "ease,crag_nr12", "turns": 4}),
            (
                "books",
                {"data__dialogues": folder / "talks.jsonl", "recency_year": "none"},
                {"systems": "ease_memory"},
            ),
        ):
            run_memory(name, home, **own, **same)
            assert export(home, folder / name).exit_code == 0
            run_memory(folder / name / "experiment.toml", home, **same)
            records = {
                "data__kind": "crag_release",
                "data__release": folder / name / "crag",
                "data__export": None,
            }
            run_memory(folder / name / "experiment.toml", home, name=f"{name}_records", **same, **records)
    return home, folder


@pytest.mark.parametrize("name", ["sample", "books"])
def test_both_forms_give_back_the_same_turns_labels_splits_and_metrics(exported, name):
    home, _ = exported
    original = content(home, name)
    assert all(original) and content(home, f"{name}_export") == original
    assert content(home, f"{name}_records") == original


def test_a_setting_that_was_unset_stays_unset(exported):
    home, folder = exported
    assert load_experiment(folder / "books/experiment.toml", home).recency_year is None


def test_an_export_of_the_first_format_still_reads(tmp_path):
    """Others keep what was exported, so this file is never made again."""
    shutil.unpack_archive(Path(__file__).with_name("format_1.tar.xz"), tmp_path)
    splits = exported_files.read_manifest(tmp_path).splits
    tables, records = (
        [exported_files.split_path(tmp_path, each, form) for each in splits] for form in (False, True)
    )
    turn_ids = exported_files.read_turns(tables)["turn_id"].to_pylist()
    assert len(turn_ids) == 363 and exported_files.read_record_turns(records)["turn_id"].tolist() == turn_ids
    assert len(exported_files.read_labels(tables)) == len(exported_files.read_record_labels(records)) == 415


def test_hugging_face_loads_it(exported, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    from datasets import load_dataset

    home, folder = exported
    turns = load_dataset(str(folder / "sample"), cache_dir=tmp_path)
    counted = query(home, "SELECT split, count(*) FROM turns WHERE experiment = 'sample' GROUP BY ALL")
    assert turns.num_rows == dict(counted)
    assert {each["labelled_by"] for said in turns["train"]["mentions"] for each in said} == {
        "model",
        "text_matching",
    }
    assert len(load_dataset(str(folder / "books"), "items", cache_dir=tmp_path)["train"]) == 48


def test_a_file_of_records_reads_as_the_authors_own_does(exported):
    home, folder = exported
    path = folder / "sample/crag/test.jsonl"
    targets = query(home, "SELECT DISTINCT turn_id FROM targets WHERE variant_id = 'sample'")
    assert {turn_id for (turn_id,) in targets} <= set(read_release_replies(path)["turn_id"])
    assert read_release_marks(path)["attitude"].notna().all()


def test_the_card_says_what_made_the_labels_and_nothing_names_a_path_or_a_user(exported):
    home, folder = exported
    card = (folder / "sample/README.md").read_text()
    assert all(
        words in card for words in ("model-labelled", "text-matched", "scripted (60 turns)", "synthetic")
    )
    assert query(home, "SELECT count(DISTINCT user_id) FROM turns WHERE experiment = 'books_export'") == [
        (3,)
    ]
    for path in [*folder.glob("sample/**/*.*"), *folder.glob("books/**/*.*")]:
        text = (
            json.dumps(pq.read_table(path).to_pylist(), default=str)
            if path.suffix == ".parquet"
            else path.read_text()
        )
        assert not any(str(each) in text for each in (folder, BUNDLED, "example.org"))


def test_a_used_folder_is_written_only_on_request_and_keeps_nothing_of_the_earlier_export(exported, tmp_path):
    home, folder = exported
    used = shutil.copytree(folder / "books", tmp_path / "used")
    (used / "mine.txt").write_text("Mine")
    assert "--overwrite" in export(home, used, "--experiment", "sample").stderr
    assert (used / "interactions.parquet").exists()
    assert export(home, used, "--experiment", "sample", "--overwrite").exit_code == 0
    assert {path.name for path in used.iterdir()} == {
        "mine.txt",
        *(path.name for path in (folder / "sample").iterdir()),
    }


def test_text_that_a_newer_dump_takes_back_is_not_exported(exported, tmp_path):
    home, folder = exported
    comments = map(json.loads, (BUNDLED / "sample/dumps/RC_2022-12.ndjson").read_text().splitlines())
    said = dict(
        query(home, "SELECT turn_id[4:], text FROM turns WHERE experiment = 'sample' AND split = 'test'")
    )
    kept = [each for each in comments if said.get(each["id"]) == each["body"] and "\n" not in each["body"]]
    deleted, rewritten, extended = sorted(kept, key=lambda each: len(each["body"]))[-3:]
    newer = [
        deleted | {"body": "[deleted]"},
        rewritten | {"body": "."},
        extended | {"body": f"{extended['body']} Thanks"},
    ]
    dump = write_dump(
        folder / "dumps/RC_2023-01.zst", [each | {"retrieved_on": 1_700_000_000} for each in newer]
    )
    try:
        assert "RC_2023-01.zst has come or changed" in export(home, tmp_path, "--experiment", "sample").stderr
        run_memory("sample", home, name="newer", systems=[], data__dumps=dump.parent)
    finally:
        dump.unlink()
    assert export(home, tmp_path, "--experiment", "sample").exit_code == 0
    texts = pq.read_table(tmp_path / "turns/test.parquet")["text"].to_pylist()
    for text in ("\n".join(texts), (tmp_path / "crag/test.jsonl").read_text()):
        assert [each["body"] in text for each in (deleted, rewritten, extended)] == [False, False, True]
    assert export(home, tmp_path / "unscored", "--experiment", "newer").exit_code == 0
