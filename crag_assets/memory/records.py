"""What comes out of a `Memory`."""

from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any, Literal

import msgspec

from crag_assets.memory.attributes import Pairs, unpack

Kind = Literal["turn", "entity"]
AnnotationStatus = Literal["ok", "failed", "refused"]


@dataclass(frozen=True, slots=True)
class Record:
    """One memory."""

    id: str
    text: str
    kind: Kind
    time: datetime
    speaker: str | None = None
    session: str | None = None
    pairs: Pairs = ()
    """Its attributes' names and values as text, in order. A name may repeat."""
    annotation: AnnotationStatus | None = None
    """How the model's annotation went; None if it was not asked."""
    score: float | None = None
    """In a search's results: higher is better. Scores of different searches do not compare."""
    agent: str | None = None
    role: str | None = None
    """The role of the chat message that it was."""
    updated: datetime | None = None
    """When `update` wrote this version."""
    typed: str = field(default="", repr=False)
    """The attributes with their types, as `attributes.pack` writes them."""
    relevance: float | None = None
    """In a search's results: how well it matches the query, from 0 to 1, on one scale for all searches."""

    @property
    def attributes(self) -> dict[str, Any]:
        """As they were given. A name that a model gave several values has a list."""
        return unpack(self.pairs, self.typed)

    def to_dict(self) -> dict[str, Any]:
        """JSON's types only, so dates are ISO 8601 text. `add_many` takes it back."""
        shown = {
            one.name: getattr(self, one.name) for one in fields(self) if one.name not in ("pairs", "typed")
        }
        return msgspec.to_builtins(shown | {"attributes": self.attributes})

    def to_json(self) -> str:
        return msgspec.json.encode(self.to_dict()).decode()
