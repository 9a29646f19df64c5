"""The notation `[name]<value>`, in which models read and write attributes."""

import re
from collections.abc import Iterable

from crag_assets.llm.refusals import is_refusal

Pair = tuple[str, str]
"""An attribute's name, in lower case, and its value."""

_BRACKETED = re.compile(r"\[([^\[\]<>\n]{1,60})\][*`: \t]{0,6}<([^<>\n]{1,300})>")
_LOOSE = re.compile(r"[-*•\d. \t]{0,8}[\[\"]?([^\W\d][\w /&-]{0,39})[\]*\"]{0,3}[:=\]]([^<>]{1,300})")
_EXCUSE = re.compile(r"\W*(?:\w+ )?(?:error|warning|sorry|apologies)\b", re.IGNORECASE)
_NAME_WORDS = 3
"""More words than this before a colon are a sentence."""
_EMPTY = {"", "none", "n/a", "unknown", "null", "not mentioned", "not specified", "value"}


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
