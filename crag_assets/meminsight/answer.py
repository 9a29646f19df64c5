"""Answering questions from memory, posed as LoCoMo's protocol poses them."""

from __future__ import annotations

import json
import re
from datetime import datetime
from typing import TYPE_CHECKING

import xxhash

from crag_assets.config import Config
from crag_assets.llm.messages import Ask, Request, Role
from crag_assets.llm.refusals import is_refusal
from crag_assets.llm.usable import NOT_IN_FORM, UnusableReply, ask_whole
from crag_assets.meminsight.attributes import with_attributes
from crag_assets.meminsight.selection import USAGE, show, show_newest, top_memories
from crag_assets.meminsight.texts import fill, group_ids, turn_texts
from crag_assets.store.columns import records
from crag_assets.store.schema import TEXT, Column, Table
from crag_assets.store.tables.conversations import QUESTION_ID
from crag_assets.store.tables.recommending import STATUS

if TYPE_CHECKING:
    import pandas as pd


ABSTENTION = "Not mentioned in the conversation"
_MAX_TOKENS = 128
_SHORT_LINE = r"root ::= [^\n]{1,120}"
_ABSTAINS = re.compile(
    r"mention|menci|erwähn|提[到及]|information (?:available|given|provided)|\bturns\b"
    r"|\b(?:in|from|on|without) (?:\w+ ){0,3}(?:conversation|context)|(?:conversation|context)s? (?:\w+ )?do",
    re.IGNORECASE,
)
"""To say that the memories hold no answer is to answer."""
_LETTER = re.compile(r"\W*(?:option\W*)?([ab])\W*", re.IGNORECASE)

ANSWERS = Table(
    "answers",
    "One row per question that a model answered from memory.",
    ("question_id",),
    (
        QUESTION_ID,
        Column("answer", TEXT, "The answer as scored; for a two-way choice, the option that was chosen."),
        *USAGE,
        STATUS,
    ),
    labels=("system", "model"),
)


class AnswerPrompts(Config):
    instruction: str = (
        "Answer the question from these dated turns of a conversation. Reply with a few words, not a "
        "sentence, and use the conversation's own words where you can."
    )
    """Comes before the memories."""
    examples: tuple[tuple[str, str], ...] = (
        ("(9 June 2019) Ines: I bought a red kayak.\n\nQuestion: What did Ines buy?", "a red kayak"),
        ("(9 June 2019) Otto: I moved house yesterday.\n\nQuestion: When did Otto move?", "8 June 2019"),
    )
    """Earlier chat turns that show how short an answer should be, since F1 counts every spare word."""
    date_hint: str = "Give a date, worked out from the date of the turn."
    """Follows a temporal question, as LoCoMo's protocol has it."""
    choice: str = "Reply with one of these two options: (a) {a} (b) {b}"
    """Follows an adversarial question, as LoCoMo's protocol has it."""
    dated: str = 'Today is {date}. If the turns do not say, reply "Not mentioned".'
    """Follows a question that has a date, as all of LongMemEval's do, some of which have no answer."""


def answer_questions(
    questions: pd.DataFrame,
    memories: pd.DataFrame,
    ask: Ask,
    prompts: AnswerPrompts,
    max_chars: int | None = None,
    retrievals: pd.DataFrame | None = None,
    k: int = 5,
    attributes: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """From the first `k` of `retrievals`, or without them from the user's whole history."""
    lines, owned = with_attributes(_dated_turns(memories), attributes), group_ids(memories, "user_id")
    found = None if retrievals is None else top_memories(retrievals, k)
    whole = {user: show_newest(ids, lines, max_chars) for user, ids in owned.items()} if found is None else {}
    opening: list[tuple[Role, str]] = [("system", prompts.instruction)]
    for asked, answered in prompts.examples:
        opening += [("user", asked), ("assistant", answered)]
    requests, posed = [], []
    for question_id, user_id, text, category, trap, time in records(
        questions, "question_id", "user_id", "text", "category", "adversarial_answer", "asked_at"
    ):
        shown = (
            whole[user_id] if found is None else show(found[question_id], lines, max_chars, owned[user_id])
        )
        options = _options(question_id, trap) if category == "adversarial" and trap else {}
        prompt = f"{shown.text}\n\nQuestion: {text} {_hint(prompts, category, options, time)}".strip()
        requests.append(Request(question_id, (*opening, ("user", prompt)), _MAX_TOKENS, _grammar(options)))
        posed.append((shown.usage, options))
    outcomes = ask_whole(ask, requests, lambda reply, at: _chosen(reply, posed[at][1]))
    return ANSWERS.frame(
        {
            "question_id": outcome.subject,
            "answer": outcome.answer or "",
            "status": outcome.status,
            **usage,
        }
        for outcome, (usage, _) in zip(outcomes, posed, strict=True)
    )


def _hint(prompts: AnswerPrompts, category: str, options: dict[str, str], asked_at: datetime | None) -> str:
    if asked_at:
        return fill(prompts.dated, date=_day(asked_at))
    if options:
        return fill(prompts.choice, **options)
    return prompts.date_hint if category == "temporal" else ""


def _day(time: datetime) -> str:
    return f"{time.day} {time:%B %Y}"


def _dated_turns(memories: pd.DataFrame) -> dict[str, str]:
    lines = turn_texts(memories)
    return {
        name: f"({_day(time)}) {lines[name]}" if time else lines[name]
        for name, time in records(memories, "memory_id", "created_at")
    }


def _options(question_id: str, trap: str) -> dict[str, str]:
    """Shuffled by the question's id, so that every system faces the same order."""
    both = ["".join(filter(str.isprintable, " ".join(trap.split()))), ABSTENTION]
    return dict(
        zip("ab", both[::-1] if xxhash.xxh3_64_intdigest(question_id.encode()) % 2 else both, strict=True)
    )


def _grammar(options: dict[str, str]) -> str:
    literals = [json.dumps(f"({letter}) {text}", ensure_ascii=False) for letter, text in options.items()]
    return f"root ::= {' | '.join(literals)}" if options else _SHORT_LINE


def _chosen(reply: str, options: dict[str, str]) -> str:
    if not any(map(str.isalnum, reply)) or (is_refusal(reply) and not _ABSTAINS.search(reply)):
        raise UnusableReply(NOT_IN_FORM)
    letter = _LETTER.fullmatch(reply) if options else None
    return options[letter[1].lower()] if letter else reply.strip()
