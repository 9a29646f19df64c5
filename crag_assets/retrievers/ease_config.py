"""Settings of EASE."""

from pydantic import Field

from crag_assets.config import Config


class EaseConfig(Config):
    l2_penalty: float | None = Field(None, ge=0.01)
    """The ridge penalty λ. Left out, it is chosen by Recall@20 on validation data."""
    popularity_exponent: float = Field(0.0, ge=-4, le=4)
    """Each item's scores are divided by its likes to this power. Above 0 favours little-known items."""
    recency_exponent: float = Field(0.0, ge=0, le=4)
    """Each item's scores are multiplied by the recent share of its likes, to this power."""
    recent_share: float = Field(0.1, gt=0, le=1)
    """The newest part of all likes that counts as recent. Undated likes are taken in the table's order."""
    max_items: int = Field(30_000, ge=2)
    """Only this many of the most liked items are fitted. Memory grows with it, times the catalogue's size."""
