"""What is counted from dialogues and from outside users: which items are named, lately, and together."""

import numpy as np
from scipy import sparse

from crag_assets.retrievers.ease_solver import EaseSolver
from crag_assets.retrievers.matrix import Floats, top_columns
from crag_assets.retrievers.ranker.content import Content
from crag_assets.retrievers.ranker.queries import Examples
from crag_assets.retrievers.ranker.signals import DialogueCounts, LikeCounts, cues

L2_PENALTY = 150.0
NEIGHBOURS = 300
"""EASE weights kept for each item."""
SPANS = {"ever": np.inf, "lately": 0.2, "just_now": 0.05, "last_few": 0.01}
"""The share of all turns over which a mention fades to a third."""
COUNTED = {
    "items": ("ever", "lately", "just_now"),
    "last_items": ("ever",),
    "wishes": ("lately", "just_now"),
    "genres": ("lately",),
}
"""For each cue, the spans of time over which what follows it is counted."""


def count_likes(likes: sparse.csr_array, catalog_size: int, max_items: int) -> LikeCounts:
    """From binary (users, items) likes."""
    counts = likes.sum(axis=0)
    fitted = np.sort(np.argsort(-counts, kind="stable")[: min(max_items, np.count_nonzero(counts))])
    head = fitted[fitted < catalog_size]
    weights = np.asarray(EaseSolver(likes[:, fitted], len(head)).weights(L2_PENALTY))
    columns = top_columns(weights, NEIGHBOURS)
    kept = np.maximum(np.take_along_axis(weights, columns, axis=1), 0)
    cells = np.repeat(fitted, columns.shape[1]).astype(np.int32), head[columns].ravel().astype(np.int32)
    ease = sparse.csr_array((kept.ravel(), cells), shape=(likes.shape[1], catalog_size))
    ease.eliminate_zeros()
    return LikeCounts(counts[:catalog_size], ease)


def count_dialogues(examples: Examples, content: Content, max_items: int) -> DialogueCounts:
    queries, targets, by_dialogue = examples.queries, examples.targets, examples.by_dialogue
    likes = by_dialogue @ targets
    likes.resize(likes.shape[0], len(content.item_ids))
    likes = (likes + by_dialogue @ queries.liked).sign()
    fading = {name: np.exp(-examples.ages / span) for name, span in SPANS.items()}
    turns = {
        "seekers": examples.is_seeker,
        "opening": np.diff(queries.named.indptr) == 0,
        **{name: weights * ~examples.is_seeker for name, weights in fading.items()},
    }
    speakers = np.where(examples.is_seeker, np.float32(0.3), np.float32(1))
    return DialogueCounts(
        crowd=count_likes(likes, content.catalog_size, max_items),
        popularity={name: _log_share(weights @ targets) for name, weights in turns.items()},
        after={
            cue: {span: _chances(given, targets, fading[span] * speakers) for span in COUNTED[cue]}
            for cue, given in cues(queries, content).items()
        },
        before=_chances(targets, queries.recent, fading["ever"]).T.tocsr()[:, : content.catalog_size],
    )


def _log_share(counts: Floats) -> Floats:
    """Against an even share, so that it means the same however many turns were counted."""
    return np.log(counts * len(counts) / (counts.sum() + 1) + 0.1).astype(np.float32)


def _chances(given: sparse.csr_array, named: sparse.csr_array, weights: Floats) -> sparse.csr_array:
    """How often each item is named with each thing given, shrunk where that is rare."""
    given = given * (weights * (weights > 0.01))[:, None]
    return sparse.csr_array((given.T @ named) / (given.sum(axis=0)[:, None] + 5), dtype=np.float32)
