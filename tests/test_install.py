"""The package works once installed, from an empty folder, with nothing of the checkout in reach."""

import json
import os
import shutil
import signal
import socket
import subprocess
import time
import urllib.request
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
UV = shutil.which("uv")
pytestmark = pytest.mark.skipif(not UV, reason="needs uv on PATH")


def wheel(folder):
    subprocess.run([UV, "build", "-q", "--wheel", "--out-dir", folder, ROOT], check=True)
    return str(next(folder.glob("*.whl")))


def git_url(folder):
    return f"git+{ROOT.as_uri()}"


def assets_served(port):
    body = json.dumps({"query": "{assetNodes{assetKey{path}}}"}).encode()
    request = urllib.request.Request(
        f"http://127.0.0.1:{port}/graphql", body, {"Content-Type": "application/json"}
    )
    for _ in range(240):
        try:
            with urllib.request.urlopen(request, timeout=30) as response:
                if nodes := json.load(response)["data"]["assetNodes"]:
                    return ["/".join(node["assetKey"]["path"]) for node in nodes]
        except OSError:
            pass
        time.sleep(0.5)
    return []


@pytest.mark.parametrize("package", [wheel, pytest.param(git_url, marks=pytest.mark.slow)])
def test_run_sql_report_and_ui_work_from_an_empty_folder(package, tmp_path):
    venv, empty = tmp_path / "venv", tmp_path / "empty"
    empty.mkdir()
    subprocess.run([UV, "venv", "-q", venv], cwd=ROOT, check=True)
    subprocess.run([UV, "pip", "install", "-q", "--python", venv, package(tmp_path)], cwd=empty, check=True)
    bare = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("CRAG_", "PYTHON", "VIRTUAL"))
    }

    def crag(*words):
        done = subprocess.run(
            [venv / "bin/crag", *words], cwd=empty, env=bare, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert "recall@10" in crag("run", "--model", "none")
    assert "ranker" in crag("sql", "leaderboard")
    crag("report", "--output", "report.html")
    assert "synthetic" in (empty / "report.html").read_text(encoding="utf-8")

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([venv / "bin/crag", "ui", "--port", str(port)], cwd=empty, env=bare) as ui:
        try:
            assert "sample/metrics" in assets_served(port)
        finally:
            ui.send_signal(signal.SIGINT)
