"""The second pass: the first one's best items, and their features."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from crag_assets.retrievers.matrix import Floats, top_columns, unit_rows
from crag_assets.retrievers.ranker.first_pass import genre_fit, likeness, taste, word_matches
from crag_assets.retrievers.ranker.reading import SHAPE, Reading
from crag_assets.retrievers.ranker.signals import Signals, cues


def batches(queries: int, catalog_size: int) -> list[slice]:
    """Each holds some thirty matrices of scores at once, so it is kept to a million cells."""
    step = max(1, min(256, 2**20 // catalog_size))
    return [slice(start, start + step) for start in range(0, queries, step)]


@dataclass(frozen=True)
class Candidates:
    columns: NDArray[np.intp]
    """(queries, candidates)."""
    names: list[str]
    features: Floats
    """(queries, candidates, names)."""


def find_candidates(
    signals: Signals, reading: Reading, scores: Floats, evidence: dict[str, Floats], count: int
) -> Candidates:
    """`scores` and `evidence` are the first pass's."""
    assert signals.learnt
    content, habits = signals.content, signals.learnt.habits
    columns = top_columns(scores, count)
    cells = columns + scores.shape[1] * np.arange(len(columns))[:, None]

    def gather(values: Floats) -> Floats:
        return values.take(columns if len(values) == 1 else cells)

    liked, last, seekers = taste(reading), unit_rows(reading.last, norm=1), unit_rows(reading.seekers, norm=1)
    evidence = {
        **evidence,
        **likeness("last", last, content),
        **word_matches("offered", reading.offered, content),
        "last_asked_genres": genre_fit(reading.last_wanted, content),
        "seekers_genres": seekers @ content.unit_genres @ content.unit_genres[: content.catalog_size].T,
    }
    found = {name: gather(values) for name, values in evidence.items()}
    for name in ("prior", "encoder"):
        found[name] -= found[name].mean(axis=1, keepdims=True)
    found["first_pass"] = np.maximum(gather(scores) - scores.max(axis=1, keepdims=True), -12)
    found["doubt"] = np.log(np.exp(found["first_pass"]).sum(axis=1, keepdims=True))

    together = {
        "ease_recent": liked @ habits.crowd.ease,
        "ease_all": reading.liked @ habits.crowd.ease,
        "ease_last": last @ habits.crowd.ease,
        "ease_seekers": seekers @ habits.crowd.ease,
        "before_items": liked @ habits.before,
    }
    for cue, given in cues(reading, content).items():
        shares = unit_rows(given, norm=1)
        together |= {
            f"after_{cue}_{memory}": shares @ chances for memory, chances in habits.after[cue].items()
        }
    found |= {name: np.log1p(500 * gather(chances.toarray())) for name, chances in together.items()}
    found |= {f"popular_{name}": measure[columns] for name, measure in habits.popularity.items()}
    found["liked_are_popular"] = (liked[:, : content.catalog_size] @ habits.popularity["ever"])[:, None]

    years = content.years[columns]
    gaps = [np.nan_to_num(years - _mean_year(view, content.years)) for view in (liked, last)]
    found |= {
        "age": np.nan_to_num(np.log1p(content.newest_year - years), nan=3),
        "years_from_liked": np.log1p(np.abs(gaps[0])),
        "years_from_last": np.log1p(np.abs(gaps[1])),
        "later_than_last": np.tanh(gaps[1] / 3),
        "has_period": ~np.isnan(reading.period[:, :1]),
        "has_wish": reading.wanted.max(axis=1, keepdims=True, initial=0),
        "has_items": liked.sum(axis=1)[:, None],
        **{name: reading.shape[:, [n]] for n, name in enumerate(SHAPE)},
    }
    features = np.stack(np.broadcast_arrays(*found.values()), dtype=np.float32)
    return Candidates(columns, list(found), np.ascontiguousarray(np.moveaxis(features, 0, -1)))


def _mean_year(liked: sparse.csr_array, years: Floats) -> Floats:
    known = liked @ ~np.isnan(years)
    return (liked @ np.nan_to_num(years) / np.where(known > 0, known, np.nan))[:, None]
