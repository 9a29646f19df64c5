"""What the report holds, in order. A section with no rows is left out."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from crag_assets.report import score_figures, step_figures
from crag_assets.report.figures import Figure
from crag_assets.report.results import Results


class Section(NamedTuple):
    title: str
    lead: str
    analyses: tuple[str, ...]
    drawings: tuple[Callable[[Results], Iterator[Figure]], ...] = ()


_COMPARING = (
    "Whiskers are 95% intervals, from resampling whole dialogues. Compare within a card only: each has its own "
    "test cases and rules of scoring. A case on which the LLM failed scores zero."
)
_LEADERBOARD = ("leaderboard", "all_measures", "paired_tests")
_FINDINGS = (
    "Each claim of the {} paper, put to paired tests on this run. “A less B” is A's score minus B's, and brackets "
    "hold its 95% interval."
)
_COST = "What these results take from an empty cache. Under “by stage” a request that several stages share counts once."

COMPARISON = Section(
    "Against another experiment",
    "Each system's score less its counterpart's in the other experiment, on the n turns or questions that both "
    "scored. Blue differences are significant at 5%, not corrected for the number of pairs. Pairs whose labels differ "
    "are not compared, and the table says why.",
    ("comparison",),
    (score_figures.comparison,),
)

CRAG = (
    Section(
        "Leaderboard",
        "Each system reads a dialogue up to a turn in which a person recommended something, and lists what it would "
        f"recommend. The items that the person really named are the targets. {_COMPARING}",
        _LEADERBOARD,
        (score_figures.leaderboard,),
    ),
    Section(
        "Why was it missed?",
        "A target is found if it is in the first 10 of the final list. Otherwise it was outside the catalogue of "
        "items that may be recommended; or the retriever did not find it; or the LLM dropped it when it reflected on "
        "what was retrieved; or the LLM did not list it; or it is in the list, but too low. Targets are weighed as "
        "in recall, so the share that was found is Recall@10.",
        ("miss_counts",),
        (step_figures.miss_counts,),
    ),
    Section(
        "Cost",
        f"{_COST} Against recall, a system bears every request behind its lists, though not those that labelled "
        "the data set.",
        ("recall_by_cost", "cost"),
        (score_figures.recall_by_cost, step_figures.cost),
    ),
    Section("Findings", _FINDINGS.format("CRAG"), ("findings",)),
    Section(
        "Recall by K",
        "K is how many items were retrieved for the LLM. At 0 it gets none. Curves are set a little apart sideways, "
        "so that none hides another.",
        ("recall_by_k",),
        (score_figures.recall_by_k,),
    ),
    Section(
        "Kinds of turn",
        "By when the targets came out, and by whether the dialogue had named any item to retrieve from. Brackets "
        "hold the number of turns.",
        ("recency", "with_mentions"),
        (score_figures.recency, score_figures.with_mentions),
    ),
    Section(
        "Rank maps",
        "Where each item that the prompt showed ended up. A dark diagonal means that the LLM copied the list.",
        ("rank_confusion",),
        (step_figures.rank_maps,),
    ),
    Section(
        "Judgements",
        "The LLM's verdicts against what is known. The shares of each row add up to 100%, with counts below them.",
        ("reflection_confusion", "linking_confusion", "attitude_confusion"),
        (step_figures.confusions,),
    ),
    Section(
        "Habits",
        "What the lists are made of, whether or not they hit. A title that is no known item was invented, or "
        "is real and missing from this data set.",
        ("copying", "invented_titles", "popularity_bias"),
        (step_figures.habits,),
    ),
)

LINKING = (
    Section(
        "Leaderboard",
        "How well titles are found in comments and linked to items without an LLM, against labelled mentions. "
        "Link accuracy is for titles that are given. The others are for whole comments: precision is the share of "
        "the found items that are labelled, recall the share of the labelled ones that are found, and F1 joins both.",
        _LEADERBOARD,
        (score_figures.leaderboard,),
    ),
)

MEMINSIGHT = (
    Section(
        "Leaderboard",
        "Each system has a long conversation or a user's history as its memories. It must find the turns that answer "
        "a question, answer it, summarise a session's events or recommend an item. MemInsight first has an LLM label "
        f"each memory with attributes, such as a topic or an event. {_COMPARING}",
        _LEADERBOARD,
        (score_figures.leaderboard,),
    ),
    Section(
        "Grades",
        "The share of each system's outputs that got each grade from the LLM judge, with counts below. 1 is the worst.",
        ("grades",),
        (score_figures.grades,),
    ),
    Section("Findings", _FINDINGS.format("MemInsight"), ("memory_findings",)),
    Section(
        "Categories",
        "Each kind of question apart, with their number in brackets. A single-hop question is answered in one turn "
        "and a multi-hop one in several. A temporal one asks when, an open-domain one needs outside knowledge, and "
        "an adversarial one has no answer in the conversation.",
        ("slices",),
        (score_figures.categories,),
    ),
    Section(
        "Attributes",
        "The attributes that the LLM gave most often to memories and to queries.",
        ("memory_attributes", "memory_top_attributes"),
        (step_figures.attributes,),
    ),
    Section("Cost", _COST, ("cost",), (step_figures.cost,)),
)
