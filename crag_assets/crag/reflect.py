"""In context reflection, the model judges whether each retrieved item suits the dialogue."""

from collections.abc import Mapping, Sequence

from crag_assets.config import Config
from crag_assets.crag.judging import PROBABILITY, Candidate, judge_lists
from crag_assets.crag.prompting import Prompt
from crag_assets.crag.step import SystemStep
from crag_assets.dialogue.lists import Entry, Listings
from crag_assets.dialogue.query import Query
from crag_assets.llm.messages import Ask
from crag_assets.store.schema import BOOL, Column
from crag_assets.store.tables.recommending import list_table

VERDICTS = range(2)
REFLECTIONS = list_table(
    "reflections",
    "One row per turn and retrieved item, with the model's verdict on whether it suits the dialogue.",
    Column("keep", BOOL, "Whether the item is kept. Null if the reply skipped it, which drops it too."),
    PROBABILITY,
)


class ReflectPrompts(Config):
    reflect: str = (
        "You check suggestions for someone who wants a {item}. For each candidate, decide whether it suits "
        "what they ask for in the conversation: 1 if it does, 0 if it does not."
    )
    """The instruction that asks whether each retrieved item suits the dialogue."""


def reflect(
    queries: Sequence[Query],
    lists: Listings,
    titles: Mapping[str, str],
    ask: Ask,
    prompt: Prompt,
    attributes: Mapping[str, str] | None = None,
) -> Listings:
    def candidate(entry: Entry) -> Candidate:
        return Candidate(titles[entry.item_id or ""], (attributes or {}).get(entry.item_id or "", ""))

    def marked(entry: Entry, score: int | None) -> Entry:
        return Entry(entry.item_id, keep=None if score is None else bool(score))

    return judge_lists(queries, lists, candidate, marked, ask, prompt, VERDICTS)


STEP = SystemStep("reflect", ReflectPrompts, REFLECTIONS, reflect, is_per_item=True)
