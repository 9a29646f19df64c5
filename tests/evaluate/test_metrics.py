import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from crag_assets.errors import CragError
from crag_assets.evaluate.metrics import score_rows, summarise
from crag_assets.evaluate.sampling import sample_ids
from crag_assets.store.tables.results import RESAMPLES, SCORES


def summary(values, dialogues, failed=None):
    subjects = [str(n) for n in range(len(values))]
    failed = failed or [False] * len(values)
    return summarise(score_rows(subjects, dialogues, {("f1", None): values}, failed, [[]] * len(values)))


def test_interval_agrees_with_scipys_bootstrap_of_dialogues():
    random = np.random.default_rng(1)
    sizes = random.integers(1, 9, 300)
    values = np.repeat(random.random(300), sizes)
    (row,) = summary(values, np.repeat([f"d{n}" for n in range(300)], sizes).tolist()).rows.to_pylist()
    sums = np.add.reduceat(values, np.cumsum(sizes) - sizes)
    theirs = stats.bootstrap(
        (sums, sizes),
        lambda a, b, axis: a.sum(axis) / b.sum(axis),
        paired=True,
        method="percentile",
        rng=random,
    ).confidence_interval
    assert row["value"] == pytest.approx(values.mean())
    assert (row["ci_low"], row["ci_high"]) == pytest.approx(theirs, abs=0.005)


def test_with_ten_dialogues_the_interval_is_as_wide_as_students():
    values = np.random.default_rng(2).normal(0.5, 0.05, 10)
    (row,) = summary(values, [f"d{n}" for n in range(10)]).rows.to_pylist()
    low, high = stats.ttest_1samp(values, 0).confidence_interval()
    assert row["ci_high"] - row["ci_low"] == pytest.approx(high - low, rel=0.07)


def test_systems_on_the_same_dialogues_share_resamples_whatever_the_row_order():
    values, dialogues = np.arange(40) / 40, [f"d{n}" for n in range(40)]
    first, second = summary(values, dialogues), summary(values[::-1] + 0.25, dialogues[::-1])
    draws = [np.array(each.side_tables[RESAMPLES]["draws"][0].as_py()) for each in (first, second)]
    np.testing.assert_allclose(draws[1] - draws[0], 0.25, atol=1e-6)


def test_a_failed_unit_scores_zero_and_one_dialogue_has_no_interval():
    (row,) = summary([1.0, 1.0], ["d", "d"], [False, True]).rows.to_pylist()
    assert (row["value"], row["n"], row["failed"], row["ci_low"], row["ci_high"]) == (0.5, 2, 1, None, None)


def test_nothing_to_score_is_an_error():
    with pytest.raises(CragError, match="Nothing is left to score"):
        summarise(SCORES.frame())


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.text(max_size=4), unique=True), st.integers(0, 20), st.integers(0, 20), st.integers(0, 9))
def test_larger_samples_contain_smaller_ones(ids, small, more, seed):
    chosen = sample_ids(ids, small, seed)
    assert len(chosen) == min(small, len(ids))
    assert set(chosen) <= set(sample_ids(ids[::-1], small + more, seed))
