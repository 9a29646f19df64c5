"""What the recommender says."""

import re
from dataclasses import dataclass, field
from typing import Literal

from crag_assets.serving.items import Item
from crag_assets.serving.request import UserRequest

MAX_ITEMS = 100
ATTITUDES = {-2: "hates", -1: "dislikes", 0: "mentions", 1: "likes", 2: "loves"}
_NUMBERED = re.compile(r"^\d{1,3}[.)] (.*)", re.MULTILINE)
_REMARK = re.compile(r"^(?:Understood|Note): .*", re.MULTILINE)


@dataclass(frozen=True)
class Opinion(Item):
    """An item that the user named."""

    attitude: int
    """From -2 (hates) to 2 (loves)."""
    remembered: bool = False
    """True if it comes from an earlier conversation."""


@dataclass(frozen=True)
class Recommendation(Item):
    """An item, and why it is offered."""

    source: Literal["retriever", "llm", "popularity", "step"]
    because: str | None
    """The id of the liked item that speaks most for it."""
    words: list[str]
    """The words of the request that it matches."""
    reflection: bool | None
    """Whether the LLM found it fitting when it was retrieved; null if it was not asked."""
    rating: int | None
    """The LLM's score in reranking, from -2 to 2."""
    reasons: list[str]
    """All of that, in words."""


@dataclass(frozen=True)
class Taste:
    """One thing that is remembered of a user."""

    kind: Literal["item", "genre"]
    name: str
    """An item's title and year, or a genre."""
    attitude: int
    """From -2 (hates) to 2 (loves)."""
    item_id: str | None = None


@dataclass
class Answer:
    """Recommendations, with what was understood of the conversation."""

    items: list[Recommendation]
    understood: list[Opinion]
    wanted: list[str]
    """The genres, period, people and audience that every item meets."""
    refused: list[str]
    """The genres, periods and people that no item has."""
    notices: list[str]
    experiment: str
    retriever: str
    system: str
    """The system that made this answer, as the experiment's metrics name it."""
    model: str | None
    """The LLM that made this answer; null if none did."""
    reply: str = ""
    """A greeting, a hint or the answer to a question. After thanks or a question, `items` is empty."""
    understanding: list[str] = field(default_factory=list)
    """All that was understood, in phrases such as `loves Up (2009)`, `wants comedy` and `no horror`."""
    request: UserRequest = field(default_factory=UserRequest)
    """The same, as one structure."""
    text: str = field(default="", repr=False)
    """The answer in Markdown. To go on with a conversation, send it back as the assistant's message."""

    def __post_init__(self) -> None:
        lines = []
        for number, item in enumerate(self.items, 1):
            marker = f"{number}. "
            lines += [marker + item.label, f"{' ' * len(marker)}- {'; '.join(item.reasons)}"]
        understood = f"Understood: {'; '.join(self.understanding)}." if self.understanding else ""
        parts = [self.reply, understood, "\n".join(lines), *(f"Note: {notice}" for notice in self.notices)]
        self.text = "\n\n".join(filter(None, parts))

    def __str__(self) -> str:
        return self.text


def without_remarks(text: str) -> str:
    """An earlier answer, less what it said of the request."""
    return _REMARK.sub("", text).strip()


def listed_titles(text: str) -> list[str]:
    """The entries of the numbered list in an earlier answer."""
    return [title.strip() for title in _NUMBERED.findall(text)[:MAX_ITEMS]]
