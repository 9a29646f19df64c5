"""A home that can be read and not written, such as an archive or a colleague's."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.scripted import query


@pytest.mark.parametrize("is_current", [True, False])
def test_sql_and_the_report_work(finished, tmp_path, is_current):
    # Root writes anywhere, unless it gives up that power.
    humbly = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if humbly and not shutil.which("setpriv"):
        pytest.skip("as root, needs setpriv")
    home, count = finished.home, "SELECT count(*) AS n FROM metrics"
    [(metrics,)] = query(home, count)
    if not is_current:
        home = home.rename(tmp_path / "moved")
    paths = [home, *home.rglob("*")]
    for path in paths:
        path.chmod(0o555 if path.is_dir() else 0o444)

    def crag(*words):
        command = [*humbly, Path(sys.executable).with_name("crag"), *words, "--home", home]
        env = {**os.environ, "TMPDIR": str(tmp_path)}
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, env=env).stdout

    assert crag("sql", count, "--format", "csv").split() == ["n", str(metrics)]
    assert "Zero-shot" in Path(crag("report").strip()).read_text(encoding="utf-8")
    assert sorted(paths) == sorted([home, *home.rglob("*")])
