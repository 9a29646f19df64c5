"""What a fitted ranker knows about items, outside users and the training dialogues."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

from scipy import sparse

from crag_assets.retrievers.matrix import Floats, unit_rows
from crag_assets.retrievers.ranker.content import Content
from crag_assets.retrievers.ranker.encoder import DialogueEncoder
from crag_assets.retrievers.ranker.queries import Examples, Extras, QueryBatch
from crag_assets.retrievers.ranker.text_counts import TextCounts
from crag_assets.retrievers.ranker.utterances import Utterances


@dataclass(frozen=True)
class LikeCounts:
    """What a set of users, or of dialogues, likes."""

    likes: Floats
    """The number of likes of each item of the catalogue."""
    ease: sparse.csr_array
    """(items, catalogue): the strongest weights."""


@dataclass(frozen=True)
class DialogueCounts:
    """What the training dialogues did."""

    crowd: LikeCounts
    """The likes, with each dialogue counted as one user."""
    popularity: dict[str, Floats]
    """For each item of the catalogue: among seekers, as the first named, and over ever shorter times."""
    after: dict[str, dict[str, sparse.csr_array]]
    """For each of the `cues` and each span of time, (the cue's columns, catalogue): how often an item follows."""
    before: sparse.csr_array
    """(items, catalogue): how often the second comes before the first."""


@dataclass(frozen=True)
class Learnt:
    """All that was learnt from dialogues."""

    habits: DialogueCounts
    encoder: DialogueEncoder
    trust: float
    """The encoder's share of the first pass, which rises with the number of training turns."""
    text: TextCounts | None = None
    """Rankers that earlier versions stored have none."""


@dataclass(frozen=True)
class Signals:
    """Everything from which evidence is computed. A variant of the ranker adds to it by overriding the methods."""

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
