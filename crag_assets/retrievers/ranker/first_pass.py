"""The first pass, which scores the whole catalogue by a fixed formula and, after training, by the encoder too."""

import numpy as np
from scipy import sparse

from crag_assets.retrievers.matrix import Floats, row_product
from crag_assets.retrievers.ranker.content import TEXTS, Content
from crag_assets.retrievers.ranker.evidence import Evidence, SharedRows, add_evidence, shared_rows
from crag_assets.retrievers.ranker.queries import QueryBatch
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
ENCODER_WEIGHT = 0.8
BESIDE_ENCODER = {
    "after_words": 0.15,
    "talked_of": 0.8,
    "same_manner": 0.2,
    "dialogue_ease": 0.3,
    "same_people": 2.0,
    "asked_people": 8.0,
    "asked_plots": 0.6,
    "asked_title_words": 1.0,
}
"""Log-odds for what the encoder is poor at: rare words, people and items. They make such matches candidates."""
REFUSED = 10.0
"""The log-odds that an item loses for a genre that the seeker refuses, whatever has been learnt."""
NEVER = -1e4
"""The log-odds of an item that must not be recommended."""


def first_pass(signals: Signals, queries: QueryBatch) -> tuple[Floats, dict[str, Evidence]]:
    """Log-odds of shape (queries, catalogue), and the evidence behind them."""
    content, learnt = signals.content, signals.learnt
    size, genres = content.catalog_size, content.has_genre
    years = content.years[:size]
    evidence: dict[str, Evidence] = {
        "fame": signals.fame[None],
        **item_evidence(signals, queries.taste),
        **word_matches("asked", queries.asked, content),
        "asked_genres": genre_fit(queries.wanted, content),
        "asked_period": shared_rows(
            lambda period: ((years >= period[:, :1]) & (years <= period[:, 1:])).astype(np.float32),
            queries.period,
        ),
        "unfit_genres": shared_rows(lambda unfit: np.minimum(row_product(unfit, genres), 1), queries.unfit),
    }
    if learnt:
        evidence["mentions"] = np.log(learnt.habits.crowd.likes + 0.5)[None]
    scores = prior_scores(evidence, (len(queries), size))
    if learnt:
        affinity = learnt.encoder.affinity(queries)
        evidence |= {"prior": scores, "encoder": affinity}
        taught = affinity + learnt.encoder.bias
        if learnt.text:
            evidence |= learnt.text.evidence(queries)
            taught *= ENCODER_WEIGHT
            add_evidence(taught, evidence, BESIDE_ENCODER)
        taught *= learnt.trust
        scores = np.add(taught, (1 - learnt.trust) * scores, out=taught)
    evidence |= signals.extra_evidence(queries)
    refused = shared_rows(lambda refused: np.sign(refused @ genres), queries.refused)
    add_evidence(scores, evidence | {"refused": refused}, signals.extra_weights | {"refused": -REFUSED})
    scores[queries.named[:, :size].nonzero()] = NEVER
    return scores, evidence


def prior_scores(evidence: dict[str, Evidence], shape: tuple[int, int]) -> Floats:
    """The fixed formula's log-odds, of shape (queries, catalogue)."""
    return add_evidence(np.zeros(shape, np.float32), evidence, {name: PRIOR[name] for name in evidence})


def item_evidence(signals: Signals, liked: sparse.csr_array) -> dict[str, Evidence]:
    """The part of the evidence that comes from liked items."""
    evidence = likeness("same", liked, signals.content)
    evidence["outside_ease"] = _against_best(liked @ signals.outside.ease)
    if signals.learnt:
        evidence["dialogue_ease"] = _against_best(liked @ signals.learnt.habits.crowd.ease)
    return evidence


def likeness(prefix: str, liked: sparse.csr_array, content: Content) -> dict[str, Evidence]:
    """Cosines between the liked items and the catalogue's."""
    return {
        f"{prefix}_genres": genre_likeness(liked, content),
        **{f"{prefix}_{kind}": liked @ getattr(content, kind) @ content.by_term[kind] for kind in TEXTS},
    }


def genre_likeness(liked: sparse.csr_array, content: Content) -> SharedRows:
    return shared_rows(lambda genres: row_product(genres, content.by_genre), liked @ content.unit_genres)


def word_matches(prefix: str, terms: sparse.csr_array, content: Content) -> dict[str, Evidence]:
    return {f"{prefix}_{kind}": terms @ content.by_term[kind] for kind in TEXTS}


def genre_fit(wanted: Floats, content: Content) -> SharedRows:
    """The share of the wishes that an item meets, and a little more if it is of few other genres."""
    shares = wanted / np.maximum(wanted.sum(axis=1, keepdims=True), 1)
    return shared_rows(lambda genres: row_product(genres, content.by_wish), shares)


def _against_best(weights: sparse.csr_array) -> sparse.csr_array:
    """Scale each row's square roots in place so that its best is 1, since EASE's scale depends on the data."""
    np.sqrt(weights.data, out=weights.data)
    sizes = np.diff(weights.indptr)
    best = np.maximum.reduceat(weights.data, weights.indptr[:-1][sizes > 0])
    weights.data /= np.repeat(best + np.float32(1e-6), sizes[sizes > 0])
    return weights
