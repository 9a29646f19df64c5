"""In recommendation, the model lists titles for a dialogue, with any retrieved items in its prompt."""

from collections.abc import Mapping, Sequence
from typing import Literal

from crag_assets.config import Config
from crag_assets.crag.catalog import Catalog
from crag_assets.crag.listing import ask_for_titles
from crag_assets.crag.prompting import Prompt, one_line
from crag_assets.crag.step import SystemStep, empty_lists
from crag_assets.dialogue.lists import Listing, Listings
from crag_assets.dialogue.query import Query
from crag_assets.llm.messages import Ask
from crag_assets.store.tables.recommending import IN_CATALOG, WRITTEN_TITLE, list_table

Ending = Literal["rag", "rec"]
RECOMMENDATIONS = list_table(
    "recommendations", "One row per turn and title that the model listed.", WRITTEN_TITLE, IN_CATALOG
)


class RecommendPrompts(Config):
    recommend: str = (
        "You recommend {item}s. Read the conversation, and list the {n} {item}s that the recommender "
        "should suggest next, best first. Leave out any that the conversation has already named."
    )
    """The instruction that asks for the list of recommendations."""
    retrieved: str = "People who liked what is mentioned here went on to like, most often first:"
    """The text that introduces the retrieved items."""
    similar: str = "These {item}s have descriptions close to the conversation:"
    """The text that introduces the retrieved descriptions in `naive_rag`."""
    rag: str = "Use these or not, as you see fit, and do not confine your list to them."
    """The text that follows the retrieved items when the ending is `rag`."""
    rec: str = "Consider recommending these."
    """The text that follows the retrieved items when the ending is `rec`."""


def recommend(
    queries: Sequence[Query],
    catalog: Catalog,
    ask: Ask,
    prompt: Prompt,
    n: int,
    lists: Listings | None = None,
    opening: str = "",
    ending: str = "",
    descriptions: Mapping[str, str] | None = None,
    may_be_short: bool = False,
) -> Listings:
    """Ask for `n` titles a turn. A turn with nothing retrieved gets the zero-shot prompt, and a failed one is
    skipped."""
    names, separator = (descriptions, "\n") if descriptions else (catalog.titles, "; ")
    earlier = lists or empty_lists(queries)
    shown = {turn_id: [each.item_id or "" for each in entries] for turn_id, (entries, _) in earlier.items()}
    hints = {
        turn_id: f"{opening}\n{separator.join(one_line(names[item_id]) for item_id in ids)}\n{ending}"
        for turn_id, ids in shown.items()
        if ids
    }
    asked = [query for query in queries if earlier[query.turn_id].status == "ok"]
    listed = ask_for_titles(asked, catalog, ask, prompt, n, hints, shown, may_be_short)
    return {turn_id: listed.get(turn_id) or Listing((), status) for turn_id, (_, status) in earlier.items()}


STEP = SystemStep("recommend", RecommendPrompts, RECOMMENDATIONS, recommend, writes=True)
