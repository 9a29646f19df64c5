import numpy as np
import pytest

from crag_assets.dialogue.query import Query
from crag_assets.errors import CragError
from crag_assets.llm.config import EmbeddingConfig
from crag_assets.llm.session import LlmSession
from crag_assets.retrievers.semantic_ranker import METHOD
from crag_assets.sources.graphs import catalog_links, find_entities
from crag_assets.store.tables.graphs import ENTITIES, TRIPLES
from crag_assets.store.tables.recommending import CATALOG
from crag_assets.store.tables.sources import INTERACTIONS, ITEMS
from tests.retrievers.ranker.test_ranker import SMALL, asking, best, tables
from tests.support.llm_server import LlmServer

PLOTS = [
    "Astronauts travel to a distant planet",
    "A chef opens a restaurant",
    "A puppy finds its way home",
    "Sailors are shipwrecked in a storm",
    "A pianist prepares for a concert",
    "A boxer trains for the title fight",
]
FILMS = ITEMS.frame({"item_id": f"i{n}", "title": f"Film {n}", "description": p} for n, p in enumerate(PLOTS))
CATALOGUE = CATALOG.frame(FILMS[["item_id"]])
FACTS = TRIPLES.frame(
    {"head": f"item:{item_id}", "relation": "director", "tail": name}
    for item_id, name in {"i0": "Ada Quill", "i5": "Ada Quill", "i3": "Boris Vane"}.items()
)


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    with LlmSession(tmp_path_factory.mktemp("home")) as session:
        yield session


def fit(embedder, dialogues=None, facts=FACTS):
    entities = ENTITIES.frame(find_entities(FILMS, facts, catalog_links).rows)
    said = tables(dialogues) if dialogues else ()
    return METHOD.fit(
        FILMS, CATALOGUE, INTERACTIONS.frame(), ["train"], SMALL, embedder, entities, facts, *said
    )


@pytest.fixture(scope="module")
def embedder(session):
    return session.embedder(EmbeddingConfig())


@pytest.fixture(scope="module")
def untaught(embedder):
    return fit(embedder)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        (asking("something about cooking"), "i1"),
        (asking("my son loves dogs"), "i2"),
        (asking("anything by Boris Vane"), "i3"),
        (asking("", liked=["i0"]), "i5"),
    ],
)
def test_meaning_and_the_graph_find_items_that_share_no_word_with_the_request(untaught, query, expected):
    assert best(untaught, query, 1) == [expected]


def test_it_learns_from_dialogues_and_is_stored_whole(embedder, tmp_path):
    replies = {"I am exhausted": "i4", "it is my birthday": "i5"}
    dialogues = [[(text, []), ("Try this", [item_id])] for text, item_id in replies.items()] * 40
    ranker = fit(embedder, dialogues, TRIPLES.frame())
    queries = [asking("so tired today"), asking("we are celebrating"), Query("t", ())]
    follows = ranker.signals.extra_evidence(ranker.read(queries[:2]))["after_meaning"]
    assert follows.argmax(axis=1).tolist() == [4, 5]
    assert "after_meaning" in set(ranker.save(tmp_path).rows["feature"])
    alone = [METHOD.load(tmp_path).score([query])[0] for query in queries[::2]]
    np.testing.assert_allclose(alone, ranker.score(queries)[::2], atol=1e-5)


def test_an_embedder_at_an_endpoint_is_refused_before_it_is_paid(session):
    with LlmServer() as server, pytest.raises(CragError, match="Name an ONNX model"):
        fit(session.embedder(server.embedding()))
    assert not server.embedding_requests
