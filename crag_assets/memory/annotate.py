"""An LLM describes each memory with attribute-value pairs of its own choosing (Salama et al., 2025)."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from crag_assets.llm.messages import Ask, Request, Role, Status
from crag_assets.llm.refusals import is_refusal
from crag_assets.llm.usable import UnusableReply, ask_whole
from crag_assets.memory.config import AnnotationConfig
from crag_assets.memory.prompts import Kind, Order, fill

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


@dataclass(frozen=True, slots=True)
class Annotation:
    status: Status
    pairs: tuple[Pair, ...] = ()
    """Empty when the model failed, refused or wrote no pair; the memory is then found by its text."""


def annotate_texts(
    texts: Sequence[str],
    ask: Ask,
    config: AnnotationConfig,
    *,
    kind: Kind = "turn",
    order: Order = "priority",
    item_kind: str = "film",
    ids: Sequence[str] | None = None,
) -> list[Annotation]:
    """One annotation a text. A request holds one text and no other, so adding memories repeats none."""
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
    outcomes = ask_whole(ask, requests, lambda reply, at: _read(reply, texts[at], examples))
    return [Annotation(outcome.status, outcome.answer or ()) for outcome in outcomes]


def pair_limit(config: AnnotationConfig, kind: Kind) -> int:
    return config.max_session_pairs if kind == "session" else config.max_pairs


def opening_messages(
    config: AnnotationConfig, kind: Kind, order: Order, item_kind: str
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
