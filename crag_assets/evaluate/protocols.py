"""The rules of scoring, by name."""

from dataclasses import dataclass
from typing import Literal

CUTOFFS = (1, 5, 10, 15, 20, 50)

ProtocolName = Literal["default", "crag", "he", "he_unfiltered", "he_seen", "he_unfiltered_seen"]
Family = Literal["default", "crag", "he"]


@dataclass(frozen=True)
class Protocol:
    family: Family
    """Protocols of one family share their turns, targets and catalogue."""
    filtered: bool = True
    """He et al.: drop a title that is more than two edits from every known name."""
    exclude_seen: bool = True


PROTOCOLS: dict[ProtocolName, Protocol] = {
    "default": Protocol("default"),
    "crag": Protocol("crag"),
    "he": Protocol("he"),
    "he_unfiltered": Protocol("he", filtered=False),
    "he_seen": Protocol("he", exclude_seen=False),
    "he_unfiltered_seen": Protocol("he", filtered=False, exclude_seen=False),
}
