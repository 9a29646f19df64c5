"""The settings of memory search."""

from pydantic import Field

from crag_assets.config import Config


class SearchConfig(Config):
    depth: int = Field(30, ge=1, le=1000)
    """Memories to keep for each question."""
    shortlist: int = Field(30, ge=1, le=10_000)
    """Memories that `hybrid` matches token by token for each question, or `depth` if that is more."""
    folds: int = Field(10, ge=2)
    """For `hybrid_fitted`: users are split into this many groups, each ranked by a model fitted to the rest."""
