"""Summaries of each session's life events, from its event attributes or from the raw dialogue."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import pyarrow as pa

from crag_assets.dialogue.contexts import column, grouped, records
from crag_assets.evaluate.metrics import summarise
from crag_assets.llm.messages import Ask, Request
from crag_assets.llm.refusals import is_refusal
from crag_assets.llm.usable import NOT_IN_FORM, UnusableReply, ask_whole
from crag_assets.memory.annotate import format_pairs
from crag_assets.memory.attributes import group_ids, pairs_by_subject, subject_texts, turn_texts
from crag_assets.memory.judge import judge, judged_scores
from crag_assets.memory.prompts import JudgeConfig
from crag_assets.memory.shown import show_newest
from crag_assets.memory.usage import usage_scores
from crag_assets.store.output import Output
from crag_assets.store.tables.memory import SUMMARIES

if TYPE_CHECKING:
    import pandas as pd

_MAX_TOKENS = 400
_QUESTION = "In plain sentences, what happened?"
"""Without a last word from us, a small model goes on writing notes."""
_SENTENCES = 'root ::= sentence (" " sentence){0,3}\nsentence ::= [^.:<\\[\\n]{1,200} "."'


def summarise_sessions(
    memories: pd.DataFrame,
    ask: Ask,
    instruction: str,
    max_chars: int | None = None,
    attributes: pd.DataFrame | None = None,
    event_names: Sequence[str] = (),
    with_dialogue: bool = True,
) -> pd.DataFrame:
    """Without `attributes`, from the raw dialogue. A session with no event attribute costs no request."""
    sessions, users = group_ids(memories, "session_id"), dict(records(memories, "session_id", "user_id"))
    if attributes is None:
        lines = turn_texts(memories)
    else:
        lines = _event_lines(memories, attributes, event_names, with_dialogue)
    shown = {
        name: show_newest([each for each in [*ids, name] if each in lines], lines, max_chars)
        for name, ids in sessions.items()
    }
    requests = [
        Request(
            name, (("system", instruction), ("user", f"{each.text}\n\n{_QUESTION}")), _MAX_TOKENS, _SENTENCES
        )
        for name, each in shown.items()
        if each.text
    ]
    outcomes = {each.subject: each for each in ask_whole(ask, requests, lambda reply, _: _summary(reply))}
    return SUMMARIES.frame(
        {
            "session_id": name,
            "user_id": users[name],
            "summary": (outcomes[name].answer or "") if name in outcomes else "",
            "status": outcomes[name].status if name in outcomes else "ok",
            **each.usage,
        }
        for name, each in shown.items()
    )


def judge_summaries(
    summaries: pd.DataFrame, labels: pd.DataFrame, ask: Ask, config: JudgeConfig
) -> pd.DataFrame:
    events = grouped(labels, "session_id", "text")
    materials = {
        name: f"True events: {' '.join(events[name])}\n\nSummary: {' '.join(text.split())}" if text else None
        for name, text in records(summaries, "session_id", "summary")
    }
    return judge(materials, dict(records(summaries, "session_id", "status")), ask, config)


def score_summaries(summaries: pd.DataFrame, judgements: pd.DataFrame | None = None) -> Output:
    ids, users = column(summaries, "session_id"), column(summaries, "user_id")
    judged = [] if judgements is None else judged_scores(judgements, dict(zip(ids, users, strict=True)))
    return summarise(pa.concat_tables([*judged, usage_scores(ids, users, summaries)]))


def _summary(reply: str) -> str:
    if is_refusal(reply) or not any(map(str.isalpha, reply)):
        raise UnusableReply(NOT_IN_FORM)
    return reply.strip()


def _event_lines(
    memories: pd.DataFrame, attributes: pd.DataFrame, event_names: Sequence[str], with_dialogue: bool
) -> dict[str, str]:
    """A line for each turn or session that has an event attribute. One with no attributes stays as text."""
    by_turn = not (attributes["kind"] == "session").any()
    pairs, speakers = pairs_by_subject(attributes), dict(records(memories, "memory_id", "speaker"))
    lines = {}
    for name, text in subject_texts(memories, "turn" if by_turn else "session").items():
        if name not in pairs:
            lines[name] = text
        elif any(word in event_names for key, _ in pairs[name] for word in re.findall(r"\w+", key)):
            speaker = f"{speakers[name]}:" if by_turn else ""
            lines[name] = f"{text if with_dialogue else speaker} {format_pairs(pairs[name])}".strip()
    return lines
