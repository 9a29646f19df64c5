import numpy as np
import pytest

from crag_assets.serving.ranking import best_rows


@pytest.mark.parametrize("seed", range(40))
def test_the_best_rows_are_those_of_a_plain_sort(seed):
    random = np.random.default_rng(seed)
    size, count = random.choice([5, 600, 2000]), random.choice([1, 10, 100])
    scores = (random.integers(20, size=size) * (random.random(size) < random.choice([0, 0.01, 1]))).astype(
        "f"
    )
    allowed, down = random.random((2, size)) < random.choice([0.02, 0.5, 0.99], (2, 1))
    expected = sorted(np.flatnonzero(allowed), key=lambda row: (down[row], -scores[row]))[:count]
    assert best_rows(scores, allowed, down, count).tolist() == expected
