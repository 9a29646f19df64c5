import shutil
import threading
from contextlib import ExitStack

import pytest

from crag_assets import Recommender
from crag_assets.serving.web.server import Server
from tests.support.scripted import compute

MARKUP = "<img src=x onerror=alert(1)> Tales"


@pytest.fixture(scope="session")
def _shop(tmp_path_factory):
    """The books example with no dialogues, a title that is markup, and a plug-in."""
    from crag_assets.experiment.loading import BUNDLED

    folder = tmp_path_factory.mktemp("shop")
    books = (BUNDLED / "books/books.csv").read_text(encoding="utf-8")
    (folder / "books.csv").write_text(
        f"{books}b99,{MARKUP},1999,Nobody,Western,,1,Riders.\n", encoding="utf-8"
    )
    (folder / "oldest.py").write_text(
        "import numpy as np\n"
        "class Oldest:\n"
        "    def __init__(self, items, catalog, interactions):\n"
        "        self.catalog = list(items.sort_values('year')['item_id'][:3])\n"
        "    def score(self, queries):\n"
        "        return np.tile(np.float32([3, 2, 1]), (len(queries), 1))\n"
    )
    (folder / "shop.toml").write_text(
        'item_kind = "book"\nretrievers.oldest = "oldest.py:Oldest"\ncatalog.source = "items"\n'
        '[data]\ncatalog = "books.csv"\ninteractions = "$BUNDLED/books/ratings.csv"\n'
    )
    compute(folder / "home", source=folder / "shop.toml")
    return folder / "home"


@pytest.fixture
def shop_home(_shop, tmp_path):
    return shutil.copytree(_shop, tmp_path / "shop")


@pytest.fixture
def shop(shop_home):
    with Recommender(home=shop_home) as recommender:
        yield recommender


@pytest.fixture
def serve():
    """Starts a server for a recommender on a free loopback port, and gives its URL."""
    with ExitStack() as stack:

        def start(recommender, token=None):
            server = Server(recommender, "127.0.0.1", 0, token)
            thread = threading.Thread(target=server.run, daemon=True)
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server.uvicorn, "should_exit", True)
            return server.url

        yield start
