import numpy as np
from scipy.optimize import approx_fprime

from crag_assets.memory.search.learning import CandidateLists, Example, fit_correction, fit_weights


def lists_where(best, questions=400):
    """Lists of unequal length, whose evidence is the candidate that `best` scores highest."""
    random, made = np.random.default_rng(0), []
    for size in random.integers(5, 12, questions):
        values = random.standard_normal((3, size), np.float32)
        credit = np.arange(size) == np.argmax(best(*values, random))
        made.append(Example(np.arange(size), dict(zip("abc", values, strict=True)), credit))
    return CandidateLists.of(made, "abc")


def test_the_gradient_is_the_slope_of_the_loss():
    lists = lists_where(lambda a, b, c, random: a, 3)
    lists.credit[0, :2] = 0.5
    scores = np.random.default_rng(1).standard_normal(lists.credit.shape)
    slopes = approx_fprime(scores.ravel(), lambda flat: lists.loss(flat.reshape(scores.shape))[0])
    np.testing.assert_allclose(lists.loss(scores)[1].ravel(), slopes, atol=1e-5)


def test_weights_of_a_known_choice_model_are_recovered():
    lists = lists_where(lambda a, b, c, random: 2 * a - b + random.gumbel(size=len(a)), 2000)
    np.testing.assert_allclose(fit_weights(lists), [2, -1, 0], atol=0.12)


def test_the_network_learns_what_no_weighted_sum_can():
    lists = lists_where(lambda a, b, c, random: a * b)

    def hits(scores):
        return (np.where(lists.present, scores, -np.inf).argmax(axis=1) == lists.credit.argmax(axis=1)).mean()

    sums = lists.centred() @ fit_weights(lists)
    assert hits(sums) < 0.4
    assert hits(sums + fit_correction(lists, sums, seed=0)(lists.values)) > 0.75
