"""Settings of the retrievers. They stand apart, so that reading an experiment loads no numerical library."""

from typing import Literal

from pydantic import Field

from crag_assets.config import Config


class CatalogConfig(Config):
    source: Literal["training", "items"] = "training"
    """What may be recommended: the items liked in training data, or every item."""
    min_count: int = Field(1, ge=1)
    """With `training`, how often an item must have been liked."""
    max_items: int = Field(20_000, ge=1)
    """The most items that can be recommended. The most liked are kept."""


class EaseConfig(Config):
    l2_penalty: float | None = Field(None, ge=0.01)
    """The ridge penalty λ. By default it is chosen between 1 and 30,000 by Recall@20 on the validation turns,
    or, without dialogues, on a held-out fifth of the users and the 5,000 most liked items."""
    popularity_exponent: float = Field(0.0, ge=-4, le=4)
    """Each item's scores are divided by its likes to this power. Above 0 favours little-known items."""
    recency_exponent: float = Field(0.0, ge=0, le=4)
    """Each item's scores are multiplied by the recent share of its likes, to this power."""
    recent_share: float = Field(0.1, gt=0, le=1)
    """The newest part of all likes that counts as recent. Undated likes are taken in the table's order."""
    max_items: int = Field(30_000, ge=2)
    """Only this many of the most liked items are fitted. The weights take 4 bytes for each pair of such an
    item and a catalogue item, and a fit that needs more than the free memory is refused."""


class RankerConfig(Config):
    candidates: int = Field(200, ge=10, le=2000)
    """How many of the best items the second pass rescores. The others follow in the first pass's order."""
    dimensions: int = Field(80, ge=4, le=512)
    """Length of each dialogue encoder's vectors."""
    encoders: int = Field(3, ge=1, le=16)
    """Dialogue encoders to train and average. They take most of the time; each adds less than the last."""
    max_turns: int = Field(100_000, ge=100)
    """The most training turns that name an item. The newest dialogues are used."""
    max_items: int = Field(4_000, ge=2)
    """How many of the most liked items get EASE weights within the ranker."""
    seed: int = Field(0, ge=0)
    """Seeds the initial weights and the order of training."""
