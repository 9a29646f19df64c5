"""`crag gc` and the steps that were materialised without being published."""

import dagster as dg

from crag_assets.defs.io_manager import TableIOManager
from crag_assets.store.home import Home
from tests.operations.test_gc import gc
from tests.support.assets import key
from tests.support.scripted import run


def test_a_step_launched_with_other_settings_stays_until_the_next_results(site):
    def loaded():
        return TableIOManager(Home.resolve()).load_input(dg.build_input_context(asset_key=key("retrievals")))

    published = loaded()
    assert site.launch("retrievals", config={"k": [3]}).success
    launched = loaded()
    gc(site.home, "--yes")
    assert loaded().equals(launched) and not launched.equals(published)

    run(site.home, site.server)
    assert "unused retrievals" in gc(site.home, "--yes").output
    assert loaded().equals(published)
