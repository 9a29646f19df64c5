"""The knowledge graph, and the graph of words."""

from crag_assets.store.schema import TEXT, TEXTS, Column, Table

TRIPLES = Table(
    "triples",
    "One row per fact of the knowledge graph.",
    ("head", "relation", "tail"),
    (
        Column("head", TEXT, "The entity that the fact is about."),
        Column("relation", TEXT, "The kind of fact. ReDial's graphs have numbers for these."),
        Column("tail", TEXT, "The other entity."),
    ),
)

ENTITIES = Table(
    "entities",
    "One row per node of the knowledge graph: every item, and every other entity of `triples`.",
    (),
    (
        Column("entity", TEXT, "Its name in `triples`; null for an item that the graph lacks."),
        Column("item_id", TEXT, "The item that it is, if any."),
        Column("phrases", TEXTS, "The plain words by which a text names it. For an item, its title."),
    ),
)

WORD_EDGES = Table(
    "word_edges",
    "One row per pair of related words, for KGSF.",
    ("head", "tail"),
    (Column("head", TEXT, "The word that sorts first."), Column("tail", TEXT, "The other word.")),
)
