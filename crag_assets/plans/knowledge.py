"""The stages that give retrievers a knowledge graph: the user's, ReDial's, or one made from the catalogue."""

from pathlib import Path
from typing import Any

from crag_assets.pipeline.stage import Plan, Stage
from crag_assets.retrievers.registry import Method
from crag_assets.sources import public
from crag_assets.sources.config import DataConfig
from crag_assets.store.tables.graphs import ENTITIES, TRIPLES, WORD_EDGES


def plan_graphs(plan: Plan, config: DataConfig, items: Stage, method: Method) -> dict[str, Stage]:
    """Return the graph stages that the retriever's `fit` takes, by argument name. No others are downloaded."""
    stages = {"word_edges": _word_edges(plan, config)} if method.takes("word_edges") else {}
    if method.takes("entities") or method.takes("triples"):
        stages |= _graph(plan, config, items, config.redial_graph or method.redial_graph)
    return stages


def _graph(plan: Plan, config: DataConfig, items: Stage, name: str) -> dict[str, Stage]:
    from crag_assets.sources import graphs

    links: dict[str, Any]
    if config.graph:
        args = {
            "path": config.graph,
            "columns": config.graph_columns,
            "has_item_ids": not config.item_entities,
        }
        name, triples = "", plan.add(TRIPLES, "", graphs.read_triples, args)
        links = {
            "links": graphs.read_links,
            "path": config.item_entities,
            "columns": config.item_entity_columns,
            "max_unknown": config.max_unknown_share,
        }
    elif config.kind == "redial" and name != "catalog":
        triples, links = _redial(plan, name)
    else:
        name, triples = "", plan.add(TRIPLES, "", graphs.catalog_triples, {"items": items})
        links = {"links": graphs.catalog_links}
    entities = plan.add(ENTITIES, name, graphs.find_entities, {"items": items, "triples": triples, **links})
    return {"triples": triples, "entities": entities}


def _redial(plan: Plan, name: str) -> tuple[Stage, dict[str, Any]]:
    from crag_assets.sources import redial_graphs as readers

    if (path := _local_parquet(plan, f"{name}_triples")) and (
        films := _local_parquet(plan, "movie_entities")
    ):
        triples = plan.add(TRIPLES, name, readers.read_parquet_triples, {"path": path})
        return triples, {"links": readers.read_parquet_links, "films": films, "graph": name}
    facts, names, films, *more = map(plan.public_file, public.redial_graph(name))
    triples = plan.add(TRIPLES, name, readers.read_published_triples, {"facts": facts, "names": names})
    if name == "kgsf":
        return triples, {"links": readers.read_kgsf_links, "films": films}
    return triples, {"links": readers.read_unicrs_links, "films": films, "names": more[0]}


def _word_edges(plan: Plan, config: DataConfig) -> Stage:
    from crag_assets.sources.graphs import read_word_edges
    from crag_assets.sources.redial_graphs import read_published_word_edges

    path = config.word_graph
    if not path and config.kind != "redial":
        plan.notice("KGSF learns its words from the dialogues alone, since data.word_graph names no file.")
    elif not (path := path or _local_parquet(plan, "conceptnet_edges")):
        edges, words = map(plan.public_file, public.redial_graph("conceptnet"))
        return plan.add(WORD_EDGES, "", read_published_word_edges, {"edges": edges, "words": words})
    return plan.add(WORD_EDGES, "", read_word_edges, {"path": path})


def _local_parquet(plan: Plan, name: str) -> Path | None:
    path = plan.data_dir and plan.data_dir / "redial_kg" / f"{name}.parquet"
    return path if path and path.exists() else None
