"""Settings of the learned retriever."""

from pydantic import Field

from crag_assets.config import Config


class RankerConfig(Config):
    candidates: int = Field(200, ge=10, le=2000)
    """Items per query that get the full set of features. The others follow, in the first pass's order."""
    dimensions: int = Field(80, ge=4, le=512)
    """Length of each dialogue encoder's vectors."""
    encoders: int = Field(3, ge=1, le=16)
    """Dialogue encoders to train and average. They take most of the time; each adds less than the last."""
    max_turns: int = Field(100_000, ge=100)
    """Only the newest dialogues are learnt from, up to this many turns that name an item."""
    max_items: int = Field(4_000, ge=2)
    """The most liked items, that get EASE weights within the ranker."""
    seed: int = Field(0, ge=0)
    """Seeds the initial weights and the order of training."""
