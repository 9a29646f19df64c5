"""An experiment inside someone else's Dagster project, as the manual shows it."""

import re

import pandas as pd

import crag_assets
from tests.support.commands import CHECKOUT, crag

PYPROJECT = """
[project]
name = "films"
version = "1"

[tool.dg]
directory_type = "project"

[tool.dg.project]
root_module = "films"
"""
DEFINITIONS = """
from pathlib import Path
import dagster as dg

@dg.definitions
def defs():
    return dg.load_from_defs_folder(path_within_project=Path(__file__).parent)
"""


def from_manual(name):
    manual = (CHECKOUT / "docs/dagster.md").read_text(encoding="utf-8")
    return re.search(rf"```\w+\n(# [\w/]*{re.escape(name)}\n.*?)```", manual, re.DOTALL)[1]


def test_their_assets_get_this_runs_tables_as_dataframes_and_through_sql(tmp_path):
    files = {
        "pyproject.toml": PYPROJECT,
        "films/__init__.py": "",
        "films/definitions.py": DEFINITIONS,
        "films/defs/__init__.py": "",
        "films/defs/books/defs.yaml": from_manual("defs.yaml"),
        "films/defs/books_report.py": from_manual("books_report.py"),
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "instance").mkdir()
    (tmp_path / "instance/dagster.yaml").write_text("telemetry:\n  enabled: false\n")
    home, yaml = tmp_path / "crag_home", tmp_path / "films/defs/books/defs.yaml"
    env = {"DAGSTER_HOME": str(tmp_path / "instance"), "PYTHONPATH": str(tmp_path)}

    def launch(*words):
        crag(home, "launch", *words, program="dg", cwd=tmp_path, env=env)
        return crag_assets.sql("leaderboard", "books", home=home)

    first = launch("--job", "run_books")
    yaml.write_text(yaml.read_text().replace("[popularity, ease]", "[ease]"))
    second = launch(
        "--assets", "*recall,*leaderboard", "--config-json", '{"execution": {"config": {"in_process": {}}}}'
    )
    assert not first.equals(second)
    assert (tmp_path / "leaderboard.csv").read_text() == second.to_csv(index=False)
    expected = crag_assets.table("metrics", "books", home=home).query(
        "metric == 'recall' and cutoff == 10 and slice == 'all'"
    )
    found = pd.read_csv(tmp_path / "recall.csv")
    assert list(found.columns) == list(expected.columns)
    assert (
        found["value"].tolist() == expected["value"].tolist()
        and found["system"].tolist() == expected["system"].tolist()
    )
