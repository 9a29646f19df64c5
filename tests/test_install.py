"""The package installs on each system, and works from an empty folder, with nothing of the checkout in reach.

CRAG_INSTALL_PYTHON names the Python to install it for; CI gives the newest that is allowed.
"""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import tomllib
import urllib.request
from importlib.metadata import distributions
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet

ROOT = Path(__file__).parents[1]
UV = shutil.which("uv")
pytestmark = pytest.mark.skipif(not UV, reason="needs uv on PATH")


def allowed_pythons():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    return [*SpecifierSet(project["requires-python"]).filter(f"3.{minor}" for minor in range(30))]


def test_every_python_that_we_allow_is_allowed_by_the_dependencies():
    pythons = allowed_pythons()
    for package in distributions():
        allowed = SpecifierSet(package.metadata.get("Requires-Python", ""))
        assert f"{pythons[-1]}.9" in allowed, package.name
    assert f"CRAG_INSTALL_PYTHON={pythons[-1]}\n" in (ROOT / ".ci/run").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("system", "macos", "python"),
    [
        ("x86_64-pc-windows-msvc", "", "3.11"),
        ("x86_64-pc-windows-msvc", "", "3.14"),
        ("aarch64-manylinux_2_28", "", "3.14"),
        ("x86_64-apple-darwin", "13.0", "3.13"),
        ("aarch64-apple-darwin", "13.0", "3.11"),
        ("aarch64-apple-darwin", "14.0", "3.14"),
    ],
)
def test_every_dependency_has_a_wheel_for(system, macos, python):
    words = ["--python-platform", system, "--python-version", python, "--only-binary", ":all:"]
    if macos and python == "3.14":
        words += ["--no-binary", "watchdog"]  # Dagster's, which has no wheel there and is compiled
    done = subprocess.run(
        [UV, "pip", "compile", "-q", "pyproject.toml", *words],
        cwd=ROOT,
        env={**os.environ, "MACOSX_DEPLOYMENT_TARGET": macos},
        capture_output=True,
        text=True,
    )
    assert "dagster==" in done.stdout, done.stderr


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
    python = os.environ.get("CRAG_INSTALL_PYTHON", sys.executable)
    subprocess.run([UV, "venv", "-q", "--python", python, venv], cwd=ROOT, check=True)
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
