from crag_assets.crag.grounding import Grounding


def test_a_running_time_is_no_title():
    said = Grounding("88 Minutes (2007), 108 min, PG", {})
    assert (said.grounded("88 Minutes"), said.grounded("108 min")) == ("88 Minutes (2007)", None)
