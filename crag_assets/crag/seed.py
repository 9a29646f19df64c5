"""In seeding, the model guesses some likes for a dialogue that has none, so that there is something to retrieve
from."""

from collections.abc import Sequence
from dataclasses import replace

from crag_assets.config import Config
from crag_assets.crag.catalog import Catalog
from crag_assets.crag.listing import ask_for_titles
from crag_assets.crag.prompting import Prompt
from crag_assets.crag.step import SystemStep
from crag_assets.dialogue.query import Query
from crag_assets.llm.messages import Ask
from crag_assets.store.tables.recommending import QUERIES

SEEDS = 5


class SeedPrompts(Config):
    guess: str = (
        "The person in this conversation has not named any {item} that they like. "
        "From what they ask for, name {n} well-known {item}s that they probably do like."
    )
    """The instruction that asks for items that the seeker probably likes, when the dialogue names none."""


def guess_seeds(queries: Sequence[Query], catalog: Catalog, ask: Ask, prompt: Prompt) -> list[Query]:
    """Return the queries with the guessed likes added. The other steps return lists instead."""
    empty = [query for query in queries if query.status == "ok" and not query.liked]
    guessed = ask_for_titles(empty, catalog, ask, prompt, SEEDS)

    def seeded(query: Query) -> Query:
        entries, status = guessed[query.turn_id]
        ids = dict.fromkeys(each.item_id for each in entries)
        seeds = [item_id for item_id in ids if item_id and item_id not in query.named]
        return replace(query, liked=seeds, seeds=seeds, status=status)

    return [seeded(query) if query.turn_id in guessed else query for query in queries]


STEP = SystemStep("guess", SeedPrompts, QUERIES, guess_seeds, writes=True, count=SEEDS)
