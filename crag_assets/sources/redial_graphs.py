"""ReDial's two DBpedia graphs and its ConceptNet edges: as published, or as Parquet tables in `redial_kg/`.

Both forms give the same tables. The publishers number their relations and ship no names for them.

The Parquet tables are `kgsf_triples`, `unicrs_triples`, `movie_entities` and `conceptnet_edges`. The
ConceptNet edges are a substitute, with about a tenth of those that KGSF's authors used. The downloads have no
checksum.
"""

from pathlib import Path

import pandas as pd

from crag_assets.errors import CragError
from crag_assets.sources.delimited import Delimited
from crag_assets.sources.files import read_json
from crag_assets.sources.graphs import distinct_triples, distinct_word_edges
from crag_assets.sources.pickles import read_pickle
from crag_assets.sources.sheet import rows_of
from crag_assets.sources.tabular import Layout, read_delimited, read_sheet


def read_published_triples(facts: Path, names: Path) -> pd.DataFrame:
    """`facts` has each head's relations and tails, all as numbers."""
    read = read_pickle if facts.suffix == ".pkl" else read_json
    name_of = _names(names)
    try:
        rows = [
            (name_of[int(head)], str(relation), name_of[tail])
            for head, pairs in read(facts, dict[int, list[tuple[int, int]]]).items()
            for relation, tail in pairs
        ]
    except KeyError as error:
        raise CragError(f"{facts} names the entity {error}, which {names} lacks. Fetch both again.") from None
    return distinct_triples(pd.DataFrame(rows, columns=["head", "relation", "tail"]))


def read_kgsf_links(items: pd.DataFrame, triples: pd.DataFrame, films: Path) -> dict[str, str]:
    entities = read_pickle(films, dict[int, str | None])
    return {str(film): _short(entity) for film, entity in entities.items() if entity}


def read_unicrs_links(items: pd.DataFrame, triples: pd.DataFrame, films: Path, names: Path) -> dict[str, str]:
    """A film without an entity has the number -1."""
    name_of, numbered = _names(names), read_json(films, dict[str, tuple[int, str]])
    return {film: name_of[number] for film, (number, _) in numbered.items() if number in name_of}


def read_published_word_edges(edges: Path, words: Path) -> pd.DataFrame:
    """Those that join two words of KGSF's vocabulary."""
    known = read_json(words, dict[str, int])
    sheet = read_delimited(
        Delimited(edges, "\t", ["relation", "head", "tail"], 0, quoted=False), Layout.of("head", "tail")
    )
    pairs = rows_of(sheet.text("head"), sheet.text("tail"))
    return distinct_word_edges(pair for pair in pairs if all(word in known for word in pair))


def read_parquet_triples(path: Path) -> pd.DataFrame:
    sheet = read_sheet(path, Layout.of("head", "relation_id", "tail"))
    columns = {name.removesuffix("_id"): sheet.text(name, required=True) for name in sheet.columns}
    return distinct_triples(pd.DataFrame({name: text.to_pandas() for name, text in columns.items()}))


def read_parquet_links(items: pd.DataFrame, triples: pd.DataFrame, films: Path, graph: str) -> dict[str, str]:
    sheet = read_sheet(films, Layout.of("movie_id", f"{graph}_entity"))
    return dict(rows_of(sheet.text("movie_id"), sheet.text(f"{graph}_entity")))


def _names(path: Path) -> dict[int, str]:
    """In KGSF's file, a film with no entity stands under its id."""
    numbers = (
        read_pickle(path, dict[str | int, int]) if path.suffix == ".pkl" else read_json(path, dict[str, int])
    )
    return {number: _short(str(name)) for name, number in numbers.items()}


def _short(address: str) -> str:
    return address.removeprefix("<").removesuffix(">").removeprefix("http://dbpedia.org/resource/")
