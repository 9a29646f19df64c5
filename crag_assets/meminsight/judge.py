"""A model grades outputs, one criterion a request, in the form-filling manner of G-Eval (Liu et al., 2023)."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from pydantic import Field

from crag_assets.config import Config
from crag_assets.crag.replies import parse_score
from crag_assets.llm.messages import Ask, Reply, Request
from crag_assets.llm.odds import expected, odds_of, word_of
from crag_assets.llm.usable import UnusableReply, ask_each
from crag_assets.meminsight.texts import fill, item_titles, subject_texts
from crag_assets.store.columns import grouped, records
from crag_assets.store.schema import FLOAT, INT, TEXT, Column, Table
from crag_assets.store.tables.recommending import STATUS

if TYPE_CHECKING:
    import pandas as pd


_MAX_TOKENS = 64
_CALLED_GRADE = re.compile(r"grade\W*$")
_RANGE = re.compile(r"\b1 ?(?:-|–|to) ?\d\b")
_SCALE = re.compile(
    r"(?:scale (?:of |from )?|\((?=[^()]{3,8}\)))[01] ?(?:-|–|to) ?(\d+)|^out of (\d+)", re.IGNORECASE
)
_NUMBER = r"(-?\d+(?:\.\d+)?(?: ?/ ?\d+| out of \d+)?)(?![\w/%]|[.–-]\d)"
_GRADES = [
    re.compile(rf"\bfinal (?:grade|score|rating)(?: is)?[^\w-]*{_NUMBER}", re.IGNORECASE),
    re.compile(rf"\b(?:grade|score|rating)(?: is)?[^\w-]*{_NUMBER}", re.IGNORECASE),
    re.compile(rf"^[^\w-]*{_NUMBER}(?![.)] .*\n\s*2[.)] | (?!because|since|as |for |stars|points)[a-z])"),
    re.compile(rf"\n[^\w-]*{_NUMBER}\W*$"),
    re.compile(rf"\b(?:grade|score|rating) of [^\w-]*{_NUMBER}(?! would)", re.IGNORECASE),
    re.compile(rf"(?::[^\w-]*|\b(?:an?|it) \**){_NUMBER}(?! [a-z])"),
]
"""Surest first: a number that is called the grade, opens or ends the reply, or ends a phrase."""

JUDGEMENTS = Table(
    "judgements",
    "One row per summary or recommendation, and measure that a model judged it by.",
    ("subject_id", "metric"),
    (
        Column("subject_id", TEXT, "The summary's `session_id`, or the recommendation's `case_id`."),
        Column("metric", TEXT, "The measure, such as `coherence` or `persuasiveness`."),
        Column(
            "score",
            INT,
            "The written grade, from 1. An empty output gets 1; null if the judge gave none.",
        ),
        Column(
            "weighted_score",
            FLOAT,
            "In the mode `odds`, the mean of the grades, weighted by their probabilities.",
        ),
        Column("value", FLOAT, "The weighted grade, or else the written one, scaled to run from 0 to 1."),
        STATUS,
    ),
    labels=("system",),
)


class Criterion(Config):
    question: str
    """What to weigh, and what each grade means."""
    grades: int = Field(ge=2, le=9)
    """The highest grade; the lowest is 1."""


class JudgeConfig(Config):
    instruction: str
    criteria: dict[str, Criterion]


class SummaryJudge(JudgeConfig):
    instruction: str = "You grade a summary of life events against the true events. Reply as `Grade: N`."
    """Comes before the material."""
    criteria: dict[str, Criterion] = Field(
        {
            "relevance": Criterion(
                question="Grade relevance. Find each true event in the summary, then look for padding. "
                "1: none of the events. 3: some of them, or much padding. 5: all of them and little else.",
                grades=5,
            ),
            "coherence": Criterion(
                question="Grade coherence. Read the summary alone, then check that it is clear who did what, in a "
                "sensible order. 1: a jumble. 3: can be followed with effort. 5: clear throughout.",
                grades=5,
            ),
            "consistency": Criterion(
                question="Grade consistency. Take each claim of the summary, then check it against the true "
                "events. 1: mostly at odds with them. 3: one clear error. 5: nothing at odds with them.",
                grades=5,
            ),
        }
    )
    """The measures, by name. Each is a request of its own; with none, nothing is judged."""


class RecommendationJudge(JudgeConfig):
    instruction: str = (
        "You grade a suggested {item_kind} against the one that was really recommended. Reply as `Grade: N`."
    )
    """Comes before the material."""
    criteria: dict[str, Criterion] = Field(
        {
            "genre_match": Criterion(question="Do the two share a main genre? 1: no. 2: yes.", grades=2),
            "relatedness": Criterion(
                question="How alike are the two? 1: not comparable. 2: comparable. 3: a match.", grades=3
            ),
            "persuasiveness": Criterion(
                question="Would the suggestion win this user over as well as the real one? 1: unpersuasive. "
                "2: partly persuasive. 3: highly persuasive.",
                grades=3,
            ),
        }
    )
    """The measures, by name. Each is a request of its own; with none, nothing is judged."""


def judge(
    materials: Mapping[str, str | None],
    statuses: Mapping[str, str],
    ask: Ask,
    config: JudgeConfig,
    item_kind: str = "film",
    odds: bool = False,
) -> pd.DataFrame:
    """`materials` holds what the judge reads of each output, or None for an empty or failed one.

    The criterion comes last, so that a prompt cache reads each material once.
    """
    requests = {
        (subject_id, metric): Request(
            subject_id,
            (
                ("system", fill(config.instruction, item_kind=item_kind)),
                ("user", f"{material}\n\n{fill(criterion.question, item_kind=item_kind)}"),
            ),
            _MAX_TOKENS,
            # Held to a bare digit, a small model always gives 1: it means to start a numbered list.
            f'root ::= "Grade: " [1-{criterion.grades}]',
            odds,
        )
        for subject_id, material in materials.items()
        if material is not None
        for metric, criterion in config.criteria.items()
    }
    scales = [config.criteria[metric].grades for _, metric in requests]
    graded = ask_each(ask, list(requests.values()), lambda reply, at: _grades(reply, scales[at]))
    outcomes = dict(zip(requests, graded, strict=True))
    rows = []
    for subject_id in materials:
        for metric, criterion in config.criteria.items():
            status, grade, weighted = statuses[subject_id], None, None
            if outcome := outcomes.get((subject_id, metric)):
                status, (grade, weighted) = outcome.status, outcome.answer or (None, None)
            elif status == "ok":
                grade = 1
            value = None if grade is None else ((weighted or grade) - 1) / (criterion.grades - 1)
            grades = {"score": grade, "weighted_score": weighted, "value": value}
            rows.append({"subject_id": subject_id, "metric": metric, **grades, "status": status})
    return JUDGEMENTS.frame(rows)


def _grades(reply: Reply, grades: int) -> tuple[int, float | None] | None:
    """The written grade, and the weighted one if the reply has odds and shows which of its tokens is the grade."""
    if (grade := parse_grade(reply.text, grades)) is None:
        return None
    words = [word_of(token.text) for token in reply.tokens]
    places = [at for at, word in enumerate(words) if word == str(grade)]
    if len(places) > 1:
        places = [at for at in places if _CALLED_GRADE.search("".join(words[:at]))]
    scale = {str(each): each for each in range(1, grades + 1)}
    odds = odds_of(reply.tokens[places[0]], scale) if len(places) == 1 else None
    return grade, expected(odds) if odds else None


def parse_grade(reply: str, grades: int) -> int | None:
    """The grade in a reply such as `Relevance (1-5): 4/5`. Other numbers in its reasoning are not taken."""
    if (scale := _SCALE.search(reply)) and int(scale[1] or scale[2]) != grades:
        raise UnusableReply(f"the reply is off the scale of 1 to {grades}")
    for form in _GRADES:
        if found := form.search(_RANGE.sub("", reply)):
            return parse_score(found[1], range(1, grades + 1))
    return None


def judge_summaries(
    summaries: pd.DataFrame, labels: pd.DataFrame, ask: Ask, config: JudgeConfig, odds: bool = False
) -> pd.DataFrame:
    events = grouped(labels, "session_id", "text")
    materials = {
        name: f"True events: {' '.join(events[name])}\n\nSummary: {' '.join(text.split())}" if text else None
        for name, text in records(summaries, "session_id", "summary")
    }
    return judge(materials, dict(records(summaries, "session_id", "status")), ask, config, odds=odds)


def judge_recommendations(
    recommendations: pd.DataFrame,
    cases: pd.DataFrame,
    items: pd.DataFrame,
    ask: Ask,
    config: JudgeConfig,
    item_kind: str = "film",
    odds: bool = False,
) -> pd.DataFrame:
    """The judge weighs the first title that the dialogue had not named against the real recommendation."""
    titles, dialogues = item_titles(items), subject_texts(cases, "request")
    truth = {name: rest for name, *rest in records(cases, "case_id", "targets", "named")}
    materials = {}
    for name, listed, ids in records(recommendations, "case_id", "titles", "item_ids"):
        targets, named = truth[name]
        first = next(
            (titles.get(i, title) for title, i in zip(listed, ids, strict=True) if i not in named), None
        )
        real = "; ".join(titles[target] for target in targets)
        materials[name] = first and f"{dialogues[name]}\n\nReally recommended: {real}\nSuggested: {first}"
    return judge(materials, dict(records(recommendations, "case_id", "status")), ask, config, item_kind, odds)
