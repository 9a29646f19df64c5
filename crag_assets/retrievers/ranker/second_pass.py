"""The second pass: the first one's best items, their features, and a small network that corrects their scores.

The features, as the table `ranker_features` names them:

- `first_pass`, `prior`, `encoder`, `doubt`: the first pass's score, its two parts, and how evenly it is
  spread.
- `fame`: popularity outside the dialogues, from outside likes and the votes in `items`.
- `mentions`, `popular_*`: how often dialogues name the item: in all, among seekers, first, and lately.
- `outside_ease`, `dialogue_ease`, `ease_*`: EASE from all, the recent, the last or the seeker's items.
- `after_*`, `before_items`: how often the item follows these items, words, wishes or genres, or precedes the
  items.
- `talked_of`: how like the dialogue's rarer words are to what is said around the item.
- `same_manner`: how often it was recommended by those who type like this recommender. No user id is read.
- `same_*`, `last_*`, `seekers_genres`: genres, people and words shared with all, the last or the seeker's
  items.
- `asked_*`, `last_asked_genres`, `unfit_genres`, `offered_*`: matches with the seeker's and the recommender's
  words.
- `age`, `years_from_*`, `later_than_last`: the item's year, alone and against the liked items' years.
- `turns`, `turns_since_*`, `items_named`, `has_*`: the state of the dialogue.

The semantic ranker adds:

- `asked_meaning`, `same_meaning`: how near the item's description is to the seeker's words and to the liked
  items'.
- `asked_discussed`, `same_discussed`: the same, with what seekers have said of each item added to its
  description.
- `after_meaning`: a regression from the request and the liked items to the next item.
- `same_neighbours`, `named_neighbours`: its neighbours in the graph that the liked items share or the
  dialogue names.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from crag_assets.retrievers.matrix import Floats, softmax, top_columns, unit_rows
from crag_assets.retrievers.ranker.adam import Adam
from crag_assets.retrievers.ranker.evidence import Evidence, values_at
from crag_assets.retrievers.ranker.first_pass import genre_fit, genre_likeness, likeness, word_matches
from crag_assets.retrievers.ranker.queries import SHAPE, QueryBatch
from crag_assets.retrievers.ranker.signals import Signals, cues

HIDDEN = 64
BATCH = 64
EPOCHS = 5
RATE = 0.01
DECAY = 1.0
LIMIT = 6.0
"""Standard deviations beyond which a feature counts no more: nothing was learnt out there."""


@dataclass(frozen=True)
class Candidates:
    columns: NDArray[np.intp]
    """(queries, candidates), as is the next."""
    first: Floats
    """The first pass's log-odds."""
    names: list[str]
    features: Floats
    """(queries, candidates, names)."""


def find_candidates(
    signals: Signals, queries: QueryBatch, scores: Floats, evidence: dict[str, Evidence], count: int
) -> Candidates:
    """The `count` best items by the first pass's `scores`, with features that include its `evidence`."""
    assert signals.learnt
    content, counts = signals.content, signals.learnt.habits
    columns = top_columns(scores, count)
    first = values_at(scores, columns)
    liked, last, seekers = queries.taste, unit_rows(queries.last, norm=1), unit_rows(queries.seekers, norm=1)
    evidence = {
        **evidence,
        **likeness("last", last, content),
        **word_matches("offered", queries.offered, content),
        "last_asked_genres": genre_fit(queries.last_wanted, content),
        "seekers_genres": genre_likeness(seekers, content),
    }
    found = {name: values_at(values, columns) for name, values in evidence.items()}
    for name in ("prior", "encoder"):
        found[name] -= found[name].mean(axis=1, keepdims=True)
    found["first_pass"] = np.maximum(first - first.max(axis=1, keepdims=True), -12)
    found["doubt"] = np.log(np.exp(found["first_pass"]).sum(axis=1, keepdims=True))

    together = {
        "ease_recent": liked @ counts.crowd.ease,
        "ease_all": queries.liked @ counts.crowd.ease,
        "ease_last": last @ counts.crowd.ease,
        "ease_seekers": seekers @ counts.crowd.ease,
        "before_items": liked @ counts.before,
    }
    for cue, given in cues(queries, content).items():
        shares = unit_rows(given, norm=1)
        together |= {f"after_{cue}_{span}": shares @ chances for span, chances in counts.after[cue].items()}
    found |= {name: np.log1p(500 * values_at(chances, columns)) for name, chances in together.items()}
    found |= {f"popular_{name}": measure[columns] for name, measure in counts.popularity.items()}
    found["liked_are_popular"] = (liked[:, : content.catalog_size] @ counts.popularity["ever"])[:, None]

    years = content.years[columns]
    gaps = [np.nan_to_num(years - _mean_year(view, content.years)) for view in (liked, last)]
    found |= {
        "age": np.nan_to_num(np.log1p(content.newest_year - years), nan=3),
        "years_from_liked": np.log1p(np.abs(gaps[0])),
        "years_from_last": np.log1p(np.abs(gaps[1])),
        "later_than_last": np.tanh(gaps[1] / 3),
        "has_period": ~np.isnan(queries.period[:, :1]),
        "has_wish": queries.wanted.max(axis=1, keepdims=True, initial=0),
        "has_items": liked.sum(axis=1)[:, None],
        **{name: queries.shape[:, [n]] for n, name in enumerate(SHAPE)},
    }
    features = np.stack(np.broadcast_arrays(*found.values()), axis=1, dtype=np.float32)
    return Candidates(columns, first, list(found), np.ascontiguousarray(features.swapaxes(1, 2)))


def _mean_year(liked: sparse.csr_array, years: Floats) -> Floats:
    known = liked @ ~np.isnan(years)
    return (liked @ np.nan_to_num(years) / np.where(known > 0, known, np.nan))[:, None]


@dataclass(frozen=True)
class SecondPass:
    names: list[str]
    means: Floats
    scales: Floats
    inner: Floats
    outer: Floats
    direct: Floats
    bias: Floats
    importances: Floats

    def correct(self, inputs: Floats) -> Floats:
        """From standardised (queries, candidates, names), what to add to each candidate's log-odds."""
        corrections = self.forward(inputs)[0]
        return corrections - corrections.mean(axis=1, keepdims=True)

    def standardise(self, features: Floats) -> Floats:
        """Centre, scale and clip the features, in place."""
        features -= self.means
        features *= self.scales
        return np.clip(features, -LIMIT, LIMIT, out=features)

    def forward(self, inputs: Floats) -> tuple[Floats, Floats]:
        """From standardised (..., features), the corrections and the hidden layer."""
        hidden = inputs @ self.inner
        hidden += self.bias
        np.maximum(hidden, 0, out=hidden)
        return hidden @ self.outer + inputs @ self.direct, hidden


def train_second_pass(parts: list[tuple[Candidates, Floats]], random: np.random.Generator) -> SecondPass:
    """Train by softmax over each turn's candidates. `parts` are batches of candidates with their labels.

    It starts from no correction and takes steps in proportion to the turns, so few turns change little.
    """
    names = parts[0][0].names
    features = np.concatenate([found.features for found, _ in parts])
    first = np.concatenate([found.first for found, _ in parts])
    labels = np.concatenate([wanted for _, wanted in parts])
    sample = features[:: len(features) // 1000 + 1].reshape(-1, len(names))
    spread = sample.std(axis=0, dtype=np.float64).astype(np.float32)
    network = SecondPass(
        names,
        sample.mean(axis=0, dtype=np.float64).astype(np.float32),
        (spread > 1e-4) / np.maximum(spread, np.float32(0.1)),
        random.standard_normal((len(names), HIDDEN), np.float32) * np.float32(len(names) ** -0.5),
        *(np.zeros(size, np.float32) for size in (HIDDEN, len(names), HIDDEN, len(names))),
    )
    network.standardise(features)
    adam = Adam([network.inner, network.outer, network.direct, network.bias], DECAY)
    order = np.concatenate([random.permutation(len(features)) for _ in range(EPOCHS)])
    for start in range(0, len(order), BATCH):
        rows = order[start : start + BATCH]
        inputs = features[rows].reshape(-1, len(names))
        corrections, hidden = network.forward(inputs)
        chances = softmax(first[rows] + corrections.reshape(len(rows), -1))
        errors = (chances * labels[rows].sum(axis=1, keepdims=True) - labels[rows]).ravel()
        d_outer = errors @ hidden
        active = np.sign(hidden, out=hidden)
        d_inner = (inputs * errors[:, None]).T @ active * network.outer
        gradients = [d_inner, d_outer, errors @ inputs, errors @ active * network.outer]
        adam.step(gradients, RATE * (1 - start / len(order)))
    some = features[:: len(features) // 200 + 1]
    whole = network.correct(some)
    network.importances[:] = [
        (network.correct(some * (1 - held)) - whole).std() for held in np.eye(len(names), dtype=np.float32)
    ]
    return network
