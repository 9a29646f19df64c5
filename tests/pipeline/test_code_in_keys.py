"""An edit to code, ours or the user's, recomputes the stages that run it and no others."""

import json
import shutil

import numpy as np
import pytest

from crag_assets import Recommender
from tests.support.commands import CHECKOUT, crag, run_words
from tests.support.scripted import compute, query

RECALL = (
    "SELECT value FROM metrics WHERE system = '{}' AND metric = 'recall' AND cutoff = 10 AND slice = 'all'"
)


@pytest.fixture
def edited(finished, tmp_path):
    """Runs the sample from a copy of the package. Give it a file, and the text to replace there or to append."""
    for folder in ("crag_assets", "sql", "dagster_home"):
        shutil.copytree(CHECKOUT / folder, tmp_path / "code" / folder)

    def edit(name, old, new):
        path = tmp_path / "code/crag_assets" / name
        text = path.read_text(encoding="utf-8") if path.exists() else ""
        assert old in text
        path.write_text(text.replace(old, new) if old else text + new, encoding="utf-8")

    def computed(command="run", **settings):
        words = [command, *run_words(finished.server, **settings)[1:]]
        return json.loads(crag(finished.home, *words, env={"PYTHONPATH": str(tmp_path / "code")}).stdout)[
            "computed"
        ]

    return edit, computed


def tables(stages):
    return {name.partition("/")[0] for name in stages}


def test_an_edit_to_the_measures_recomputes_metrics_and_one_to_the_report_nothing(edited, finished):
    edit, computed = edited
    for name in (
        "report/figures.py",
        "cli/main.py",
        "serving/recommender.py",
        "defs/assets.py",
        "plans/systems.py",
    ):
        edit(name, "", "# edited\n")
    assert computed("plan") == []
    edit("evaluate/metrics.py", "", "_usual = rank_measures\n")
    edit(
        "evaluate/metrics.py",
        "",
        "def rank_measures(units, ranks, **more): return _usual(units, 0 * ranks, **more)\n",
    )
    assert tables(computed()) == {"metrics"}
    assert query(finished.home, "SELECT max(value) FROM metrics") == [(0,)]


def test_an_edit_to_a_prompts_fixed_text_asks_again_for_every_k(edited, finished):
    edit, computed = edited
    edit("crag/judging.py", "in the order given", "in this order")
    assert {"reflections/sample/k5", "reflections/sample/k20"} <= set(stages := computed(k="5,20"))
    assert not tables(stages) & {"mentions", "ease_weights", "interactions"}
    assert not any("in the order given" in json.dumps(body) for body in finished.server.requests)


NEW_STEP = '''
from crag_assets.config import Config
from crag_assets.crag.judging import Candidate, judge_lists
from crag_assets.crag.step import SystemStep
from crag_assets.store.schema import BOOL, Column
from crag_assets.store.tables.recommending import list_table

SCREENINGS = list_table("screenings", "One row per turn and retrieved item.", Column("keep", BOOL, "The verdict."))

class ScreenPrompts(Config):
    screen: str = "Say of each {item} whether a child may see it: 1 if it does suit one, else 0."
    """Screens each retrieved item."""

def screen(queries, lists, titles, ask, prompt):
    marked = lambda entry, score: entry._replace(keep=bool(score))
    return judge_lists(queries, lists, lambda entry: Candidate(titles[entry.item_id]), marked, ask, prompt, range(2))

STEP = SystemStep("screen", ScreenPrompts, SCREENINGS, screen)
'''
NEW_RETRIEVER = """
import numpy as np
from crag_assets.retrievers.registry import Method

class Newest:
    def __init__(self, items, catalog):
        self.catalog = list(catalog["item_id"])
        self.years = items.set_index("item_id")["year"][self.catalog].to_numpy(np.float32)

    def score(self, queries):
        return np.tile(self.years, (len(queries), 1))

METHOD = Method(Newest)
"""


def test_a_new_step_or_retriever_is_one_file_and_one_line(edited, finished, tmp_path):
    edit, computed = edited
    edit("crag/screen.py", "", NEW_STEP)
    edit(
        "crag/systems.toml",
        "[crag]",
        '[screened]\nretriever = "ease"\nsteps = ["screen", "recommend"]\n[crag]',
    )
    edit("retrievers/newest.py", "", NEW_RETRIEVER)
    edit("retrievers/registry.py", '"popularity",', '"popularity", "newest",')
    stages = computed(systems="crag_nr12,screened,newest,crag_newest")
    assert {
        "screenings/sample/k20/screen",
        "metrics/sample/screened_k20_rag",
        "metrics/sample/newest",
    } <= set(stages)

    def ask(*words):
        return crag(finished.home, *words, env={"PYTHONPATH": str(tmp_path / "code")}).stdout

    assert ask("sql", "SELECT count(DISTINCT keep) FROM screenings", "--format", "csv").split()[-1] == "2"
    finished.server.requests.clear()
    assert (
        json.loads(ask("recommend", "I loved Alien", "--json", "--set", "systems=screened"))["system"]
        == "screened"
    )
    assert any("whether a child may see it" in json.dumps(body) for body in finished.server.requests)


PLUGIN = """
from pathlib import Path
import numpy as np
from direction import SIGN

class Mine:
    def __init__(self, items, catalog, interactions):
        with Path(__file__).with_suffix(".log").open("a") as log:
            log.write("fitted ")
        self.catalog = list(catalog["item_id"])
        weight = np.load(Path(__file__).parent / "model" / "weight.npy")
        self.scores = 1000 + SIGN * weight * catalog["likes"].to_numpy(float)

    def score(self, queries):
        return np.tile(self.scores, (len(queries), 1))
"""


@pytest.mark.parametrize("declared", [False, True])
def test_a_plugins_imports_and_weights_count_and_its_model_is_stored(finished, tmp_path, declared):
    (tmp_path / "model").mkdir()
    (tmp_path / "mine.py").write_text(PLUGIN)
    weights, log = tmp_path / "model/weight.npy", tmp_path / "mine.log"
    settings = {"retrievers__mine": f"{tmp_path}/mine.py:Mine", "systems": "popularity,mine"}
    settings |= {"plugin_files__mine": str(weights)} if declared else {}

    def is_popularity(sign, weight):
        (tmp_path / "direction.py").write_text(f"SIGN = {sign:+}")
        np.save(weights, weight)
        compute(finished.home, **settings)
        return query(finished.home, RECALL.format("mine")) == query(
            finished.home, RECALL.format("popularity")
        )

    assert [is_popularity(1, 1), is_popularity(-1, 1), is_popularity(-1, -1)] == [True, False, True]
    assert (compute(finished.home, **settings).computed == []) == declared
    fits = log.read_text()
    assert len(fits.split()) == (3 if declared else 4)
    assert Recommender(home=finished.home, retriever="mine").recommend("Anything").items
    assert log.read_text() == fits


def test_a_plugin_that_cannot_be_stored_is_fitted_when_used(finished, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import sqlite3, numpy\n"
        "class Mine:\n"
        "    def __init__(self, items, catalog, interactions):\n"
        "        self.catalog, self.held = list(catalog['item_id']), sqlite3.connect(':memory:')\n"
        "    def score(self, queries):\n"
        "        return numpy.ones((len(queries), len(self.catalog)))\n"
    )
    compute(finished.home, retrievers__mine=f"{tmp_path}/mine.py:Mine", systems="popularity,mine")
    assert query(finished.home, RECALL.format("mine")) == query(finished.home, RECALL.format("popularity"))
    assert Recommender(home=finished.home, retriever="mine").recommend("Anything").items
