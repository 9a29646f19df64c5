import pandas as pd

from crag_assets.crag.outside import import_rankings
from crag_assets.linking.config import LinkerConfig
from crag_assets.linking.linker import fit_linker
from crag_assets.store.output import NOTICE
from crag_assets.store.tables.recommending import CATALOG
from crag_assets.store.tables.sources import ITEMS, TURNS


def test_a_run_counts_the_entries_that_cannot_be_recommended(tmp_path):
    titles = {"1": "Heat", "2": "Fargo", "3": "Alien"}
    items = ITEMS.frame({"item_id": key, "title": title, "popularity": 1} for key, title in titles.items())
    turns, path = TURNS.frame([{"turn_id": "t"}]), tmp_path / "lists.csv"
    pd.DataFrame({"turn_id": "t", "item_id": [*titles]}).to_csv(path, index=False)

    def notice(size):
        catalog = CATALOG.frame(items[["item_id", "title"]].head(size))
        return import_rankings(
            path, items, turns, catalog, fit_linker(items, LinkerConfig()), turns, None
        ).notes[NOTICE]

    assert "2 are not among the items that may be recommended" in notice(1)
    assert notice(3).endswith("kept 1 lists of 3 rows.")
