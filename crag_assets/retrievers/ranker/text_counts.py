"""What the wording of the training dialogues goes with. Rare words say much, and are too rare for the encoder."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from crag_assets.retrievers.matrix import Floats, scaled, top_columns, unit_rows
from crag_assets.retrievers.ranker.queries import Examples, QueryBatch

COMMON_TERM = 0.01
"""A term of more than this share of the utterances is left to the encoder."""
COMMON_MANNERISM = 0.05
"""What more than this share of the recommenders type tells none of them apart, and is slow to compare."""
NEIGHBOURS = 200


@dataclass(frozen=True)
class TextCounts:
    telling: Floats
    """For each term, its inverse frequency; 0 if it is common."""
    after: sparse.csr_array
    """(terms, catalogue): how often an item follows the term."""
    profiles: sparse.csr_array
    """(terms, catalogue): TF-IDF of what is said before and after an item is named."""
    manners: sparse.csr_array
    """(mannerisms, dialogues): how each recommender typed. Older dialogues fade."""
    recommended: sparse.csr_array
    """Binary (dialogues, catalogue)."""

    def evidence(self, queries: QueryBatch) -> dict[str, sparse.csr_array]:
        """The evidence from the dialogue's wording, each kind of shape (queries, catalogue)."""
        topics = _topics(queries, self.telling)
        shares = unit_rows(scaled(topics, self.telling**2), norm=1)
        return {
            "after_words": _damped(shares @ self.after, 500),
            "talked_of": 10 * (topics @ self.profiles),
            "same_manner": _damped(self._like_recommenders(queries) @ self.recommended, 300),
        }

    def _like_recommenders(self, queries: QueryBatch) -> sparse.csr_array:
        """(queries, dialogues): weights on those whose recommender types most like this one.

        People have favourites to recommend, and ways of typing by which their dialogues can be told.
        """
        matches = queries.manner @ self.manners
        has_match = np.diff(matches.indptr) > 0
        likeness = matches[has_match].toarray()
        nearest = top_columns(likeness, NEIGHBOURS)
        weights = np.take_along_axis(likeness, nearest, axis=1) ** 2
        weights /= weights.sum(axis=1, keepdims=True) + 0.01
        starts = nearest.shape[1] * np.cumsum([0, *has_match], dtype=np.int32)
        return sparse.csr_array((weights.ravel(), nearest.ravel().astype(np.int32), starts), matches.shape)


def _damped(shares: sparse.csr_array, scale: int) -> sparse.csr_array:
    """Replace each share by the logarithm of 1 + `scale` times it, in place."""
    shares.data = np.log1p(scale * shares.data)
    return shares


def count_text(examples: Examples, rarity: Floats) -> TextCounts:
    """Count the wording of the examples. `rarity` has the terms' inverse frequencies."""
    queries, targets = examples.queries, examples.targets
    telling = rarity * (rarity > -np.log(COMMON_TERM))
    topics = _topics(queries, telling)
    before = sparse.csr_array(targets.T @ topics)
    around = before + queries.last[:, : targets.shape[1]].T @ topics
    last_turns = np.flatnonzero(np.diff(examples.dialogues, append=-1))
    manners = queries.manner[last_turns]
    manners = scaled(manners, (manners > 0).sum(axis=0) <= max(COMMON_MANNERISM * len(last_turns), 20))
    return TextCounts(
        telling=telling,
        after=scaled(before, 1 / (topics.sum(axis=0) + 1)).T.tocsr(),
        profiles=unit_rows(scaled(around.sqrt(), telling)).T.tocsr(),
        manners=scaled(manners.T, np.exp(-examples.ages[last_turns])),
        recommended=(scaled(examples.by_dialogue, ~examples.is_seeker) @ targets).sign(),
    )


def _topics(queries: QueryBatch, telling: Floats) -> sparse.csr_array:
    said = queries.seeker_terms + 0.5 * (queries.recommender_terms + queries.last_terms)
    return unit_rows(scaled(said, telling > 0))
