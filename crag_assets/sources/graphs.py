"""Knowledge graphs from a user's files or from the catalogue, and the nodes of any graph."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crag_assets.errors import CragError
from crag_assets.sources.catalog import ITEM_ID_NAMES
from crag_assets.sources.config import MAX_UNKNOWN_SHARE, EntityColumns, TripleColumns
from crag_assets.sources.entity_names import entity_phrases, is_naming
from crag_assets.sources.sheet import Sheet, rows_of
from crag_assets.sources.spelling import key_of, words_of
from crag_assets.sources.tabular import Layout, read_sheet
from crag_assets.store.columns import among
from crag_assets.store.output import NOTICE, Output
from crag_assets.store.tables.graphs import ENTITIES, TRIPLES, WORD_EDGES

_ENDS = {
    "head": "head_id head_entity subject source from src h s",
    "tail": "tail_id tail_entity object target to dst t o",
}
_RELATION = "relation_id predicate property rel edge_type type label r p"
_RDF = re.compile(r"\.(nt|nq|n3|ttl|trig|rdf|owl|jsonld)(\.gz|\.bz2)?$", re.IGNORECASE)
_LINKS = {"item_id": f"item {ITEM_ID_NAMES}", "entity": "entity_id uri node node_id dbpedia wikidata qid"}


def _read_table(path: Path, layout: Layout) -> Sheet:
    if _RDF.search(path.name):
        raise CragError(
            f"{path} is an RDF file, and a graph is read from a table. Convert it to CSV or TSV whose first line "
            f"names the columns: {', '.join(layout.required)}."
        )
    return read_sheet(path, layout)


def read_triples(path: Path, columns: TripleColumns, has_item_ids: bool = False) -> pd.DataFrame:
    """With `has_item_ids`, an entity that is spelt like an item's id is that item."""
    usual = {"head": _ENDS["head"], "relation": _RELATION, "tail": _ENDS["tail"]}
    sheet = _read_table(path, Layout(usual, [*usual], "data.graph_columns", dict(columns)))
    # A list of facts often leaves a cell empty where nothing is known.
    facts = {"head": sheet.ids("head"), "relation": sheet.text("relation"), "tail": sheet.ids("tail")}
    stated = pc.and_(facts["head"].is_valid(), facts["tail"].is_valid())
    sheet.refuse("relation", pc.and_(stated, facts["relation"].is_null()), "is empty. Fill it in.")
    if has_item_ids:
        is_loop = pc.and_(pc.equal(facts["head"], facts["tail"]), pc.utf8_is_decimal(facts["tail"]))
        cure = "Give the others a prefix, as in director_1, or give each item's entity in data.item_entities."
        sheet.refuse(
            "tail", is_loop, f"is also its head, so items and other entities seem to share numbers. {cure}"
        )
    return distinct_triples(pa.table(facts).filter(stated))


def catalog_triples(items: pd.DataFrame) -> pd.DataFrame:
    heads = items.assign(head=_own_entities(items))
    facts = (
        heads[["head", name]].explode(name).dropna().rename(columns={name: "tail"}).assign(relation=name)
        for name in ("people", "genres")
    )
    return distinct_triples(pd.concat(facts))


def distinct_triples(rows: pd.DataFrame | pa.Table) -> pd.DataFrame:
    """Sorted, so that one graph is one table whatever file it came in."""
    triples = TRIPLES.frame(rows).drop_duplicates()
    return triples[triples["head"] != triples["tail"]].sort_values([*TRIPLES.key], ignore_index=True)


def catalog_links(items: pd.DataFrame, triples: pd.DataFrame) -> dict[str, str]:
    return dict(zip(items["item_id"], _own_entities(items), strict=True))


def _own_entities(items: pd.DataFrame) -> pd.Series:
    return "item:" + items["item_id"]


def read_links(
    items: pd.DataFrame,
    triples: pd.DataFrame,
    path: Path | None,
    columns: EntityColumns,
    max_unknown: float | None = None,
) -> dict[str, str]:
    """Each item's entity. Without a file, the triples call items by their ids."""
    ids, names = set(items["item_id"]), {*triples["head"], *triples["tail"]}
    examples = (
        f"The catalogue's ids look like {items['item_id'].iloc[0]!r}, and the graph's entities like "
        f"{min(triples['head'], default='')!r}."
    )
    if path is None:
        if not ids & names:
            raise CragError(
                f"No entity of data.graph is an item's id. {examples} Give each item's entity in "
                "data.item_entities."
            )
        return {item_id: item_id for item_id in ids}
    sheet = _read_table(path, Layout(_LINKS, [*_LINKS], "data.item_entity_columns", dict(columns)))
    links: dict[str, str] = {}
    for row, (item_id, entity) in enumerate(rows_of(sheet.ids("item_id"), sheet.ids("entity"))):
        if item_id in ids and entity in names and links.setdefault(item_id, entity) != entity:
            raise sheet.error(
                row, f"the item {item_id!r} is already the entity {links[item_id]!r}. Keep one."
            )
    if not links:
        raise CragError(f"{path}: no row joins an item to an entity of data.graph. {examples}")
    # A file may be for a larger catalogue, so unknown items are a fault only where ours go without.
    unknown = [item_id for item_id in sheet.ids("item_id").to_pylist() if item_id and item_id not in ids]
    allowed = MAX_UNKNOWN_SHARE if max_unknown is None else max_unknown
    if len(unknown) > allowed * len(sheet) and 2 * len(links) < len(ids):
        raise CragError(
            f"{path}: the items of {len(unknown):,} of the {len(sheet):,} rows, such as {unknown[0]!r}, are not in "
            f"the catalogue, and most of its items get no entity. {examples} Correct the ids, or raise "
            "data.max_unknown_share."
        )
    return links


def find_entities(
    items: pd.DataFrame, triples: pd.DataFrame, links: Callable[..., dict[str, str]], **files: object
) -> Output:
    """`links` reads each item's entity from the `files`. Items come first, the most popular at the top."""
    edges = triples[~is_naming(triples)]
    degrees = pd.concat([edges["head"], edges["tail"]]).value_counts().sort_index()
    items = items.sort_values(["popularity", "item_id"], ascending=[False, True])
    entities = items["item_id"].map(links(items, triples, **files))
    entities = entities.where(among(entities, degrees.index))
    titles = [[" ".join(words_of(title or ""))] for title in items["title"].tolist()]
    others = degrees[~among(degrees.index, entities)]
    phrases = entity_phrases(others.to_dict(), triples.drop(edges.index))
    rows = (
        pd.DataFrame({"entity": entities, "item_id": items["item_id"], "phrases": titles}),
        pd.DataFrame({"entity": others.index, "phrases": [phrases.get(name, []) for name in others.index]}),
    )
    said = (
        f"A knowledge graph of {len(edges):,} triples has {entities.count():,} of the {len(items):,} items. "
        "Entities are found in text by their names, not by a trained linker."
    )
    return Output(pa.concat_tables(map(ENTITIES.conform, rows)), {NOTICE: said})


def read_word_edges(path: Path | None) -> pd.DataFrame:
    if path is None:
        return WORD_EDGES.frame()
    sheet = _read_table(path, Layout(_ENDS, [*_ENDS]))
    return distinct_word_edges(rows_of(sheet.text("head", required=True), sheet.text("tail", required=True)))


def distinct_word_edges(pairs: Iterable[tuple[str, str]]) -> pd.DataFrame:
    edges = sorted({(*sorted(map(key_of, pair)),) for pair in pairs})
    return WORD_EDGES.frame({"head": head, "tail": tail} for head, tail in edges if head and head != tail)
