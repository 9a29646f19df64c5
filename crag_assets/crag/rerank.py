"""In reranking, the model scores each listed title, and a stable sort orders them by score.

The model is asked for scores and not for a new order, since it drops and invents titles when it reorders a list.
"""

from collections.abc import Sequence

from crag_assets.config import Config
from crag_assets.crag.judging import PROBABILITY, Candidate, judge_lists
from crag_assets.crag.prompting import Prompt
from crag_assets.crag.step import SystemStep
from crag_assets.dialogue.lists import Entry, Listing, Listings
from crag_assets.dialogue.query import Query
from crag_assets.llm.messages import Ask
from crag_assets.store.schema import INT, Column
from crag_assets.store.tables.recommending import IN_CATALOG, WRITTEN_TITLE, list_table

SCORES = range(-2, 3)
RERANKS = list_table(
    "reranks",
    "One row per turn and listed title, in the order of the model's scores.",
    WRITTEN_TITLE,
    IN_CATALOG,
    Column("score", INT, "From -2 to 2. Null if the reply skipped it; it then sorts as 0."),
    Column("listed_rank", INT, "Its rank in `recommendations`."),
    PROBABILITY,
)


class RerankPrompts(Config):
    rerank: str = (
        "You rate {item} recommendations. Score each candidate for the person in the conversation: "
        "2 is an excellent fit, 1 good, 0 middling, -1 poor and -2 plainly wrong."
    )
    """The instruction that asks for a score for each listed title."""


def rerank(queries: Sequence[Query], lists: Listings, ask: Ask, prompt: Prompt) -> Listings:
    def scored(entry: Entry, score: int | None) -> Entry:
        return entry._replace(score=score)

    judged = judge_lists(
        queries, lists, lambda entry: Candidate(entry.title or ""), scored, ask, prompt, SCORES
    )
    return order_by_score(lists, judged)


def order_by_score(listed: Listings, scored: Listings) -> Listings:
    """Sort each list by its titles' scores in `scored`. A title that the reply skipped counts as 0."""
    ordered = {}
    for turn_id, (entries, status) in listed.items():
        status = scored[turn_id].status if status == "ok" else status
        verdicts = {entry.title: entry for entry in scored[turn_id].entries}
        placed = [
            Entry(
                entry.item_id, entry.title, entry.in_catalog, verdict.score, None, rank, verdict.probability
            )
            for rank, entry in enumerate(entries if status == "ok" else (), 1)
            for verdict in [verdicts.get(entry.title, Entry())]
        ]
        ordered[turn_id] = Listing(sorted(placed, key=_sort_key, reverse=True), status)
    return ordered


def _sort_key(entry: Entry) -> tuple[float, float]:
    return entry.score or 0, 0.5 if entry.probability is None else entry.probability


STEP = SystemStep("rerank", RerankPrompts, RERANKS, rerank, from_pool=order_by_score, takes_any_title=True)
