import os
import time

import pytest

from crag_assets.sources.reddit.arrivals import arriving, fingerprint


@pytest.mark.parametrize("shift", [0, -(10**8), 10**8], ids=["cp", "cp -p", "source clock ahead"])
def test_a_copy_settles_a_while_after_its_last_write_whatever_its_mtime(tmp_path, monkeypatch, shift):
    path, now = tmp_path / "RC.zst", time.time()
    path.write_bytes(b"x")
    os.utime(path, (now + shift, now + shift))
    assert arriving(tmp_path, 60) == path
    monkeypatch.setattr(time, "time", lambda: now + 120)
    assert arriving(tmp_path, 60) is None


@pytest.mark.parametrize(
    "content, beside", [(b"", "notes.txt"), (b"x", "RC.zst.aria2"), (b"x", "RC.zst.part")]
)
def test_an_empty_or_downloading_file_never_settles(tmp_path, content, beside):
    (tmp_path / "RC.zst").write_bytes(content)
    (tmp_path / beside).touch()
    assert arriving(tmp_path, 0) == tmp_path / "RC.zst"


def test_a_removal_unsettles_the_folder_and_changes_its_fingerprint(tmp_path):
    for name in ("RC.zst", "RS.zst"):
        (tmp_path / name).write_bytes(b"x")
    before = fingerprint(tmp_path)
    (tmp_path / "notes.txt").touch()
    assert fingerprint(tmp_path) == before
    time.sleep(1)
    (tmp_path / "RC.zst").unlink()
    assert arriving(tmp_path, 0.9) == tmp_path
    assert fingerprint(tmp_path) != before
