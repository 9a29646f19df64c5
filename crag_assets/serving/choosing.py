"""The final list: the retriever's items and the LLM's, in order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from crag_assets.dialogue.lists import Entry


@dataclass(frozen=True)
class Pick:
    """An item of the final list, with where it came from and any verdicts of the LLM."""

    item_id: str
    source: Literal["retriever", "llm", "popularity", "step"]
    reflection: bool | None = None
    rating: int | None = None


def merge(
    retrieved: Sequence[Pick],
    verdicts: Sequence[Entry],
    listed: Sequence[Entry],
    is_allowed: Callable[[str], bool],
) -> list[Pick]:
    """The LLM's list as it was measured, then what else was retrieved. What reflection rejected comes last."""
    keep = {entry.item_id: entry.keep for entry in verdicts}
    known = {pick.item_id: replace(pick, reflection=keep.get(pick.item_id)) for pick in retrieved}
    picks: dict[str, Pick] = {}
    for entry in listed:
        if entry.item_id and is_allowed(entry.item_id):
            pick = known.get(entry.item_id) or Pick(entry.item_id, "llm")
            picks.setdefault(entry.item_id, replace(pick, rating=_rating(entry)))
    rest = [pick for item_id, pick in known.items() if item_id not in picks and is_allowed(item_id)]
    return [*picks.values(), *sorted(rest, key=lambda pick: pick.reflection is False)]


def only_listed(picks: Sequence[Pick], listed: Sequence[Entry], asked_llm: bool) -> list[Pick]:
    """Keep only the `listed` items. Filling up the list of a user's system would bring back what a step took out."""
    ids = {entry.item_id for entry in listed}
    kept = (pick for pick in picks if pick.item_id in ids)
    return [replace(pick, source="step") if pick.source == "llm" and not asked_llm else pick for pick in kept]


def _rating(entry: Entry) -> int | None:
    """Only reranking gives a `listed_rank`. Any other score is a retriever's or a user's step's."""
    return None if entry.score is None or entry.listed_rank is None else int(entry.score)
