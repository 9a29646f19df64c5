"""What a reader makes of one message."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from crag_assets.linking.finder import Found
from crag_assets.serving.request import Intent, Part, Statement


class Phrase(NamedTuple):
    """A part of the text that says something of the request."""

    start: int
    end: int
    part: Part | None
    """The part of the request that it is about, or None if the catalogue cannot check it."""
    values: tuple[Any, ...]
    """The values of the statements that were made of it. A hint has its word here."""
    is_wish: bool


@dataclass(frozen=True)
class Reading:
    """What one message says."""

    text: str
    """The message, with references such as "the second one" replaced by titles."""
    intent: Intent
    found: Sequence[Found] = ()
    attitudes: dict[str, int] = field(default_factory=dict)
    statements: Sequence[Statement] = ()
    phrases: Sequence[Phrase] = ()
    hints: Sequence[Phrase] = ()
    """Its other uncommon words, which a ranker may find in titles and descriptions."""
    notices: Sequence[str] = ()
    unknown_titles: Sequence[str] = ()
    unchecked: Sequence[str] = ()
    """Wishes that the catalogue cannot check, as they were typed."""
    is_small_talk: bool = False
    """Whether it has only words of asking, so that no LLM need read it."""


@dataclass
class Notes:
    """The parts of a `Reading` that are collected while its clauses are read."""

    phrases: list[Phrase] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    unknown_titles: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
