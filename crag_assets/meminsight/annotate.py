"""Attribute mining: an LLM describes each memory with name-value pairs of its own choosing (Salama et al., 2025)."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from crag_assets.config import Config
from crag_assets.llm.messages import Ask, Request, Role
from crag_assets.llm.refusals import is_refusal
from crag_assets.llm.usable import Outcome, UnusableReply, ask_whole
from crag_assets.meminsight.texts import SubjectKind, fill, subject_texts
from crag_assets.store.columns import column, records
from crag_assets.store.output import Output
from crag_assets.store.schema import INT, TEXT, Column, Table

if TYPE_CHECKING:
    import pandas as pd

Order = Literal["basic", "priority"]

Pair = tuple[str, str]
"""An attribute's name, in lower case, and its value."""

TOKENS_PER_PAIR = 40
"""Room for the longest pair that the grammar allows, and for a model that writes a few more than asked."""

_BRACKETED = re.compile(r"\[([^\[\]<>\n]{1,60})\][*`: \t]{0,6}<([^<>\n]{1,300})>")
_LOOSE = re.compile(r"[-*•\d. \t]{0,8}[\[\"]?([^\W\d][\w /&-]{0,39})[\]*\"]{0,3}[:=\]]([^<>]{1,300})")
_EXCUSE = re.compile(r"\W*(?:\w+ )?(?:error|warning|sorry|apologies)\b", re.IGNORECASE)
_NAME_WORDS = 3
"""More words than this before a colon are a sentence."""
_EMPTY = {"", "none", "n/a", "unknown", "null", "not mentioned", "not specified", "value"}

ATTRIBUTES = Table(
    "attributes",
    "One row per attribute that a model gave a memory or a query. One that got none has one row, of rank 0.",
    ("subject_id", "rank"),
    (
        Column(
            "subject_id", TEXT, "The turn's `memory_id`, or the session's, question's, item's or case's id."
        ),
        Column("rank", INT, "Place in the model's reply, from 1."),
        Column("kind", TEXT, "`turn`, `session`, `question`, `entity` (an item) or `request` (a case)."),
        Column("name", TEXT, "The attribute's name, in lower case."),
        Column("value", TEXT, "Its value."),
        Column("status", TEXT, "`ok`, `failed`, or `refused`, which covers a reply that holds no pair."),
    ),
    labels=("dataset", "model"),
)


class AnnotationPrompt(Config):
    instruction: str
    """What to describe."""
    examples: tuple[tuple[str, str], ...] = ()
    """Texts with their `[name]<value>` pairs, most telling first. They are shown as earlier chat turns."""


class AnnotationPrompts(Config):
    form: str = (
        "Reply with at most {count} lines of the form [name]<value>, and nothing else. "
        "Choose the names yourself, and keep each value to a few words."
    )
    """Follows every instruction."""
    basic: str = "Write the lines in the order in which things come up."
    """Ends the instruction in basic order."""
    priority: str = "Write the most telling line first and the least telling last."
    """Ends the instruction in priority order."""
    turn: AnnotationPrompt = AnnotationPrompt(
        instruction="Label one turn of a conversation so that it can be found again: who it is about, "
        "their intent, tastes and feelings, and places and times. Use the name event for anything that the "
        "speaker did or that happened to them.",
        examples=(
            (
                "Ines: So proud! Last Friday I passed my diving exam in Malta.",
                "[event]<passed diving exam> [person]<Ines> [place]<Malta> [time]<last Friday> "
                "[emotion]<proud>",
            ),
            ("Otto: Thanks! What are you cooking?", "[topic]<cooking> [person]<Otto> [intent]<ask>"),
            (
                "Otto: I have always loved chess, it calms me down.",
                "[hobby]<chess> [person]<Otto> [emotion]<calm>",
            ),
            (
                "Otto: Hey Ines, lots going on. I visited a flea market two days ago and it was fun.",
                "[event]<visited flea market> [person]<Otto> [time]<two days ago> [emotion]<fun>",
            ),
        ),
    )
    """For one turn."""
    session: AnnotationPrompt = AnnotationPrompt(
        instruction="Label one session of a conversation so that it can be found again: the speakers' plans, "
        "tastes and feelings. Use the name event for each thing that happened in a person's life, and say "
        "whose.",
        examples=(
            (
                "Ines: I love the sea. Last Friday I passed my diving exam!\nOtto: Well done! I sold my "
                "bakery, so now I want to learn chess.",
                "[event]<Ines passed diving exam> [event]<Otto sold bakery> [plan]<Otto to learn chess> "
                "[interest]<the sea>",
            ),
        ),
    )
    """For a whole session."""
    question: AnnotationPrompt = AnnotationPrompt(
        instruction="Label a question about a past conversation with what the turn that answers it would be "
        "about. Do not answer it.",
        examples=(
            ("When did Ines pass her diving exam?", "[event]<passed diving exam> [person]<Ines>"),
            ("Why does Otto like chess?", "[hobby]<chess> [person]<Otto>"),
            ("What did Otto buy?", "[topic]<buying> [person]<Otto>"),
        ),
    )
    """For a question that searches the memory."""
    entity: AnnotationPrompt = AnnotationPrompt(
        instruction="Label a {item_kind} with what would matter to someone choosing one: genre, theme, mood, "
        "makers, year and the like. Leave out what you do not know.",
        examples=(
            (
                "The Salt Orchard (1998). By Ilse Varga. A lighthouse keeper hunts a smuggler.",
                "[genre]<mystery> [theme]<smuggling> [mood]<tense> [creator]<Ilse Varga> [year]<1998>",
            ),
        ),
    )
    """For an item, such as a film."""
    request: AnnotationPrompt = AnnotationPrompt(
        instruction="Label what the seeker in this dialogue wants in a {item_kind}: genre, theme, mood, makers "
        "and the like.",
        examples=(
            (
                "Recommender: What are you after?\nSeeker: Something tense, maybe a mystery by Ilse Varga.",
                "[genre]<mystery> [creator]<Ilse Varga> [mood]<tense>",
            ),
        ),
    )
    """For a dialogue that asks for a recommendation."""


class AnnotationConfig(Config):
    max_pairs: int = Field(6, ge=1, le=100)
    """Attributes to ask for, for one turn, question or item."""
    max_session_pairs: int = Field(12, ge=1, le=100)
    """Attributes to ask for, for one session."""
    prompts: AnnotationPrompts = AnnotationPrompts()
    """What the annotating model is told."""


def annotate_texts(
    texts: Sequence[str],
    ask: Ask,
    config: AnnotationConfig,
    *,
    kind: SubjectKind = "turn",
    order: Order = "priority",
    item_kind: str = "film",
    ids: Sequence[str] | None = None,
) -> list[Outcome[tuple[Pair, ...]]]:
    """One outcome a text. A request holds one text and no other, so adding memories repeats none.

    It has no pairs when the model failed, refused or wrote none; the memory is then found by its text.
    """
    count = pair_limit(config, kind)
    opening = opening_messages(config, kind, order, item_kind)
    grammar = (
        f'root ::= pair ("\\n" pair){{0,{count - 1}}}\n'
        'pair ::= "[" [a-z] [a-z ]{1,19} "]<" [^<>\\n]{1,60} ">"'
    )
    requests = [
        Request(subject, (*opening, ("user", text)), count * TOKENS_PER_PAIR, grammar)
        for subject, text in zip(ids or map(str, range(len(texts))), texts, strict=True)
    ]
    examples = "\n".join(text for _, text in opening[1:])
    return ask_whole(ask, requests, lambda reply, at: _read(reply, texts[at], examples))


def pair_limit(config: AnnotationConfig, kind: SubjectKind) -> int:
    return config.max_session_pairs if kind == "session" else config.max_pairs


def opening_messages(
    config: AnnotationConfig, kind: SubjectKind, order: Order, item_kind: str
) -> list[tuple[Role, str]]:
    """What every request of one mode begins with."""
    prompts = config.prompts
    prompt = getattr(prompts, kind)
    instruction = " ".join([prompt.instruction, prompts.form, getattr(prompts, order)])
    messages: list[tuple[Role, str]] = [
        ("system", fill(instruction, item_kind=item_kind, count=pair_limit(config, kind)))
    ]
    for text, reply in prompt.examples:
        pairs = parse_pairs(reply)
        shown = _as_they_come(pairs, text) if order == "basic" else pairs
        messages += [("user", text), ("assistant", format_pairs(shown, "\n"))]
    return messages


def parse_pairs(reply: str) -> tuple[Pair, ...]:
    """Read `[name]<value>` pairs, and `name: value` lines from a model that ignores the form."""
    found: list[Pair] = []
    for line in reply.splitlines():
        loose = _LOOSE.fullmatch(line)
        if loose and len(loose[1].split()) <= _NAME_WORDS and not (_EXCUSE.match(line) or is_refusal(line)):
            found.append((loose[1], loose[2].strip(' \t*",')))
        else:
            found += _BRACKETED.findall(line)
    pairs: dict[Pair, Pair] = {}
    for raw_name, raw_value in found:
        name = " ".join(raw_name.replace("_", " ").lower().split())
        value = " ".join(raw_value.split())
        if name and value.lower() not in _EMPTY:
            pairs.setdefault((name, value.lower()), (name, value))
    return tuple(pairs.values())


def format_pairs(pairs: Iterable[Pair], separator: str = " ") -> str:
    return separator.join(f"[{name}]<{value}>" for name, value in pairs)


def _as_they_come(pairs: Sequence[Pair], text: str) -> list[Pair]:
    def place(pair: Pair) -> int:
        found = text.lower().find(pair[1].lower().split()[-1])
        return found if found >= 0 else len(text)

    return sorted(pairs, key=place)


def _is_copied(value: str, text: str, examples: str) -> bool:
    """Small models repeat an example's names and phrases. A plain word such as `calm` may be a true finding."""
    is_particular = " " in value or (value != value.lower() and len(value) > 2)
    return is_particular and value in examples and value.lower() not in text.lower()


def _read(reply: str, text: str, examples: str) -> tuple[Pair, ...]:
    pairs = tuple(pair for pair in parse_pairs(reply) if not _is_copied(pair[1], text, examples))
    if not pairs:
        raise UnusableReply("the reply holds no attribute of the text")
    return pairs


def annotate_rows(
    rows: pd.DataFrame,
    ask: Ask,
    config: AnnotationConfig,
    kind: SubjectKind,
    order: Order,
    item_kind: str = "film",
) -> Output:
    texts = subject_texts(rows, kind)
    annotations = annotate_texts(
        list(texts.values()), ask, config, kind=kind, order=order, item_kind=item_kind, ids=list(texts)
    )
    table = ATTRIBUTES.frame(
        {"subject_id": name, "rank": rank, "kind": kind, "name": key, "value": value, "status": found.status}
        for name, found in zip(texts, annotations, strict=True)
        for rank, (key, value) in (enumerate(found.answer, 1) if found.answer else [(0, (None, None))])
    )
    lost = sum(found.status != "ok" for found in annotations)
    return Output(table, notes={"annotated": len(texts) - lost, "without_attributes": lost})


def annotate_items(
    rows: pd.DataFrame, items: pd.DataFrame, ask: Ask, config: AnnotationConfig, item_kind: str, order: Order
) -> Output:
    """Entity-centric attributes of just the items in `rows`: those retrieved, or those in the cases' histories."""
    wanted = remembered_items(rows) if "history" in rows else rows["item_id"].dropna()
    return annotate_rows(items[items["item_id"].isin(wanted)], ask, config, "entity", order, item_kind)


def remembered_items(cases: pd.DataFrame) -> list[str]:
    return list(dict.fromkeys(item for history in column(cases, "history") for item in history))


def pairs_by_subject(attributes: pd.DataFrame) -> dict[str, list[Pair]]:
    """A subject whose annotation failed is absent."""
    pairs = defaultdict(list)
    for subject_id, name, value in records(attributes, "subject_id", "name", "value"):
        if name is not None:
            pairs[subject_id].append((name, value))
    return dict(pairs)


def attribute_strings(attributes: pd.DataFrame) -> dict[str, str]:
    """Each annotated subject's pairs as one line for a prompt: `[genre]<horror> [mood]<tense>`."""
    return {name: format_pairs(pairs) for name, pairs in pairs_by_subject(attributes).items()}


def with_attributes(lines: Mapping[str, str], attributes: pd.DataFrame | None) -> dict[str, str]:
    strings = {} if attributes is None else attribute_strings(attributes)
    return {name: f"{line} {strings[name]}" if name in strings else line for name, line in lines.items()}


def failures(attributes: pd.DataFrame | None) -> dict[str, str]:
    """The status of each subject that got no attributes."""
    if attributes is None:
        return {}
    return {name: status for name, status in records(attributes, "subject_id", "status") if status != "ok"}
