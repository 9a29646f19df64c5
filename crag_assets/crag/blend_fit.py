"""Fits a blend's weights on validation turns, and tests whether the blend beats the retriever alone.

The blend uses the lists only if they improve the targets' ranks in cross-validation, by a one-sided t-test over
dialogues. A weak LLM therefore does no harm. The weights are fitted with a second ranker that was not trained on
the validation dialogues, since the main ranker was, and would look too good on them.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import xxhash
from numpy.typing import NDArray

from crag_assets.crag.blend import BLEND_WEIGHTS, FEATURES, PARTS, BlendFeatures, blend_lists, part_scores
from crag_assets.dialogue.lists import Listings, read_listings
from crag_assets.dialogue.query import Query, Retriever, read_queries
from crag_assets.errors import CragError
from crag_assets.evaluate.turn_sets import sample_turns
from crag_assets.retrievers.matrix import Floats, indicator
from crag_assets.store.columns import among, grouped, records
from crag_assets.store.output import NOTICE, Output

MIN_TURNS = 30
"""With fewer validation turns, not even a strong model's gain is significant."""
MAX_ASKED = 800
"""An LLM is asked about at most this many validation turns."""
MAX_FITTED = 3_000
"""A fit uses at most this many turns, even if more lists are free. This bounds its time and memory."""
PRIOR = {
    ("retriever", "score"): 1.0,
    ("list", "is_listed"): 4.0,
    ("list", "rank"): -1.0,
    ("list", "score"): 0.0,
    ("list", "is_namesake"): -1.0,
    ("list", "namesake_share"): 0.5,
    ("list", "habit"): 0.0,
    ("neighbours", "has_list"): -1.0,
    ("neighbours", "neighbour_score"): 1.0,
    ("neighbours", "score"): 0.0,
}
"""Maps each fitted weight to the mean of its Gaussian prior, whose variance is 1."""
FOLDS = 5
SIGNIFICANCE = 0.05
_LAST_RANK = 100
"""In the significance test, a target that ranks lower than this counts as missed."""
_LIKELIEST, _OTHERS = 400, 60
"""Each training example keeps the 400 likeliest items, and 60 that represent the rest of the catalogue."""
_IS_ALLOWED = FEATURES.index("is_allowed")
_CELLS = tuple(np.array([([*PARTS].index(part), FEATURES.index(name)) for part, name in PRIOR]).T)
"""These are the row and column indexes of the fitted weights in the (parts, features) matrix."""


@dataclass(frozen=True)
class BlendExamples:
    """Training examples. Each turn has its targets, its likeliest items and a weighted sample of the others."""

    features: Floats
    """The shape is (features, turns, items). The other fields have the shape (turns, items)."""
    counts: Floats
    """This is the number of catalogue items that each sampled item represents."""
    targets: Floats
    """A target has 1 divided by the number of its turn's targets, and any other item has 0."""

    def __getitem__(self, turns: NDArray[np.bool_]) -> BlendExamples:
        return BlendExamples(self.features.compress(turns, axis=1), self.counts[turns], self.targets[turns])


def turns_to_ask(rows: pd.DataFrame, n: int, seed: int) -> pd.DataFrame:
    """Sample the validation turns for the LLM. If there are too few to fit a blend on, return none."""
    return sample_turns(rows, n if len(rows) >= MIN_TURNS else 0, seed)


def too_few_turns(name: str, why: str) -> Output:
    """Return no weights, with a notice that says why."""
    notice = (
        f"{name} stays with the ranker: it needs lists for {MIN_TURNS} validation turns to tell whether they "
        f"help, and {why}."
    )
    return Output(BLEND_WEIGHTS.frame(), {NOTICE: notice})


def fit_blend(
    name: str,
    queries: pd.DataFrame,
    targets: pd.DataFrame,
    lists: pd.DataFrame,
    retriever: Retriever,
    catalog: pd.DataFrame,
    is_from_file: bool = False,
) -> Output:
    """Return the fitted weights, or none if the lists do not help significantly.

    The `retriever` must not have been trained on these `queries`. Turns whose list failed or is missing are left
    out.
    """
    listings = {turn_id: each for turn_id, each in read_listings(lists).items() if each.status == "ok"}
    asked = read_queries(sample_turns(queries[among(queries["turn_id"], listings)], MAX_FITTED, seed=0))
    if is_from_file and not asked:
        raise CragError(
            f"{name} learns from lists for validation turns, and its outside ranking holds none. Add lists for "
            f"the turns that a run with --set split=validation has in `queries`, or take {name} out of systems."
        )
    if len(asked) < MIN_TURNS:
        return too_few_turns(name, f"got {len(asked)}" if asked else "there are fewer")
    features = BlendFeatures(retriever, dict(records(catalog, "item_id", "title")))
    dialogues = pd.factorize(pd.Series([query.dialogue_id for query in asked]))[0]
    examples, habits = _examples(features, asked, dialogues, listings, grouped(targets, "turn_id", "item_id"))

    alone, blended = _held_out_ranks(examples, dialogues % FOLDS)
    p_value = _p_value(
        ((_log_rank_area(blended) - _log_rank_area(alone)) * examples.targets).sum(axis=1), dialogues
    )
    is_better = p_value < SIGNIFICANCE
    verdict = (
        "uses the lists, which help"
        if is_better
        else "stays with the ranker, since the lists do not clearly help"
    )
    notes = {
        "turns": len(asked),
        "p_value": p_value,
        NOTICE: f"{name} {verdict}. Cross-validated on {len(asked):,} validation turns, Recall@1, @10 and @50 are "
        f"{_recalls(blended, examples)} with them, and {_recalls(alone, examples)} without.",
    }
    if not is_better:
        return Output(BLEND_WEIGHTS.frame(), notes)
    rows = []
    for (part, feature), weight in zip(PRIOR, _fit(examples)[_CELLS].tolist(), strict=True):
        values = habits if feature == "habit" else {None: 1.0}
        rows += [
            {"part": part, "feature": feature, "item_id": item_id, "weight": weight * value}
            for item_id, value in values.items()
        ]
    return Output(BLEND_WEIGHTS.frame(rows), notes)


def cross_blend(queries: pd.DataFrame, targets: pd.DataFrame, k: int, **given: Any) -> pa.Table:
    """Blend the validation split itself, ranking each fold with weights that were fitted on the other folds."""
    folds = queries["dialogue_id"].map(lambda name: xxhash.xxh3_64_intdigest(name.encode()) % FOLDS)
    return pa.concat_tables(
        blend_lists(held, weights=fit_blend("", queries[folds != fold], targets, **given).rows, k=k, **given)
        for fold, held in queries.groupby(folds)
    )


def _examples(
    features: BlendFeatures,
    queries: Sequence[Query],
    dialogues: NDArray[np.intp],
    lists: Listings,
    targets: dict[str, list[str]],
) -> tuple[BlendExamples, dict[Any, float]]:
    """Return the training examples, and each item's `habit`, which measures how often the lists include it."""
    column_of, width = features.column_of, len(features.column_of)
    listed = indicator([features.usable(query, lists[query.turn_id]) for query in queries], column_of)
    wanted = [targets[query.turn_id] for query in queries]
    shares = (indicator(wanted, column_of) / np.array([[len(each)] for each in wanted], np.float32)).tocsr()
    times = listed.sum(axis=0)
    own = indicator([[each] for each in dialogues], {each: each for each in dialogues})
    by_dialogue, sizes = (own.T @ listed).tocsr(), np.bincount(dialogues)

    likeliest = min(width, _LIKELIEST)
    others = np.array_split(np.arange(likeliest, width), _OTHERS)[: width - likeliest]
    places = [*range(likeliest), *(int(np.median(each)) for each in others)]
    counts = np.array([1] * likeliest + [*map(len, others)], np.float32)
    parts, step = [], max(1, 2**20 // width)
    for start in range(0, len(queries), step):
        rows = slice(start, start + step)
        # A test dialogue does not contribute to the habits, so each dialogue here is left out of its own habits too.
        habits = _habit(
            times - by_dialogue[dialogues[rows]].toarray(), len(queries) - sizes[dialogues[rows], None]
        )
        found = features.of(queries[rows], lists, habits)
        target_shares = shares[rows].toarray() * found[_IS_ALLOWED]
        likelihood = np.where(
            target_shares > 0, np.inf, part_scores(found, _weight_matrix([*PRIOR.values()])).sum(axis=0)
        )
        columns = np.argsort(-likelihood, axis=1)[:, places]
        parts.append(
            (np.take_along_axis(found, columns[None], 2), np.take_along_axis(target_shares, columns, 1))
        )
    target_shares = np.concatenate([each for _, each in parts])
    examples = BlendExamples(
        np.concatenate([each for each, _ in parts], axis=1), np.tile(counts, (len(queries), 1)), target_shares
    )
    overall = _habit(times, len(queries)).tolist()
    return examples, {item_id: value for item_id, value in zip(column_of, overall, strict=True) if value}


def _habit(times: Floats, turns: Any) -> Floats:
    return np.log1p(500 * times / np.maximum(turns, 1))


def _weight_matrix(weights: Any) -> Floats:
    matrix = np.zeros((len(PARTS), len(FEATURES)), np.float32)
    matrix[_CELLS] = weights
    return matrix


def _fit(examples: BlendExamples) -> Floats:
    """Return the maximum a posteriori weights, where an item's probability is its share of its turn's scores."""
    from scipy.optimize import minimize

    prior, features, targets = np.array([*PRIOR.values()]), examples.features, examples.targets
    masses, tiny = targets.sum(axis=1, keepdims=True), np.float32(1e-30)

    def loss(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        parts = part_scores(features, _weight_matrix(weights))
        scores = parts.sum(axis=0) + tiny
        totals = (scores * examples.counts).sum(axis=1, keepdims=True)
        log_loss = (targets * (np.log(totals) - np.log(scores))).sum(dtype=float)
        parts *= masses * examples.counts / totals - targets / scores
        slopes = parts.reshape(len(PARTS), -1) @ features.reshape(len(FEATURES), -1).T
        return log_loss + ((weights - prior) ** 2).sum() / 2, slopes[_CELLS] + weights - prior

    return _weight_matrix(minimize(loss, prior, jac=True, method="L-BFGS-B", options={"ftol": 1e-6}).x)


def _held_out_ranks(examples: BlendExamples, folds: NDArray[np.intp]) -> tuple[Floats, Floats]:
    """Return each item's rank by the retriever alone, and by a blend that was fitted on the other folds."""
    blended = np.zeros_like(examples.targets)
    for fold in np.unique(folds):
        weights = _fit(examples[folds != fold])
        blended[folds == fold] = part_scores(examples[folds == fold].features, weights).sum(axis=0)
    alone = np.exp(examples.features[FEATURES.index("score")]) * examples.features[_IS_ALLOWED]

    def ranks(scores: Floats) -> Floats:
        order, found = np.argsort(-scores, axis=1), np.empty_like(scores)
        np.put_along_axis(found, order, np.take_along_axis(examples.counts, order, 1).cumsum(axis=1), 1)
        return found

    return ranks(alone), ranks(blended)


def _recalls(ranks: Floats, examples: BlendExamples) -> str:
    return ", ".join(f"{(examples.targets * (ranks <= k)).sum(axis=1).mean():.3f}" for k in (1, 10, 50))


def _log_rank_area(ranks: Floats) -> Floats:
    """Return the area under the curve of Recall@k against log k, which is less noisy than recall at one k."""
    return np.log(_LAST_RANK / np.minimum(ranks, _LAST_RANK))


def _p_value(gains: Floats, dialogues: NDArray[np.intp]) -> float:
    """Test whether the mean gain is above zero, by a one-sided t-test in which a dialogue is one observation."""
    from scipy.special import stdtr

    totals = np.bincount(dialogues, gains)
    if len(totals) < 2 or not totals.any():
        return 1.0
    return float(stdtr(len(totals) - 1, -totals.mean() * len(totals) ** 0.5 / (totals.std(ddof=1) + 1e-12)))
