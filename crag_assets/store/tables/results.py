"""Scores, metrics and LLM usage."""

import pyarrow as pa

from crag_assets.store.schema import BOOL, FLOAT, INT, TEXT, TEXTS, Column, Table
from crag_assets.store.tables.sources import DIALOGUE_ID

SET_SLICE = "set:"
"""Starts the name of a slice that is a whole set of questions, which gets a leaderboard of its own."""
_METRIC = Column(
    "metric", TEXT, "`recall`, `ndcg`, `evidence_recall`, `session_recall`, `f1`, or a judge's measure."
)
_CUTOFF = Column("cutoff", INT, "The k of Recall@k or NDCG@k; null for a measure without one.")
_SLICE = Column("slice", TEXT, "`all`, or the part of the turns that the row covers.")

SCORES = Table(
    "scores",
    "One row per scored unit and measure. A metric is the mean of these.",
    ("subject_id", "metric", "cutoff"),
    (
        Column("subject_id", TEXT, "The unit: a turn, one target of a turn, or a question."),
        DIALOGUE_ID,
        Column("slices", TEXTS, "The slices that it belongs to, besides `all`."),
        _METRIC,
        _CUTOFF,
        Column("value", FLOAT, "Its score; 0 when it failed."),
        Column("failed", BOOL, "Whether an LLM step failed or was refused for it."),
    ),
)

METRICS = Table(
    "metrics",
    "One row per variant, slice and measure. Compare only rows with the same `experiment` and `turn_set`.",
    ("slice", "metric", "cutoff"),
    (
        _SLICE,
        _METRIC,
        _CUTOFF,
        Column("value", FLOAT, "The mean score. A failed turn counts as 0."),
        Column("ci_low", FLOAT, "Lower end of the 95% bootstrap interval, resampled by dialogue."),
        Column("ci_high", FLOAT, "Upper end of that interval. Both are null with a single dialogue."),
        Column("n", INT, "How many turns, targets or questions the mean covers."),
        Column("failed", INT, "How many of them failed, in any repeat."),
        Column("repeats", INT, "How many repeats `value` is the mean of; 1 where nothing was random."),
        Column("spread", FLOAT, "The standard deviation of the repeats' values; null for a single one."),
        Column("repeat_values", pa.list_(FLOAT), "Each repeat's value, in order; null for a single one."),
    ),
    labels=("dataset", "split", "protocol", "system", "model", "k", "turn_set", "extractor", "mode"),
)

RESAMPLES = Table(
    "resamples",
    "One row per metric, with its value in each bootstrap resample. Variants on the same turns share their "
    "resamples, so the differences make a paired test.",
    ("slice", "metric", "cutoff"),
    (
        _SLICE,
        _METRIC,
        _CUTOFF,
        Column("dialogues", INT, "Dialogues that were resampled."),
        Column("draws", pa.list_(pa.float32()), "The metric in each resample."),
    ),
)

LLM_CALLS = Table(
    "llm_calls",
    "One row per request behind a stored output, whether it was sent then or answered from the cache.",
    (),
    (
        Column("stage", TEXT, "The table that it helped to make."),
        Column("subject_id", TEXT, "The turn, question or memory that it was about."),
        Column("request_key", TEXT, "Its key in the reply cache. Equal keys were paid for once."),
        Column("model", TEXT, "The model's name."),
        Column(
            "status",
            TEXT,
            "`ok`, `failed` or `refused`. One that failed with no reply is tried on the next run.",
        ),
        Column("reply", TEXT, "The reply, without any reasoning."),
        Column("error", TEXT, "Why it failed or was refused."),
        Column("prompt_tokens", INT, "Tokens read."),
        Column("completion_tokens", INT, "Tokens written, reasoning included."),
        Column("cost_usd", FLOAT, "What it cost when it was sent; null when the price is unknown."),
        Column("latency_ms", FLOAT, "How long it took when it was sent."),
        Column("cached", BOOL, "Whether this stage found it already paid for."),
    ),
)
