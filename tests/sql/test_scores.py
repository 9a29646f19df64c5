"""The analyses of metrics, and the paired tests."""

import numpy as np
import pytest
from scipy import stats

from tests.support.toy_warehouse import Toy


@pytest.fixture
def toy():
    """Four turns. The first two name an item."""
    toy = Toy()
    slices = [["with_mentions"]] * 2 + [["no_mentions"]] * 2
    for name, system, k, values in (
        ("e/zero_shot", "zero_shot", 0, [0, 0, 0, 1]),
        ("e/crag_k5", "crag", 5, [1, 0, 0, 1]),
        ("e/crag_k20", "crag", 20, [1, 1, 0, 1]),
    ):
        toy.system(name, system, k, settings={"metrics": {"recency_year": 2000}}, turn_set="sample")
        toy.score(name, values, slices)
    toy.system("e/ease", "ease")
    toy.score("e/ease", [1, 1, 1, 1])
    return toy


def test_the_leaderboard_ranks_within_a_set_of_turns(toy):
    assert toy.run("leaderboard", "variant_id measure place value n") == [
        ("e/ease", "recall@10", 1, 1, 4),
        ("e/crag_k20", "recall@10", 1, 0.75, 4),
        ("e/crag_k5", "recall@10", 2, 0.5, 4),
        ("e/zero_shot", "recall@10", 3, 0.25, 4),
    ]
    rows = toy.run("leaderboard", "variant_id measure value", measure="Recall@5", slice="with_mentions")
    assert rows[0] == ("e/crag_k20", "recall@5", 1)


def test_all_measures_has_a_column_for_each():
    toy = Toy()
    toy.system("e/a", "a")
    toy.score("e/a", {("ndcg", 5): [0.5, 0], ("recall", 5): [1, 0], ("recall", 10): [1, 1]})
    assert toy.run("all_measures", "variant_id n recall@5 recall@10 ndcg@5") == [("e/a", 2, 0.5, 1, 0.25)]


def test_recall_by_k(toy):
    rows = toy.run("recall_by_k", "system k value", cutoff="5")
    assert rows == [("crag", 5, 0.5), ("crag", 20, 0.75), ("zero_shot", 0, 0.25)]


def test_slices(toy):
    rows = [row[1:] for row in toy.run("slices", "variant_id slice value n") if row[0] == "e/crag_k20"]
    assert rows == [("all", 0.75, 4), ("no_mentions", 0.5, 2), ("with_mentions", 1, 2)]


def test_with_mentions_gives_the_gain_over_zero_shot(toy):
    assert toy.run("with_mentions", "variant_id slice value gain")[:2] == [
        ("e/crag_k20", "with_mentions", 1, 1),
        ("e/crag_k20", "no_mentions", 0.5, 0),
    ]


def test_recency_splits_at_any_year_by_the_newest_target(toy):
    years = [("t0", 0, 1990), ("t1", 0, 1990), ("t1", 1, 2010), ("t2", 0, 2005), ("t3", 0, None)]
    toy.add("targets", "e", "turn_id position year", *years)

    def crag(**variables):
        rows = toy.run("recency", "variant_id year slice value n ci_low ci_high", **variables)
        return [row[1:] for row in rows if row[0] == "e/crag_k20"]

    assert crag() == [(2000, "older", 1, 1, None, None), (2000, "recent", 0.5, 2, 0, 1)]
    assert [row[:4] for row in crag(year="2005")] == [(2005, "older", 0.5, 2), (2005, "recent", 1, 1)]


def test_recency_takes_each_of_hes_targets_alone_with_the_usual_interval():
    toy, values = Toy(), [1, 0, 0, 1, 1, 0, 1, 0, 0, 0] * 4
    toy.system("e/he/a", "a", protocol="he")
    subjects = [f"t{number // 2}#{number % 2}" for number in range(80)]
    toy.score("e/he/a", [each for value in values for each in (value, 1)], subjects=subjects)
    for position, year in enumerate((1990, 2022)):
        toy.add("targets", "e", "turn_id", *((f"t{n}",) for n in range(40)), position=position, year=year)
    margin = stats.t.ppf(0.975, 39) * stats.sem(values)
    assert toy.run("recency", "slice value ci_low n") == [
        ("older", 0.4, round(0.4 - margin, 3), 40),
        ("recent", 1, 1, 40),
    ]


def test_paired_tests_compare_with_the_leader_or_a_named_baseline(toy):
    columns = "variant_id baseline difference"
    assert toy.run("paired_tests", columns) == [
        ("e/crag_k5", "e/crag_k20", -0.25),
        ("e/zero_shot", "e/crag_k20", -0.5),
    ]
    assert toy.run("paired_tests", columns, baseline="zero_shot") == [
        ("e/crag_k20", "e/zero_shot", 0.5),
        ("e/crag_k5", "e/zero_shot", 0.25),
    ]


COMPARED = "FROM comparisons WHERE cutoff = 10 AND variant_a = 'e/a'"


def compare(a, b, name="e/b", dialogues=None, **labels):
    toy = Toy()
    toy.system("e/a", "a")
    toy.system(name, "b", **labels)
    toy.score("e/a", a, dialogues=dialogues)
    toy.score(name, b, dialogues=dialogues)
    return toy.run(COMPARED, "difference ci_low ci_high p_value")


def test_the_paired_test_agrees_with_a_paired_t_test_on_dialogues():
    random = np.random.default_rng(1)
    b = random.random(300)
    a = b + random.normal(0.005, 0.05, 300)
    oracle = stats.ttest_rel(a, b)
    # Each dialogue's three turns are alike, so they must count as one.
    dialogues = [f"d{number // 3}" for number in range(900)]
    ((difference, low, high, p),) = compare(a.repeat(3), b.repeat(3), dialogues=dialogues)
    assert difference == round((a - b).mean(), 3)
    assert (low, high) == pytest.approx(oracle.confidence_interval(), abs=0.001)
    assert p == pytest.approx(oracle.pvalue, abs=0.06)


def test_equal_systems_and_tiny_samples_are_never_significant():
    assert compare([1, 0] * 20, [1, 0] * 20) == [(0, 0, 0, 1)]
    assert compare([1, 1, 1], [0, 0, 0]) == [(1, 1, 1, 0.25)]
    assert compare([1], [0]) == [(1, None, None, 1)]


@pytest.mark.parametrize(
    "unlike",
    [{"name": "f/b"}, {"protocol": "crag"}, {"turn_set": "sample"}, {"extractor": "m"}, {"task": "answer"}],
)
def test_unlike_variants_are_never_compared(unlike):
    assert compare([1, 1], [0, 0], **unlike) == []
