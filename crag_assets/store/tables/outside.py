"""Test turns and rankings that others made."""

from crag_assets.store.schema import INT, TEXT, TEXTS, Column, Table
from crag_assets.store.tables.sources import DIALOGUE_ID, TURN_ID

_INDEX = Column("index", INT, "The turn's place in He et al.'s test.jsonl, from 0.")

HE_TURNS = Table(
    "he_turns",
    "One row per test turn of He et al. (2023), with its items named as their scorer names them.",
    ("turn_id",),
    (
        TURN_ID,
        _INDEX,
        DIALOGUE_ID,
        Column("targets", TEXTS, "Names of the items that the reply recommends, in order, repeats included."),
        Column("seen", TEXTS, "Names of the entities, films or not, that the dialogue had named before."),
    ),
)

RELEASE_TURNS = Table(
    "release_turns",
    "One row per reply that the CRAG authors' release evaluates. Its other turns are context only.",
    ("turn_id",),
    (TURN_ID,),
)

OUTSIDE_SAMPLES = Table(
    "outside_samples",
    "One row per evaluated turn of an outside ranking that covers only a sample.",
    ("turn_id",),
    (TURN_ID,),
)

RECORDED_REPLIES = Table(
    "recorded_replies",
    "One row per model reply that was recorded in He et al.'s format.",
    ("index",),
    (
        _INDEX,
        Column("model", TEXT, "The model that the reply names."),
        Column("reply", TEXT, "Its raw text; null when the request failed."),
    ),
)

OUTSIDE_RANKINGS = Table(
    "outside_rankings",
    "One row per turn and entry of a ranking made elsewhere, before linking. An empty list has one row, of rank 0.",
    ("turn_id", "rank"),
    (
        TURN_ID,
        Column("rank", INT, "Place in this turn's list, from 1."),
        Column("item_id", TEXT, "The id that the file gives, if any."),
        Column("title", TEXT, "The title that the file gives, if any."),
    ),
)
