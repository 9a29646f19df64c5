import pytest

from crag_assets.experiment.loading import current_experiment, load_experiment
from crag_assets.experiment.saved import save_experiment
from crag_assets.store.home import Home


@pytest.mark.parametrize(
    ("for_ticks", "expected"),
    [
        ({}, (20_000, 700, 0.5)),
        ({"requests": 5000}, (5000, 700, 0.5)),
        ({"usd": 5, "tokens": "none"}, (20_000, None, 5)),
    ],
)
def test_a_tick_inherits_the_limits_that_it_does_not_set(tmp_path, for_ticks, expected):
    home = Home.resolve(tmp_path).create()
    changes = {f"schedule.limits.{name}": cap for name, cap in for_ticks.items()}
    save_experiment(
        home, load_experiment("sample", home, {"limits.usd": 0.5, "limits.tokens": 700, **changes})
    )
    saved = current_experiment(home, "sample", {})
    limits = saved.schedule.tick_limits(saved.limits)
    assert (limits.requests, limits.tokens, limits.usd) == expected
