import os
import subprocess
import sys
import tempfile
import time

from crag_assets.store.scratch import scratch_database

SPILLING = """
import time
from crag_assets.store.scratch import scratch_database
with scratch_database([]) as database:
    database.execute("SET memory_limit = '20MB'; SET threads = 1")
    database.execute("CREATE TABLE said AS SELECT md5(n::TEXT) FROM range(1000000) t(n)")
    print("spilt", flush=True)
    time.sleep(60)
"""


def test_a_live_sort_keeps_its_spill_and_a_killed_one_leaves_none(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    env = {**os.environ, "TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", SPILLING], env=env, stdout=subprocess.PIPE) as sort:
        try:
            assert sort.stdout.readline() == b"spilt\n"
            with scratch_database([]):
                assert list(tmp_path.glob("*/spill/*"))
        finally:
            sort.kill()
    deadline = time.monotonic() + 30
    while list(tmp_path.iterdir()) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not list(tmp_path.iterdir())


def test_the_next_sort_removes_what_a_power_cut_left(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    for folder in ("crag-sort-dead", "other"):
        (tmp_path / folder / "spill").mkdir(parents=True)
        (tmp_path / folder / "spill" / "block").write_text("what a user said")
    with scratch_database([]):
        pass
    assert [path.name for path in tmp_path.iterdir()] == ["other"]
