"""All that a ranker knows."""

from dataclasses import dataclass

from scipy import sparse

from crag_assets.retrievers.matrix import Floats, unit_rows
from crag_assets.retrievers.ranker.content import Content
from crag_assets.retrievers.ranker.encoder import Encoder
from crag_assets.retrievers.ranker.reading import Reading


@dataclass(frozen=True)
class Crowd:
    """What a set of users, or of dialogues, likes."""

    likes: Floats
    """For each item of the catalogue."""
    ease: sparse.csr_array
    """(items, catalogue): the strongest weights."""


@dataclass(frozen=True)
class Habits:
    """What the training dialogues did."""

    crowd: Crowd
    popularity: dict[str, Floats]
    """For each item of the catalogue: among seekers, as the first named, and over ever shorter times."""
    after: dict[str, dict[str, sparse.csr_array]]
    """For each of the `cues` and each span of time, (the cue's columns, catalogue): how often an item follows."""
    before: sparse.csr_array
    """(items, catalogue): how often the second comes before the first."""


@dataclass(frozen=True)
class Learnt:
    """All that comes from dialogues."""

    habits: Habits
    encoder: Encoder
    trust: float
    """The encoder's share of the first pass, which rises with the number of training turns."""


@dataclass(frozen=True)
class Signals:
    content: Content
    fame: Floats
    """For each item of the catalogue, the log of its popularity outside the dialogues, less the highest."""
    outside: Crowd
    learnt: Learnt | None = None


def cues(reading: Reading, content: Content) -> dict[str, sparse.csr_array]:
    """The parts of a dialogue after which items are counted."""
    return {
        "items": reading.recent,
        "last_items": reading.last,
        "wishes": sparse.csr_array(reading.wanted),
        "genres": sparse.csr_array(unit_rows(reading.last, norm=1) @ content.unit_genres),
    }
