import functools
import json
import pickle
import threading
from collections import defaultdict
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pandas as pd
import pytest

from crag_assets.dialogue.query import Utterance
from crag_assets.errors import CragError
from crag_assets.experiment.experiment import Experiment
from crag_assets.pipeline.runner import Runner
from crag_assets.pipeline.stage import Plan
from crag_assets.plans.inputs import gather_inputs
from crag_assets.plans.knowledge import plan_graphs
from crag_assets.retrievers.graph import EntityLinker, numbered_triples
from crag_assets.retrievers.registry import Method
from crag_assets.sources import public
from crag_assets.sources.config import DataConfig
from crag_assets.store.home import Home
from crag_assets.store.tables.sources import ITEMS

FILMS = [
    {"item_id": "1", "title": "Big", "popularity": 3, "people": ["Tom Hanks"], "genres": ["comedy"]},
    {"item_id": "2", "title": "The Horror", "popularity": 2, "people": [], "genres": ["horror", "comedy"]},
    {"item_id": "007", "title": "Unknown", "popularity": 1},
]


def items_of(films):
    return ITEMS.frame(films)


def tables(folder, data=None, films=FILMS, **settings):
    home = Home.resolve(folder / "home")
    plan = Plan("graph", data, home.root)
    items = plan.add(ITEMS, "", items_of, {"films": films})
    stages = plan_graphs(
        plan, DataConfig(**settings), items, Method(lambda entities, triples, word_edges: None)
    )
    gather_inputs(plan)
    with Runner(home, Experiment()) as runner:
        runner.compute([*plan.stages.values()])
        return {name: runner.load(stage) for name, stage in stages.items()}


def facts(graph):
    """By item id where there is one."""
    names = graph["entities"]["item_id"].fillna(graph["entities"]["entity"]).tolist()
    return {
        (names[head], names[tail]) for head, _, tail in numbered_triples(graph["entities"], graph["triples"])
    }


def named(graph, text, *item_ids):
    nodes = EntityLinker.of(graph["entities"]).others(Utterance("t", True, text, item_ids))
    return graph["entities"]["entity"][nodes].tolist()


def test_the_catalogue_makes_a_graph_in_which_every_item_has_a_node(tmp_path):
    graph = tables(tmp_path)
    assert facts(graph) == {("1", "Tom Hanks"), ("1", "comedy"), ("2", "horror"), ("2", "comedy")}
    assert EntityLinker.of(graph["entities"]).node_of_item == {"1": 0, "2": 1, "007": 2}
    assert named(graph, "Comedies with TOM HANKS, or Hanks's horror?")[:2] == ["comedy", "Tom Hanks"]
    assert (named(graph, "I saw The Horror"), named(graph, "I saw The Horror", "2")) == (["horror"], [])


def test_a_catalogue_of_bare_titles_makes_a_graph_without_edges(tmp_path):
    graph = tables(tmp_path, films=FILMS[2:])
    assert (facts(graph), len(graph["entities"])) == (set(), 1)


def test_a_users_graph_may_be_messy_share_entities_and_name_opaque_ids(tmp_path, save):
    triples = (
        "\ufeffMy graph\nSubject;Predicate;Object\nQ1;cast; Q9 \nQ1;cast;Q9\nQ1;cast;\n\nQ1;same;Q1\n"
        "Q9;rdfs:label;Penélope Cruz\nQ1;genre;<http://dbpedia.org/resource/Slasher_film>\n"
    )
    links = "Movie ID,URI\n1,Q1\n2,Q1\n007,\n99,Q9\n"
    graph = tables(tmp_path, graph=save("g.csv", triples), item_entities=save("e.csv", links))
    slasher = "<http://dbpedia.org/resource/Slasher_film>"
    assert facts(graph) == {(item, other) for item in "12" for other in ("Q9", slasher)}
    assert named(graph, "slashers with penelope cruz") == [slasher, "Q9"]


def test_a_record_label_is_a_fact_and_no_name(tmp_path, save):
    graph = tables(tmp_path, graph=save("g.csv", "head,relation,tail\n1,label,Motown\n2,label,Motown\n"))
    assert facts(graph) == {("1", "Motown"), ("2", "Motown")}


def test_triples_may_call_items_by_their_ids(tmp_path, save):
    graph = tables(tmp_path, graph=save("g.tsv", "head\trelation\ttail\n007\tsequel\t1\n"))
    assert facts(graph) == {("007", "1")}


@pytest.mark.parametrize(
    ("triples", "links", "message"),
    [
        ("a,b,c\n1,r,x\n", None, r"g.csv, line 1: no column for head.*data.graph_columns.head"),
        ("1\tcast\tTom Hanks\n", None, "g.csv, line 1: .*no header, add a first line.*head, relation, tail"),
        ("head,relation,tail\n1,r,x\n1,,y\n", None, "g.csv, line 3: relation is empty"),
        ("head,relation,tail\nQ1,r,x\n", None, "No entity of data.graph is an item's id.*data.item_entities"),
        ("head,relation,tail\nQ1,r,x\n", "item_id,entity\n1,q-1\n", "e.csv: no row joins.*'Q1'"),
        (
            "head,relation,tail\nQ1,r,x\n",
            "item_id,entity\n1,Q1\n1,x\n",
            "e.csv, line 3: the item '1' is already",
        ),
    ],
)
def test_a_faulty_graph_is_refused_with_its_place_and_cure(tmp_path, save, triples, links, message):
    with pytest.raises(CragError, match=message):
        tables(tmp_path, graph=save("g.csv", triples), item_entities=links and save("e.csv", links))


@pytest.mark.parametrize("name", ["films.nt", "Films.TTL", "mappings.nt.bz2"])
def test_rdf_is_refused_with_the_table_to_make_of_it(tmp_path, save, name):
    with pytest.raises(CragError, match=f"{name} is an RDF file.*head, relation, tail"):
        tables(tmp_path, graph=save(name, "<http://x/Big> <http://x/cast> <http://x/Tom_Hanks> .\n"))


@pytest.fixture
def publishers(tmp_path, monkeypatch):
    """Gives a function that publishes a graph's files on a loopback server."""
    root = tmp_path / "mirror"

    def publish(graph, *contents):
        for file, content in zip(public.redial_graph(graph), contents, strict=True):
            path = root / file.url.removeprefix("https://")
            path.parent.mkdir(parents=True, exist_ok=True)
            text = content if isinstance(content, str) else json.dumps(content, default=list)
            path.write_bytes(pickle.dumps(content, 3) if path.suffix == ".pkl" else text.encode())

    with HTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=root)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("CRAG_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield publish
        server.shutdown()


@pytest.mark.parametrize("graph", ["kgsf", "unicrs"])
@pytest.mark.parametrize("rows", [2_000, pytest.param(None, marks=pytest.mark.slow)])
def test_the_publishers_files_and_the_parquet_tables_give_one_graph(tmp_path, data, publishers, graph, rows):
    def read(name, count=None):
        frame = pd.read_parquet(data / f"redial_kg/{name}.parquet")[:count]
        (tmp_path / "redial_kg").mkdir(exist_ok=True)
        frame.to_parquet(tmp_path / f"redial_kg/{name}.parquet")
        return frame

    def address(name):
        if name.startswith("redial:"):
            return int(name.removeprefix("redial:"))
        return f"<{name}>" if name.startswith("http") else f"<http://dbpedia.org/resource/{name}>"

    triples, films, edges = (
        read(f"{graph}_triples", rows),
        read("movie_entities", rows),
        read("conceptnet_edges", rows),
    )
    numbers = {address(name): number for number, name in enumerate(read(f"{graph}_entities")["entity"])}
    lists = defaultdict(list, {head: [(999, head)] for head in triples["head_id"].tolist()})
    for head, relation, tail in triples[["head_id", "relation_id", "tail_id"]].to_numpy().tolist():
        lists[head].append((relation, tail))
    entities = dict(zip(films["movie_id"].tolist(), films[f"{graph}_entity"].fillna("redial:0"), strict=True))
    entities = {
        film: None if name.startswith("redial:") else address(name) for film, name in entities.items()
    }
    if graph == "kgsf":
        publishers(graph, lists, numbers, entities)
    else:
        others = {name: number for number, name in enumerate(sorted(numbers))}
        publishers(
            graph,
            lists,
            numbers,
            {film: [others.get(name, -1), ""] for film, name in entities.items()},
            others,
        )
    lines = "".join(f"IsA\t{head}\t{tail}\n" for head, tail in zip(edges["head"], edges["tail"], strict=True))
    publishers("conceptnet", lines + "IsA\tkiss\tzqxv\n", dict.fromkeys(read("conceptnet_words")["word"], 1))

    settings = {"kind": "redial", "redial_graph": graph}
    settings["films"] = [{"item_id": str(film), "title": "A", "popularity": 0} for film in entities]
    fetched, tabled = tables(tmp_path / "a", **settings), tables(tmp_path / "b", tmp_path, **settings)
    assert fetched["entities"].dropna().shape[0] > 10
    for name, table in fetched.items():
        pd.testing.assert_frame_equal(table, tabled[name])


def test_ids_that_do_not_fit_the_catalogue_are_refused(tmp_path):
    graph, links = tmp_path / "graph.csv", tmp_path / "links.csv"
    graph.write_text("head,relation,tail\n2,director,1\n1,director,1\n")
    with pytest.raises(CragError, match="items and other entities seem to share numbers"):
        tables(tmp_path, graph=graph)
    links.write_text("item_id,entity\n1,1\nf2,2\nf7,7\n")
    with pytest.raises(CragError, match="2 of the 3 rows, such as 'f2', are not in the catalogue"):
        tables(tmp_path, graph=graph, item_entities=links)
    assert len(tables(tmp_path, graph=graph, item_entities=links, max_unknown_share=1)["triples"]) == 1
