import base64
import re
from xml.etree import ElementTree

from crag_assets import api
from crag_assets.defs.instance import open_instance
from crag_assets.report import markdown_figures
from crag_assets.store.home import Home
from tests.support.assets import key
from tests.support.scripted import run


def metadata(home):
    with open_instance(home) as instance:
        return instance.get_latest_materialization_event(key("warehouse")).asset_materialization.metadata


def test_a_run_leaves_its_plots_in_dagsters_metadata(studied):
    plots = metadata(studied)
    assert {*plots} == {"stages", "notices", "leaderboard", "rank_maps", "recall_by_k"}
    svg = ElementTree.fromstring(
        base64.b64decode(re.search(r"base64,(.*?)\)", plots["leaderboard"].value)[1])
    )
    words = " ".join(svg.itertext())
    assert f"{api.sql('leaderboard', 'sample', home=studied.root)['value'][0]:.3f}" in words
    assert "model scripted" in plots["leaderboard"].value


def test_a_plot_that_cannot_be_drawn_fails_no_run(finished, monkeypatch):
    monkeypatch.setattr(markdown_figures, "main_figures", lambda *_: 1 / 0)
    assert run(finished.home, finished.server, recency_year=1999).computed
    assert metadata(Home.resolve(finished.home))["not_drawn"].value == "division by zero"
