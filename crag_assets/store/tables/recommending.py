"""From evaluated turns to final rankings.

The lists here hold one row per turn and rank. A turn with nothing to list keeps one row of rank 0, so that an
empty or failed turn is still seen, and counted.
"""

import pyarrow as pa

from crag_assets.store.schema import BOOL, FLOAT, INT, TEXT, TEXTS, TIME, Column, Table
from crag_assets.store.tables.sources import DIALOGUE_ID, ITEM_ID, SPLIT, TURN_ID

STATUS = Column("status", TEXT, "`ok`, or `failed` or `refused` when this or an earlier LLM step was.")
UTTERANCE = pa.struct(
    [
        ("turn_id", TEXT),
        ("is_seeker", BOOL),
        ("text", TEXT),
        ("item_ids", TEXTS),
        ("attitudes", pa.list_(INT)),
    ]
)

CATALOG = Table(
    "catalog",
    "One row per item that may be recommended, most popular first.",
    ("item_id",),
    (
        ITEM_ID,
        Column("title", TEXT, "As prompts show it: with the year where remakes share the title."),
        Column("likes", INT, "How often it is liked in the training data."),
    ),
)

TARGETS = Table(
    "targets",
    "One row per item that an evaluated reply really recommends.",
    ("turn_id", "position"),
    (
        TURN_ID,
        Column("position", INT, "Order within the reply, from 0."),
        DIALOGUE_ID,
        SPLIT,
        Column("item_id", TEXT, "The item; null where the protocol gives only a name that matches none."),
        Column("title", TEXT, "Its name, for the protocols that match by name."),
        Column("year", INT, "Its year, for the recency slices."),
        Column("in_catalog", BOOL, "False if no system may recommend it, so that it is always missed."),
    ),
)

QUERIES = Table(
    "queries",
    "One row per evaluated reply, holding all that a system may see: the dialogue before it.",
    ("turn_id",),
    (
        TURN_ID,
        DIALOGUE_ID,
        SPLIT,
        Column("user_id", TEXT, "The seeker, where known."),
        Column("created_at", TIME, "When the last turn of the context was said, where known."),
        Column("context", pa.list_(UTTERANCE), "The earlier turns, oldest first, with their mentions."),
        Column("named", TEXTS, "Items that must not be recommended: all that the context names."),
        Column("liked", TEXTS, "The retrieval query: items mentioned positively, guessed or remembered."),
        Column("seeds", TEXTS, "Those of `liked` that the context does not name."),
        Column("notes", TEXT, "What is remembered of this user, for prompts."),
        STATUS,
    ),
)


def list_table(name: str, description: str, *more: Column) -> Table:
    return Table(
        name,
        f"{description} A turn with an empty list has one row, of rank 0.",
        ("turn_id", "rank"),
        (
            TURN_ID,
            Column("rank", INT, "Place in this turn's list, from 1."),
            Column("item_id", TEXT, "The item; null for a title that matches none."),
            *more,
            STATUS,
        ),
    )


WRITTEN_TITLE = Column("title", TEXT, "The title as the model wrote it.")
IN_CATALOG = Column("in_catalog", BOOL, "Whether it may be recommended.")

RETRIEVALS = list_table(
    "retrievals",
    "One row per turn and retrieved item, best first.",
    Column("score", FLOAT, "The retriever's score."),
)
RANKINGS = list_table(
    "rankings",
    "One row per turn and place in a system's final list, as scored.",
    Column("title", TEXT, "The name that was matched, under the protocols that match by name."),
    Column("is_hit", BOOL, "Whether it is one of the turn's targets, met here for the first time."),
)
