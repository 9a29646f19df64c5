"""Makes a home with trained models and replies that hold odds: `python -m tests.operations.make_format_1_models`."""

import json
import os
import tempfile
from pathlib import Path

from crag_assets.dialogue.query import Query, Utterance
from crag_assets.serving.artefacts import Artefacts
from crag_assets.store.home import Home
from tests.operations.make_format_1 import ARCHIVE, pack
from tests.support.llm_server import LlmServer
from tests.support.scripted import Scripted, run

WITH_MODELS = ARCHIVE.with_name("format_1_models.tar.xz")
ALIEN = "f001"
RETRIEVERS = ("ranker", "redial_autoencoder", "kbrd", "kgsf")
ASKING = {"systems": ["crag"], "turns": 1, "k": 3, "titles": 4, "mode": "odds", "repeats": 2}


def listed(home, name):
    """The stored model's own order, before the server holds it to the request's genre."""
    said = Utterance("0", True, "A thriller like Alien", [ALIEN], [1])
    retriever = Artefacts(Home.resolve(home), "sample").retriever(name)
    (scores,) = retriever.score([Query("0", [said], named=[ALIEN], liked=[ALIEN])])
    ranked = [retriever.catalog[column] for column in (-scores).argsort(kind="stable")]
    return [item_id for item_id in ranked if item_id != ALIEN][:5]


def main():
    os.environ.pop("CRAG_DATA", None)
    with tempfile.TemporaryDirectory() as folder, LlmServer(Scripted()) as server:
        home = Path(folder)
        small = {f"{name}.dimensions": 4 for name in RETRIEVERS} | {"ranker.encoders": 1}
        run(home, server, name="asked", **ASKING)
        run(home, systems=[*RETRIEVERS, "blend_ease"], **small)
        (home / "listed.json").write_text(json.dumps({name: listed(home, name) for name in RETRIEVERS}))
        pack(home, WITH_MODELS)


if __name__ == "__main__":
    main()
