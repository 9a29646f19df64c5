"""A model grades outputs, one criterion a request, in the form-filling manner of G-Eval (Liu et al., 2023)."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import pyarrow as pa

from crag_assets.dialogue.contexts import column
from crag_assets.evaluate.metrics import score_rows
from crag_assets.linking.replies import parse_score
from crag_assets.llm.messages import Ask, Request
from crag_assets.llm.usable import UnusableReply, ask_whole
from crag_assets.memory.prompts import JudgeConfig, fill
from crag_assets.store.tables.memory import JUDGEMENTS

if TYPE_CHECKING:
    import pandas as pd

_MAX_TOKENS = 64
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


def judge(
    materials: Mapping[str, str | None],
    statuses: Mapping[str, str],
    ask: Ask,
    config: JudgeConfig,
    item_kind: str = "film",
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
        )
        for subject_id, material in materials.items()
        if material is not None
        for metric, criterion in config.criteria.items()
    }
    scales = [config.criteria[metric].grades for _, metric in requests]
    graded = ask_whole(ask, list(requests.values()), lambda reply, at: parse_grade(reply, scales[at]))
    outcomes = dict(zip(requests, graded, strict=True))
    rows = []
    for subject_id in materials:
        for metric, criterion in config.criteria.items():
            status, grade = statuses[subject_id], None
            if outcome := outcomes.get((subject_id, metric)):
                status, grade = outcome.status, outcome.answer
            elif status == "ok":
                grade = 1
            value = None if grade is None else (grade - 1) / (criterion.grades - 1)
            rows.append(
                {"subject_id": subject_id, "metric": metric, "score": grade, "value": value, "status": status}
            )
    return JUDGEMENTS.frame(rows)


def parse_grade(reply: str, grades: int) -> int | None:
    """The grade in a reply such as `Relevance (1-5): 4/5`. Other numbers in its reasoning are not taken."""
    if (scale := _SCALE.search(reply)) and int(scale[1] or scale[2]) != grades:
        raise UnusableReply(f"the reply is off the scale of 1 to {grades}")
    for form in _GRADES:
        if found := form.search(_RANGE.sub("", reply)):
            return parse_score(found[1], range(1, grades + 1))
    return None


def judged_scores(judgements: pd.DataFrame, dialogue_ids: Mapping[str, str]) -> Sequence[pa.Table]:
    parts = []
    for metric, rows in judgements.groupby("metric", sort=False):
        ids, failed = column(rows, "subject_id"), (rows["status"] != "ok").tolist()
        values = {(metric, None): rows["value"].fillna(0.0).to_numpy()}
        parts.append(score_rows(ids, [dialogue_ids[name] for name in ids], values, failed, [[]] * len(ids)))
    return parts
