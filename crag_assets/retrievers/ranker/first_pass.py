"""What a ranker knows, and the fixed formula that scores the catalogue by it. With no dialogues, that is all."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from scipy import sparse

from crag_assets.retrievers.matrix import Floats, row_product, unit_rows
from crag_assets.retrievers.ranker.content import TEXTS, Content
from crag_assets.retrievers.ranker.encoder import DialogueEncoder
from crag_assets.retrievers.ranker.queries import Examples, Extras, QueryBatch, Utterances
from crag_assets.retrievers.ranker.text_counts import TextCounts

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
"""Log-odds for what the encoder is poor at: rare words, people and items. They get those among the candidates."""
REFUSED = 10.0
"""Taken off for a genre that the seeker refuses, whatever has been learnt."""
NEVER = -1e4


@dataclass(frozen=True)
class LikeCounts:
    """What a set of users, or of dialogues, likes."""

    likes: Floats
    """For each item of the catalogue."""
    ease: sparse.csr_array
    """(items, catalogue): the strongest weights."""


@dataclass(frozen=True)
class DialogueCounts:
    """What the training dialogues did."""

    crowd: LikeCounts
    """With each dialogue taken for a user."""
    popularity: dict[str, Floats]
    """For each item of the catalogue: among seekers, as the first named, and over ever shorter times."""
    after: dict[str, dict[str, sparse.csr_array]]
    """For each of the `cues` and each span of time, (the cue's columns, catalogue): how often an item follows."""
    before: sparse.csr_array
    """(items, catalogue): how often the second comes before the first."""


@dataclass(frozen=True)
class Learnt:
    """All that comes from dialogues."""

    habits: DialogueCounts
    encoder: DialogueEncoder
    trust: float
    """The encoder's share of the first pass, which rises with the number of training turns."""
    text: TextCounts | None = None
    """Rankers that earlier versions stored have none."""


@dataclass(frozen=True)
class Signals:
    """A variant of the ranker adds to them by overriding the methods."""

    content: Content
    fame: Floats
    """For each item of the catalogue, the log of its popularity outside the dialogues, less the highest."""
    outside: LikeCounts
    learnt: Learnt | None = None

    extra_weights: ClassVar[dict[str, float]] = {}
    """Log-odds in the first pass, for some of the `extra_evidence`. The second pass gets all of it."""

    def extras(self, utterances: Utterances) -> Extras:
        return {}

    def extra_evidence(self, queries: QueryBatch) -> dict[str, Floats]:
        return {}

    def taught(self, examples: Examples, learnt: Learnt) -> Self:
        return replace(self, learnt=learnt)


def cues(queries: QueryBatch, content: Content) -> dict[str, sparse.csr_array]:
    """The parts of a dialogue after which items are counted."""
    return {
        "items": queries.recent,
        "last_items": queries.last,
        "wishes": sparse.csr_array(queries.wanted),
        "genres": sparse.csr_array(unit_rows(queries.last, norm=1) @ content.unit_genres),
    }


def first_pass(signals: Signals, queries: QueryBatch) -> tuple[Floats, dict[str, Floats]]:
    """Log-odds of shape (queries, catalogue), and the evidence behind them, which broadcasts to that."""
    content, learnt = signals.content, signals.learnt
    size = content.catalog_size
    genres = content.has_genre
    first, last = queries.period.T[:, :, None]
    evidence = {
        "fame": signals.fame[None],
        **item_evidence(signals, queries.taste),
        **word_matches("asked", queries.asked, content),
        "asked_genres": genre_fit(queries.wanted, content),
        "asked_period": ((content.years[:size] >= first) & (content.years[:size] <= last)).astype(np.float32),
        "unfit_genres": np.minimum(row_product(queries.unfit, genres), 1),
    }
    if learnt:
        evidence["mentions"] = np.log(learnt.habits.crowd.likes + 0.5)[None]
    scores = np.zeros((len(queries), size), np.float32)
    for name, values in evidence.items():
        scores += PRIOR[name] * values
    if learnt:
        evidence["prior"] = scores
        evidence["encoder"] = learnt.encoder.affinity(queries)
        taught = evidence["encoder"] + learnt.encoder.bias
        if learnt.text:
            evidence |= learnt.text.evidence(queries)
            taught *= ENCODER_WEIGHT
            for name, weight in BESIDE_ENCODER.items():
                taught += weight * evidence[name]
        scores = (1 - learnt.trust) * scores + learnt.trust * taught
    evidence |= signals.extra_evidence(queries)
    for name, weight in signals.extra_weights.items():
        scores += weight * evidence[name]
    scores[queries.refused @ genres > 0] -= REFUSED
    scores[queries.named[:, :size].nonzero()] = NEVER
    return scores, evidence


def item_evidence(signals: Signals, liked: sparse.csr_array) -> dict[str, Floats]:
    """The part of the evidence that comes from liked items."""
    evidence = likeness("same", liked, signals.content)
    evidence["outside_ease"] = _against_best(liked @ signals.outside.ease)
    if signals.learnt:
        evidence["dialogue_ease"] = _against_best(liked @ signals.learnt.habits.crowd.ease)
    return evidence


def likeness(prefix: str, liked: sparse.csr_array, content: Content) -> dict[str, Floats]:
    """Cosines between the liked items and the catalogue's."""
    return {
        f"{prefix}_genres": genre_likeness(liked, content),
        **_by_kind(prefix, liked @ content.texts @ content.by_text_term),
    }


def genre_likeness(liked: sparse.csr_array, content: Content) -> Floats:
    return row_product(liked @ content.unit_genres, content.by_genre)


def word_matches(prefix: str, terms: sparse.csr_array, content: Content) -> dict[str, Floats]:
    return _by_kind(prefix, terms @ content.by_term)


def _by_kind(prefix: str, matches: sparse.csr_array) -> dict[str, Floats]:
    """Each is contiguous, which makes reading it faster."""
    rows, size = matches.shape[0], matches.shape[1] // len(TEXTS)
    kinds, columns = np.divmod(matches.indices, size)
    parts = np.zeros((len(TEXTS), rows, size), np.float32)
    parts[kinds, np.repeat(np.arange(rows), np.diff(matches.indptr)), columns] = matches.data
    return {f"{prefix}_{kind}": part for kind, part in zip(TEXTS, parts, strict=True)}


def genre_fit(wanted: Floats, content: Content) -> Floats:
    """The share of the wishes that an item meets, and a little more if it is of few other genres."""
    shares = wanted / np.maximum(wanted.sum(axis=1, keepdims=True), 1)
    return row_product(shares, content.by_wish)


def _against_best(weights: sparse.csr_array) -> Floats:
    """EASE's scale depends on the data, so each row's best is brought to 1."""
    scores = np.sqrt(weights.toarray())
    scores /= scores.max(axis=1, keepdims=True) + np.float32(1e-6)
    return scores
