"""Summaries of each session's life events, from its event attributes or from the raw dialogue."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from crag_assets.config import Config
from crag_assets.llm.messages import Ask, Request
from crag_assets.llm.refusals import is_refusal
from crag_assets.llm.usable import NOT_IN_FORM, UnusableReply, ask_whole
from crag_assets.meminsight.attributes import pairs_by_subject
from crag_assets.meminsight.judge import SummaryJudge
from crag_assets.meminsight.pairs import format_pairs
from crag_assets.meminsight.selection import USAGE, show_newest
from crag_assets.meminsight.texts import group_ids, subject_texts, turn_texts
from crag_assets.store.columns import records
from crag_assets.store.schema import TEXT, Column, Table
from crag_assets.store.tables.conversations import SESSION_ID, USER_ID
from crag_assets.store.tables.recommending import STATUS

if TYPE_CHECKING:
    import pandas as pd


_MAX_TOKENS = 400
_QUESTION = "In plain sentences, what happened?"
"""Without a last word from us, a small model goes on writing notes."""
_SENTENCES = 'root ::= sentence (" " sentence){0,3}\nsentence ::= [^.:<\\[\\n]{1,200} "."'

SUMMARIES = Table(
    "summaries",
    "One row per session whose events a model summarised.",
    ("session_id",),
    (
        SESSION_ID,
        USER_ID,
        Column("summary", TEXT, "The summary; empty when no memory of the session has an event attribute."),
        *USAGE,
        STATUS,
    ),
    labels=("system", "model"),
)


class SummaryConfig(Config):
    granularities: tuple[Literal["turn", "session"], ...] = Field(("turn", "session"), min_length=1)
    """Whose attributes the summaries are made from."""
    event_names: tuple[str, ...] = ("event", "events", "milestone", "achievement")
    """An attribute is an event when its name holds one of these words."""
    instruction: str = (
        "These notes come from one conversation. In at most four short sentences, say what happened in each "
        "person's life. Use their names, and leave out small talk."
    )
    """What the summarising model is told."""
    judge: SummaryJudge = SummaryJudge()
    """G-Eval's measures."""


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
