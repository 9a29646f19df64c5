"""The final list: the retriever's items and the LLM's, in order, each with its reasons."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from crag_assets.dialogue.lists import Entry
from crag_assets.dialogue.query import Query, Retriever
from crag_assets.retrievers.retrieve import top_items
from crag_assets.serving.answer import Recommendation
from crag_assets.serving.artefacts import Artefacts
from crag_assets.serving.wishes import Wish

_RATINGS = {
    2: "an excellent fit",
    1: "a good fit",
    0: "a middling fit",
    -1: "a poor fit",
    -2: "plainly wrong",
}


@dataclass(frozen=True)
class Pick:
    item_id: str
    source: Literal["retriever", "llm", "popularity", "step"]
    reflection: bool | None = None
    rating: int | None = None


def retrieve(
    artefacts: Artefacts, first: Retriever, query: Query, barred: Collection[str], k: int
) -> list[Pick]:
    """The `first` retriever's best, filled up with the most liked."""
    picks: dict[str, Pick] = {}
    for retriever in (first, artefacts.popularity):
        # Barred items are not passed as named, which a ranker would take for part of the dialogue.
        catalog = retriever.catalog
        depth = min(len(catalog), k + len(barred) + max(0, len(catalog) - len(artefacts.titles)))
        for column in top_items(retriever, [query], depth)[0][0].tolist():
            if column >= 0 and (item_id := catalog[column]) not in barred and item_id in artefacts.titles:
                picks.setdefault(
                    item_id, Pick(item_id, "popularity" if retriever is artefacts.popularity else "retriever")
                )
            if len(picks) == k:
                return list(picks.values())
    return list(picks.values())


def scored(retriever: Retriever, query: Query, picks: Sequence[Pick]) -> list[Entry]:
    """As a run's `retrievals` hold them."""
    scores = dict(zip(retriever.catalog, retriever.score([query])[0].tolist(), strict=True))
    return [Entry(pick.item_id, score=scores.get(pick.item_id, 0.0)) for pick in picks]


def merge(
    retrieved: Sequence[Pick], verdicts: Sequence[Entry], listed: Sequence[Entry], barred: Collection[str]
) -> list[Pick]:
    """The LLM's list as it was measured, then what else was retrieved. What reflection rejected comes last."""
    keep = {entry.item_id: entry.keep for entry in verdicts}
    known = {pick.item_id: replace(pick, reflection=keep.get(pick.item_id)) for pick in retrieved}
    picks: dict[str, Pick] = {}
    for entry in listed:
        if entry.item_id and entry.item_id not in barred:
            pick = known.get(entry.item_id) or Pick(entry.item_id, "llm")
            picks.setdefault(entry.item_id, replace(pick, rating=_rating(entry)))
    rest = [pick for item_id, pick in known.items() if item_id not in picks and item_id not in barred]
    return [*picks.values(), *sorted(rest, key=lambda pick: pick.reflection is False)]


def only_listed(picks: Sequence[Pick], listed: Sequence[Entry], asked_llm: bool) -> list[Pick]:
    """For a system of the user's, since filling its list up would bring back what a step took out."""
    ids = {entry.item_id for entry in listed}
    kept = (pick for pick in picks if pick.item_id in ids)
    return [replace(pick, source="step") if pick.source == "llm" and not asked_llm else pick for pick in kept]


def _rating(entry: Entry) -> int | None:
    """Only reranking gives a `listed_rank`. Any other score is a retriever's or a user's step's."""
    return None if entry.score is None or entry.listed_rank is None else int(entry.score)


def explain(
    picks: Sequence[Pick],
    artefacts: Artefacts,
    name: str,
    query: Query,
    wish: Wish,
    remembered: Collection[str],
) -> list[Recommendation]:
    ids = [pick.item_id for pick in picks]
    because = getattr(artefacts.retriever(name), "because", None)
    causes = because(query.liked, ids) if because and query.liked else [None] * len(ids)
    explained = []
    for pick, cause in zip(picks, causes, strict=True):
        item, reasons = artefacts.items[pick.item_id], []
        if cause:
            aside = ", which you liked before" if cause in remembered else ", a guess at your taste"
            reasons.append(f"goes with {artefacts.items[cause].label}{aside * (cause in query.seeds)}")
        matches = list(wish.matches(item))
        reasons += [reason for _, reason in matches]
        if pick.source == "llm":
            reasons.insert(0, "the LLM's own idea")
        elif pick.source == "step":
            reasons.insert(0, "added by one of the system's steps")
        elif not reasons:
            reasons.append(_plain_reason(pick, artefacts, name))
        if pick.reflection is not None:
            reasons.append(f"reflection found it {'fitting' if pick.reflection else 'unfitting'}")
        if pick.rating is not None:
            reasons.append(f"reranked as {_RATINGS[pick.rating]}")
        words = [*dict.fromkeys(word for words, _ in matches for word in words)]
        explained.append(
            Recommendation(**vars(item) | vars(pick), because=cause, words=words, reasons=reasons)
        )
    return explained


def _plain_reason(pick: Pick, artefacts: Artefacts, retriever: str) -> str:
    if pick.item_id in artefacts.widely_liked:
        return "widely liked"
    return "the next most liked" if pick.source == "popularity" else f"{retriever} scores it high"
