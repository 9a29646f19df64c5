"""Attribute mining: an LLM describes each memory with name-value pairs of its own choosing (Salama et al., 2025)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from crag_assets.config import Config
from crag_assets.llm.messages import Ask, Request, Role
from crag_assets.llm.usable import Outcome, UnusableReply, ask_whole
from crag_assets.meminsight.attributes import ATTRIBUTES
from crag_assets.meminsight.pairs import Pair, format_pairs, parse_pairs
from crag_assets.meminsight.texts import SubjectKind, fill, subject_texts
from crag_assets.store.columns import among, column
from crag_assets.store.output import Output

if TYPE_CHECKING:
    import pandas as pd

Order = Literal["basic", "priority"]

_MAX_TOKENS_A_PAIR = 40
"""Room for the longest pair that the grammar allows, and for a model that writes a few more than asked."""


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
    """Give an outcome for each text. Each text has a request of its own, so adding memories repeats no request.

    An outcome has no pairs when the model failed, refused or wrote none; the memory is then found by its text.
    """
    count = pair_limit(config, kind)
    opening = opening_messages(config, kind, order, item_kind)
    grammar = (
        f'root ::= pair ("\\n" pair){{0,{count - 1}}}\n'
        'pair ::= "[" [a-z] [a-z ]{1,19} "]<" [^<>\\n]{1,60} ">"'
    )
    requests = [
        Request(subject, (*opening, ("user", text)), count * _MAX_TOKENS_A_PAIR, grammar)
        for subject, text in zip(ids or map(str, range(len(texts))), texts, strict=True)
    ]
    examples = "\n".join(text for _, text in opening[1:])
    return ask_whole(ask, requests, lambda reply, at: _usable_pairs(reply, texts[at], examples))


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
        shown = _in_order_of_text(pairs, text) if order == "basic" else pairs
        messages += [("user", text), ("assistant", format_pairs(shown, "\n"))]
    return messages


def _in_order_of_text(pairs: Sequence[Pair], text: str) -> list[Pair]:
    def place(pair: Pair) -> int:
        found = text.lower().find(pair[1].lower().split()[-1])
        return found if found >= 0 else len(text)

    return sorted(pairs, key=place)


def _is_copied(value: str, text: str, examples: str) -> bool:
    """Small models repeat an example's names and phrases. A plain word such as `calm` may be a true finding."""
    is_particular = " " in value or (value != value.lower() and len(value) > 2)
    return is_particular and value in examples and value.lower() not in text.lower()


def _usable_pairs(reply: str, text: str, examples: str) -> tuple[Pair, ...]:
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
    return annotate_rows(items[among(items["item_id"], wanted)], ask, config, "entity", order, item_kind)


def remembered_items(cases: pd.DataFrame) -> list[str]:
    return list(dict.fromkeys(item for history in column(cases, "history") for item in history))
