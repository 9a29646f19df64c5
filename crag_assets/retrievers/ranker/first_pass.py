"""A fixed formula that scores the whole catalogue. Where there are no dialogues, it is the whole ranker."""

import numpy as np
from scipy import sparse

from crag_assets.retrievers.matrix import Floats, unit_rows
from crag_assets.retrievers.ranker.content import TEXTS, Content
from crag_assets.retrievers.ranker.reading import Reading
from crag_assets.retrievers.ranker.signals import Signals

PRIOR = {
    "fame": 0.6,
    "mentions": 0.7,
    "outside_ease": 2.0,
    "dialogue_ease": 1.0,
    "same_genres": 3.0,
    "same_people": 3.0,
    "same_plots": 3.0,
    "same_title_words": 1.0,
    "asked_genres": 4.0,
    "asked_people": 8.0,
    "asked_plots": 3.0,
    "asked_title_words": 1.5,
    "asked_period": 4.0,
    "unfit_genres": -4.0,
}
"""Log-odds for each signal, until dialogues teach better."""
REFUSED = 10.0
"""Taken off for a genre that the seeker refuses, whatever has been learnt."""
NEVER = -1e4


def first_pass(signals: Signals, reading: Reading) -> tuple[Floats, dict[str, Floats]]:
    """Log-odds of shape (queries, catalogue), and the evidence behind them, which broadcasts to that."""
    content, learnt = signals.content, signals.learnt
    size = content.catalog_size
    genres = content.genres[:size].T
    first, last = reading.period.T[:, :, None]
    evidence = {
        "fame": signals.fame[None],
        **item_evidence(signals, taste(reading)),
        **word_matches("asked", reading.asked, content),
        "asked_genres": genre_fit(reading.wanted, content),
        "asked_period": ((content.years[:size] >= first) & (content.years[:size] <= last)).astype(np.float32),
        "unfit_genres": np.minimum(reading.unfit @ genres, 1),
    }
    if learnt:
        evidence["mentions"] = np.log(learnt.habits.crowd.likes + 0.5)[None]
    scores = np.zeros((len(reading), size), np.float32)
    for name, values in evidence.items():
        scores += PRIOR[name] * values
    if learnt:
        evidence["prior"] = scores
        evidence["encoder"] = learnt.encoder.affinity(reading)
        scores = (1 - learnt.trust) * scores + learnt.trust * (evidence["encoder"] + learnt.encoder.bias)
    scores[reading.refused @ genres > 0] -= REFUSED
    scores[reading.named[:, :size].nonzero()] = NEVER
    return scores, evidence


def item_evidence(signals: Signals, liked: sparse.csr_array) -> dict[str, Floats]:
    """The part of the evidence that comes from liked items."""
    evidence = likeness("same", liked, signals.content)
    evidence["outside_ease"] = _against_best(liked @ signals.outside.ease)
    if signals.learnt:
        evidence["dialogue_ease"] = _against_best(liked @ signals.learnt.habits.crowd.ease)
    return evidence


def taste(reading: Reading) -> sparse.csr_array:
    """Each query's liked items, as shares that favour the latest."""
    return unit_rows(reading.recent + 0.2 * reading.liked, norm=1)


def likeness(prefix: str, liked: sparse.csr_array, content: Content) -> dict[str, Floats]:
    """Cosines between the liked items and the catalogue's."""
    return {
        f"{prefix}_genres": liked @ content.unit_genres @ content.unit_genres[: content.catalog_size].T,
        **{
            f"{prefix}_{kind}": (liked @ getattr(content, kind) @ content.by_term[kind]).toarray()
            for kind in TEXTS
        },
    }


def word_matches(prefix: str, terms: sparse.csr_array, content: Content) -> dict[str, Floats]:
    return {f"{prefix}_{kind}": (terms @ content.by_term[kind]).toarray() for kind in TEXTS}


def genre_fit(wanted: Floats, content: Content) -> Floats:
    """The share of the wishes that an item meets, and a little more if it is of few other genres."""
    size = content.catalog_size
    shares = wanted / np.maximum(wanted.sum(axis=1, keepdims=True), 1)
    return shares @ (0.7 * content.genres[:size] + 0.5 * content.unit_genres[:size]).T


def _against_best(weights: sparse.csr_array) -> Floats:
    """EASE's scale depends on the data, so each row's best is brought to 1."""
    scores = weights.sqrt().toarray()
    scores /= scores.max(axis=1, keepdims=True) + np.float32(1e-6)
    return scores
