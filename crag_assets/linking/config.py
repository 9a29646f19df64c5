"""Settings for text matching."""

from pydantic import Field

from crag_assets.config import Config


class LinkerConfig(Config):
    """How titles and raw text are matched to items with no LLM."""

    max_typos: int = Field(3, ge=0, le=5)
    """The most edits that a long title may be off by. Short titles are allowed fewer."""
    year_tolerance: int = Field(2, ge=0)
    """How far a stated year may lie from an item's own. Further off, it means another item."""
    min_confidence: float = Field(0.5, ge=0.1, lt=1)
    """How sure a match in raw text must be to count as a mention."""
