"""The report of a prompt sweep with repeats and a step of the user's own, set against another experiment."""

import random

import pytest

from crag_assets import CragError, api
from crag_assets.experiment.loading import BUNDLED
from crag_assets.report.compare import compare
from crag_assets.report.page import make_report
from crag_assets.store.home import Home
from tests.support.llm_server import LlmServer
from tests.support.memory_runs import run_memory
from tests.support.scripted import Scripted

OLD = "idea/crag_nr2_k5_rag/reflect_old"
IDEA = """
systems = ["zero_shot", "crag_nr2", "cut"]
k = [0, 5]
repeats = 2
model.temperature = 0.7
steps.first_two = "cut.py:first_two"
system.cut = { retriever = "ease", steps = ["first_two"] }
sweep."prompts.reflect" = { old = "default", strict = "Be strict: 1 if it does, and 0 otherwise." }
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("swept")
    sample = (BUNDLED / "sample.toml").read_text()
    (folder / "idea.toml").write_text(IDEA + sample[sample.index("[data]") :])
    (folder / "cut.py").write_text("def first_two(items):\n    return items[:2]\n")
    home, script, dice = Home.resolve(folder / "home"), Scripted(), random.Random(0)
    with LlmServer(
        lambda messages: "\n".join(sorted(script(messages).splitlines(), key=lambda _: dice.random()))
    ) as server:
        run_memory(folder / "idea.toml", home, server, model__temperature=0.7)
    run_memory("sample", home, systems="popularity")
    return home


@pytest.fixture(scope="module")
def report(home):
    return make_report(home, "idea", against="sample", baseline=OLD)


def test_the_table_gives_each_swept_variant_its_mean_and_spread(home, report):
    board = api.sql("leaderboard", "idea", home=home.root).set_index("swept")
    lines = report.tables["leaderboard.tex"][1].splitlines()
    for swept in ("reflect old", "reflect strict"):
        [line] = [line for line in lines if f"CRAG-nR2, K~=~5, {swept} &" in line]
        assert rf"{board['value'][swept]:.3f}~$\pm$~{board['spread'][swept]:.3f}" in line


def test_each_swept_value_has_its_own_curve_and_its_own_finding(home, report):
    curves = report.figures["recall_by_k"].matrix.rows
    assert {name: [*points] for name, points in curves.items()} == {
        "CRAG-nR2, reflect old": ["0", "5"],
        "CRAG-nR2, reflect strict": ["0", "5"],
    }
    findings = api.sql("findings", "idea", home=home.root)
    tested = findings[findings["finding"].str.contains("finds more")]
    assert tested["evidence"].str.count(" less ").tolist() == [1, 1]


def test_a_step_of_ones_own_is_named_when_it_loses_a_target(home):
    hoped = """
        SELECT rank FROM targets t JOIN retrievals r USING (turn_id, item_id)
        WHERE t.variant_id = 'idea' AND r.variant_id = 'idea/ease'"""
    ranks = api.sql(hoped, home=home.root)["rank"]
    misses = api.sql("misses", home=home.root, variants="idea/cut")
    assert (misses["outcome"] == "found").sum() == (ranks <= 2).sum()
    assert (
        misses["stage"][misses["outcome"] == "dropped by another step"].tolist()
        == ["first_two"] * (ranks > 2).sum()
    )
    assert "after first_two" in set(api.sql("trace", home=home.root, variants="idea/cut")["step"])


def test_the_comparison_is_drawn_and_exported(home, report):
    for row in compare(home, "idea", "sample"):
        assert f">{row['difference']:+.3f}</text>" in report.html
        assert f"{row['difference']:.3f}" in report.tables["comparison.tex"][1].replace("$-$", "-")
    assert "Popularity in sample" in report.tables["comparison.tex"][1] and report.figures["comparison"].chart


def test_outcomes_pool_the_repeats_and_other_tables_say_that_they_do_not(home, report):
    counts = api.sql("miss_counts", "idea", home=home.root).query("outcome == 'found'")
    board = api.sql("leaderboard", "idea", home=home.root).query("value > 0")
    assert (board["spread"] > 0).any()
    assert dict(counts[["variant_id", "share"]].values) == pytest.approx(
        dict(board[["variant_id", "value"]].values)
    )
    for name, label in (("miss_counts", "2 repeats pooled"), ("copying", "first repeat of 2")):
        assert label in report.tables[f"{name}.tex"][1] and label in report.html
    assert not any(r"repeat\_2" in text for name, (_, text) in report.tables.items() if name.endswith(".tex"))


def test_the_marks_follow_the_baseline(home, report):
    tests = api.sql("paired_tests", "idea", home=home.root, baseline=OLD)
    board = api.sql("leaderboard", "idea", home=home.root)
    differs = board["variant_id"].isin(tests["variant_id"][tests["p_value"] < 0.05])
    rows = [line for line in report.tables["leaderboard.tex"][1].splitlines() if " & " in line][1:]
    assert differs.any() and [r"\dagger" in row for row in rows] == differs.tolist()
    assert "The baseline is CRAG-nR2, K = 5, reflect old." in report.html
    assert "Baseline: CRAG-nR2, K = 5, reflect old" in report.tables["paired_tests.tex"][1]
    assert report.tables["all_measures.tex"][1].count(r"\begin{tabular}") == 1


@pytest.mark.parametrize(
    ("baseline", "cause"), [("crag_nr2", f"Name one .*{OLD}"), ("typo", "matches nothing")]
)
def test_a_baseline_must_be_one_variant(home, baseline, cause):
    with pytest.raises(CragError, match=cause):
        make_report(home, "idea", baseline=baseline)


def test_the_start_of_an_id_names_a_side(home):
    rows = compare(home, "idea/crag_nr2_k5_rag", "sample")
    assert {row["variant_a"] for row in rows} == {OLD, OLD.replace("_old", "_strict")}
