"""CRAG's LLM steps (Zhu et al., 2025), for a batch of dialogues. The pipeline and the server both call these.

A turn that has failed is passed on as failed, and costs nothing more.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from crag_assets.linking.replies import are_sentences, parse_titles
from crag_assets.llm.messages import Ask, Request
from crag_assets.llm.usable import UnusableReply, ask_whole, is_refusal
from crag_assets.recommend.config import SEEDS, Wording
from crag_assets.recommend.judging import Candidate, Case, judge
from crag_assets.recommend.listings import Entry, Listing, Listings
from crag_assets.recommend.prompting import one_line, titles_request
from crag_assets.recommend.query import Query
from crag_assets.recommend.shelf import Shelf

VERDICTS = range(2)
SCORES = range(-2, 3)


def guess_seeds(queries: Sequence[Query], shelf: Shelf, ask: Ask, wording: Wording) -> list[Query]:
    """Give each dialogue that likes nothing some items that its seeker probably likes."""
    empty = [query for query in queries if query.status == "ok" and not query.liked]
    guessed = {}
    requests = [titles_request(query, wording, SEEDS) for query in empty]
    for query, (entries, status) in zip(empty, _listed(ask, requests, shelf, SEEDS), strict=True):
        seeds = [
            *dict.fromkeys(
                each.item_id for each in entries if each.item_id and each.item_id not in query.named
            )
        ]
        guessed[query.turn_id] = replace(query, liked=seeds, seeds=seeds, status=status)
    return [guessed.get(query.turn_id, query) for query in queries]


def reflect(
    queries: Sequence[Query],
    retrieved: Listings,
    titles: Mapping[str, str],
    ask: Ask,
    wording: Wording,
    about: Mapping[str, str] | None = None,
) -> Listings:
    """Mark each retrieved item for whether it suits the dialogue."""

    def candidate(entry: Entry) -> Candidate:
        return Candidate(titles[entry.item_id or ""], (about or {}).get(entry.item_id or "", ""))

    def marked(entries: Sequence[Entry], scores: Sequence[int | None]) -> list[Entry]:
        return [
            Entry(entry.item_id, keep=None if score is None else bool(score))
            for entry, score in zip(entries, scores, strict=True)
        ]

    return _judged(queries, retrieved, candidate, marked, ask, wording, VERDICTS)


def recommend(
    queries: Sequence[Query],
    hints: Mapping[str, str],
    statuses: Mapping[str, str],
    shelf: Shelf,
    ask: Ask,
    wording: Wording,
    n: int,
    may_be_short: bool = False,
) -> Listings:
    """Have the model list `n` titles. With no hint for a turn, the prompt is the zero-shot one."""
    listings = {query.turn_id: Listing((), statuses.get(query.turn_id, query.status)) for query in queries}
    asked = [query for query in queries if listings[query.turn_id].status == "ok"]
    requests = [titles_request(query, wording, n, hints.get(query.turn_id, "")) for query in asked]
    listed = _listed(ask, requests, shelf, 1 if may_be_short else n)
    return listings | {query.turn_id: listing for query, listing in zip(asked, listed, strict=True)}


def hints_from(
    retrieved: Listings,
    shown: Mapping[str, str],
    opening: str,
    ending: str,
    reflected: bool,
    separator: str = "; ",
) -> dict[str, str]:
    """What the prompt says of each turn's retrieved items; after reflection, of the survivors alone."""
    hints = {}
    for turn_id, (entries, _) in retrieved.items():
        lines = [one_line(shown[each.item_id or ""]) for each in entries if each.keep or not reflected]
        if lines:
            hints[turn_id] = f"{opening}\n{separator.join(lines)}\n{ending}"
    return hints


def score_titles(queries: Sequence[Query], listed: Listings, ask: Ask, wording: Wording) -> Listings:
    """Have the model score each listed title. The order stays as it is."""

    def scored(entries: Sequence[Entry], scores: Sequence[int | None]) -> list[Entry]:
        return [entry._replace(score=score) for entry, score in zip(entries, scores, strict=True)]

    return _judged(queries, listed, lambda entry: Candidate(entry.title or ""), scored, ask, wording, SCORES)


def order_by_score(listed: Listings, scored: Listings) -> Listings:
    """A stable sort. The few titles that a reply may pass over count as middling, and so keep a place."""
    ordered = {}
    for turn_id, (entries, status) in listed.items():
        status = scored[turn_id].status if status == "ok" else status
        scores = {entry.title: entry.score for entry in scored[turn_id].entries}
        placed = [
            Entry(entry.item_id, entry.title, entry.in_catalog, scores.get(entry.title), None, rank)
            for rank, entry in enumerate(entries if status == "ok" else (), 1)
        ]
        ordered[turn_id] = Listing(sorted(placed, key=lambda entry: -(entry.score or 0)), status)
    return ordered


def _listed(ask: Ask, requests: Sequence[Request], shelf: Shelf, n: int) -> list[Listing]:
    def read(reply: str, _: int) -> list[str]:
        written = parse_titles(reply)
        titles = [*dict.fromkeys(written)]
        is_prose = are_sentences(titles) or (len(titles) == 1 and is_refusal(reply))
        # Some items do have sentences for titles.
        if not titles or (is_prose and set(shelf.titles.values()).isdisjoint(titles)):
            raise UnusableReply("the reply is no list of titles")
        if 2 * (len(written) if len(titles) > 1 else 1) < n:
            raise UnusableReply(f"the reply lists fewer than half of the {n} titles that were asked for")
        return written

    outcomes = ask_whole(ask, requests, read)
    lists = shelf.entries([outcome.answer or [] for outcome in outcomes], [each.subject for each in requests])
    return [
        Listing([*dict.fromkeys(entries)], outcome.status)
        for outcome, entries in zip(outcomes, lists, strict=True)
    ]


def _judged(
    queries: Sequence[Query],
    listings: Listings,
    candidate: Callable[[Entry], Candidate],
    combine: Callable[[Sequence[Entry], Sequence[int | None]], list[Entry]],
    ask: Ask,
    wording: Wording,
    scale: range,
) -> Listings:
    cases = [
        Case(query, [candidate(entry) for entry in listings[query.turn_id].entries]) for query in queries
    ]
    judged = {}
    for query, outcome in zip(queries, judge(ask, cases, wording, scale), strict=True):
        entries, earlier = listings[query.turn_id]
        status = outcome.status if earlier == "ok" else earlier
        judged[query.turn_id] = Listing(combine(entries, outcome.answers) if status == "ok" else (), status)
    return judged
