"""Fitting the ranker.

The second pass must learn from signals that have not seen the turns that it learns from, and that are older than
those turns, as they will be in use. So the signals are fitted on the oldest dialogues, give features for the
next ones, take those in as well, and so on to the newest.
"""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crag_assets.cores import matrix_threads
from crag_assets.dialogue.contexts import build_queries, find_targets
from crag_assets.dialogue.query import Query
from crag_assets.errors import CragError
from crag_assets.retrievers.config import RankerConfig
from crag_assets.retrievers.matrix import Floats, indicator, like_matrix, positions, unit_rows
from crag_assets.retrievers.ranker.content import choose_items, describe
from crag_assets.retrievers.ranker.counts import count_dialogues, count_likes
from crag_assets.retrievers.ranker.encoder_training import Trainer
from crag_assets.retrievers.ranker.first_pass import NEVER, first_pass
from crag_assets.retrievers.ranker.model import Ranker, batches
from crag_assets.retrievers.ranker.queries import Examples, Extras
from crag_assets.retrievers.ranker.second_pass import (
    Candidates,
    SecondPass,
    find_candidates,
    train_second_pass,
)
from crag_assets.retrievers.ranker.signals import Learnt, Signals
from crag_assets.retrievers.ranker.text_counts import count_text
from crag_assets.retrievers.ranker.utterances import Utterances
from crag_assets.store.columns import among, grouped
from crag_assets.store.tables.sources import MENTIONS, TURNS

ROUNDS = ((0.4, 3.5), (0.55, 1.5), (0.7, 1.5), (0.85, 1.5), (1.0, 2.0))
"""The share of the turns that each round knows, and the encoder's passes over them."""
MAX_SECOND_PASS_TURNS = 5_000
"""The most turns that one round gives to the second pass. It bounds the memory of training."""
HALF_TRUSTED = 4_000
"""With this many turns, the encoder and the fixed formula count the same in the first pass."""


def fit_ranker(
    items: pd.DataFrame,
    catalog: pd.DataFrame,
    turns: pd.DataFrame | None,
    mentions: pd.DataFrame | None,
    interactions: pd.DataFrame,
    config: RankerConfig,
    extend: Callable[[Signals, pd.DataFrame, Utterances], tuple[Signals, Extras]] | None = None,
) -> Ranker:
    """It learns from every dialogue in `turns`, and from the `interactions` that belong to none of them.

    A variant's `extend` gives its own signals, and what they read in the training turns.
    """
    if catalog.empty:
        raise CragError(
            "The catalogue is empty: the training data names no item. Add dialogues or interactions."
        )
    if turns is None or mentions is None:
        turns, mentions = TURNS.frame(), MENTIONS.frame()
    mentions = mentions[among(mentions["turn_id"], turns["turn_id"])]
    outside = interactions[~among(interactions["dialogue_id"], turns["dialogue_id"])]
    queries, named, is_seeker = naming_turns(turns, mentions, config.max_turns)
    catalog_ids = catalog["item_id"].tolist()
    used = pd.concat([mentions["item_id"].dropna(), outside["item_id"]]).unique()
    items = choose_items(items, catalog_ids, used)
    content = describe(items, len(catalog))
    counts = count_likes(like_matrix(outside, content.item_ids), len(catalog), config.max_items)
    signals = Signals(content, _fame(items[: len(catalog)], mentions, counts.likes), counts)

    utterances = Utterances(queries, content)
    terms, mannerisms = utterances.vocabularies()
    signals, extras = extend(signals, items, utterances) if extend else (signals, {})
    second_pass = None
    if queries:
        examples = Examples(
            utterances.read(terms, mannerisms, extras),
            indicator(named, positions(catalog_ids)),
            is_seeker,
            pd.factorize(pd.Series([query.dialogue_id for query in queries]))[0],
        )
        with matrix_threads() as pool:
            signals, second_pass = _learn(signals, examples, terms.rarity, config, pool)
    notes: dict[str, int | float | str] = {
        "training_turns": len(queries),
        "outside_likes": len(outside),
        "items_known": len(items),
    }
    seen = pd.concat([turns["dialogue_id"], interactions["dialogue_id"]]).dropna().unique().tolist()
    return Ranker(
        signals, terms.entries, terms.rarity, second_pass, config.candidates, notes, seen, mannerisms
    )


def _fame(items: pd.DataFrame, mentions: pd.DataFrame, outside_likes: Floats) -> Floats:
    """Outside likes and the item table's popularity, unless that merely counts these same dialogues.

    Then it would tell each round what the later dialogues hold.
    """
    stated = np.maximum(items["popularity"].to_numpy(np.float32, na_value=0), 0)
    mentioned = mentions["item_id"].value_counts().reindex(items["item_id"], fill_value=0).to_numpy()
    if np.abs(stated - mentioned).sum() < 0.5 * max(stated.sum(), mentioned.sum()):
        stated = np.zeros_like(stated)
    sources = [counts for counts in (outside_likes, stated) if counts.any()]
    logs = [np.log((counts + 1) / (counts.max() + 1)) for counts in sources]
    return np.mean(logs or [np.zeros(len(items))], axis=0, dtype=np.float32)


def _learn(
    signals: Signals, examples: Examples, rarity: Floats, config: RankerConfig, pool: Executor
) -> tuple[Signals, SecondPass | None]:
    trainer = Trainer(signals.content, examples, config)
    dialogues = examples.dialogues
    ends = [
        int(np.searchsorted(dialogues, dialogues[int(share * (len(examples) - 1))], "right"))
        for share, _ in ROUNDS
    ]
    parts: list[tuple[Candidates, Floats]] = []
    for (_, epochs), end, next_end in zip(ROUNDS, ends, [*ends[1:], ends[-1]], strict=True):
        known = examples[:end]
        counts = count_dialogues(known, signals.content, config.max_items)
        learnt = Learnt(
            counts, trainer.train(known, epochs, pool), end / (end + HALF_TRUSTED), count_text(known, rarity)
        )
        signals = signals.taught(known, learnt)
        replies = end + np.flatnonzero(~examples.is_seeker[end:next_end])
        parts += _training_batches(
            signals, examples[replies[:: len(replies) // MAX_SECOND_PASS_TURNS + 1]], config.candidates, pool
        )
    return signals, train_second_pass(parts, np.random.default_rng(config.seed)) if parts else None


def _training_batches(
    signals: Signals, examples: Examples, count: int, pool: Executor
) -> list[tuple[Candidates, Floats]]:
    """The candidates of those turns that have a target among them."""
    assert signals.learnt
    # That an item so far unknown is in the catalogue gives away that a later dialogue names it.
    unknown = signals.learnt.habits.crowd.likes + signals.outside.likes == 0

    def labelled(part: slice) -> tuple[Candidates, Floats]:
        batch = examples[part]
        scores, evidence = first_pass(signals, batch.queries)
        scores[:, unknown] = NEVER
        found = find_candidates(signals, batch.queries, scores, evidence, count)
        labels = np.take_along_axis(unit_rows(batch.targets).toarray(), found.columns, axis=1)
        labels *= found.first > NEVER
        useful = labels.any(axis=1)
        return replace(found, features=found.features[useful], first=found.first[useful]), labels[useful]

    parts = pool.map(labelled, batches(len(examples), signals.content.catalog_size))
    return [(found, labels) for found, labels in parts if len(labels)]


def naming_turns(
    turns: pd.DataFrame, mentions: pd.DataFrame, limit: int
) -> tuple[list[Query], list[list[str]], NDArray[np.bool_]]:
    """The newest `limit` turns that name a new item: their queries, those items, and whether the seeker spoke."""
    began = turns.groupby("dialogue_id", sort=False)["created_at"].min()
    oldest_first = pd.Index(began.sort_values(kind="stable", na_position="first").index)
    turns = turns.iloc[np.argsort(oldest_first.get_indexer(turns["dialogue_id"]), kind="stable")]
    naming = turns[among(turns["turn_id"], mentions["turn_id"][mentions["item_id"].notna()])]
    turns = turns[among(turns["dialogue_id"], naming["dialogue_id"].tail(limit))]
    mentions = mentions[among(mentions["turn_id"], turns["turn_id"])]
    named = grouped(find_targets(turns.assign(is_seeker=False), mentions), "turn_id", "item_id")
    is_seeker = turns["is_seeker"][turns["turn_id"].isin(named)].to_numpy(bool)
    return build_queries(turns, mentions, named), list(named.values()), is_seeker
