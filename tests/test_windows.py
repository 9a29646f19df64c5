"""What Windows does differently, played on this system: its locks on open files, its code pages and its paths."""

import ast
import errno
import gc
import os
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from click.testing import CliRunner

from crag_assets.cli.main import crag as command
from crag_assets.errors import CragError
from crag_assets.experiment.loading import load_experiment
from crag_assets.llm.config import EmbeddingConfig
from crag_assets.llm.embedded.files import onnx_files
from crag_assets.store import atomic
from crag_assets.store.home import Home
from crag_assets.store.locks import at_work
from crag_assets.store.scratch import scratch_database
from crag_assets.warehouse import connection as warehouse
from tests.support.commands import crag
from tests.support.scripted import compute, query
from tests.test_layers import trees


@pytest.fixture
def refused(monkeypatch):
    """No file that this process has open can be removed or renamed. Lists those for which it was tried."""
    tried = []

    def refusing(function):
        def refuse_or_call(*paths, dir_fd=None):
            held = {(each.st_dev, each.st_ino) for each in open_files()}
            for path in paths:
                try:
                    stat = os.stat(path, dir_fd=dir_fd)
                except FileNotFoundError:
                    continue
                # filelock has other code for Windows.
                if (stat.st_dev, stat.st_ino) in held and "filelock" not in sys._getframe(
                    1
                ).f_code.co_filename:
                    tried.append(Path(path).name)
                    raise PermissionError(errno.EACCES, "Access is denied", str(path))
            return function(*paths, **({"dir_fd": dir_fd} if dir_fd else {}))

        return refuse_or_call

    for name in ("unlink", "remove", "replace", "rename"):
        monkeypatch.setattr(os, name, refusing(getattr(os, name)))
    return tried


def open_files():
    for file in psutil.Process().open_files():
        with suppress(OSError):  # another thread has closed it
            yield os.fstat(file.fd)


def test_a_run_and_its_clean_up_remove_no_open_file(refused, tmp_path):
    compute(tmp_path, systems=["popularity", "ease"])
    compute(tmp_path, systems=["popularity"])
    gc.collect()  # the runs have ended, and with them their mapped files
    for words in (["export", str(tmp_path / "out")], ["gc", "--yes"]):
        done = CliRunner().invoke(command, words, env={"CRAG_HOME": str(tmp_path)})
        assert done.exit_code == 0, done.output
    assert refused == []


def test_a_lock_is_released_before_it_is_removed(refused, tmp_path, monkeypatch):
    with at_work(home := Home(tmp_path), "sample", "1"):
        pass
    assert not [*home.locks.glob("run.*")]

    (tmp_path / "crag-sort-abandoned/spill").mkdir(parents=True)
    (tmp_path / "crag-sort-abandoned/lock").touch()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with scratch_database([]):
        pass
    assert not [*tmp_path.glob("crag-sort-*")]
    assert refused == []


def test_a_file_is_replaced_once_its_reader_has_finished(refused, tmp_path):
    atomic.write_text(path := tmp_path / "notes", "old")
    threading.Timer(0.1, path.open("rb").close).start()
    atomic.write_text(path, "new\n")
    assert path.read_bytes() == b"new\n"


def test_an_open_warehouse_stops_no_run_and_hides_no_result(refused, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(atomic, "_PAUSES", ())
    with warehouse.connect(Home(tmp_path)):
        compute(tmp_path, systems=["popularity"])
        assert "crag.duckdb is out of date: Access is denied. Close any program" in caplog.text
        assert query(tmp_path, "SELECT DISTINCT system FROM metrics") == [("popularity",)]
    assert warehouse.refresh(Home(tmp_path))


def test_no_text_is_read_or_written_in_the_systems_encoding():
    """Ruff's rule for this sees only the paths whose type it can tell."""

    def lacks_encoding(call):
        is_method = isinstance(call.func, ast.Attribute)
        name = call.func.attr if is_method else getattr(call.func, "id", "")
        named = {keyword.arg for keyword in call.keywords}
        modes = [each.value for each in call.args if isinstance(each, ast.Constant)]
        return "encoding" not in named and (
            (is_method and name in ("read_text", "write_text"))
            or name == "TextIOWrapper"
            or (name in ("open", "fdopen") and bool({"r", "w", "a", "x", "rt", "wt"} & {*modes}))
            or (name in ("run", "Popen", "check_output") and "text" in named)
        )

    calls = ((path, node) for path, tree in trees().items() for node in ast.walk(tree))
    assert [f"{path}:{c.lineno}" for path, c in calls if isinstance(c, ast.Call) and lacks_encoding(c)] == []


def test_piped_output_is_utf_8_whatever_the_code_page(tmp_path):
    done = crag(tmp_path, "link", "千と千尋の神隠し", env={"PYTHONIOENCODING": "cp1252"}, encoding="utf-8")
    assert done.stdout.startswith("千と千尋の神隠し\t")


@pytest.mark.parametrize("name", [r"C:\models\x", "C:/models/x", r"models\x", r".\x", r"\\server\share\x"])
def test_a_windows_folder_is_taken_for_neither_a_hosted_model_nor_one_on_the_hub(name):
    config = EmbeddingConfig(name=name)
    assert (config.is_embedded, config.label) == (True, "x")
    with pytest.raises(CragError, match=r"There is no .*model\.onnx"):
        onnx_files(config)


@pytest.mark.parametrize("path", [r"C:\Users\me\films.csv", r"C:\data\films.csv", r"D:\new\films.csv"])
def test_backslashes_in_double_quotes_get_their_cure(path, tmp_path):
    (file := tmp_path / "mine.toml").write_text(
        f'[data]\nkind = "own"\ncatalog = "{path}"\ninteractions = "{path}"\n'
    )
    with pytest.raises(CragError, match="Write a Windows path in single quotes"):
        load_experiment(file, Home(tmp_path))
