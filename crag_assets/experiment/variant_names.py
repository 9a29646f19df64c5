"""Gives short names to a sweep's values, and reduces names to the characters that a `variant_id` may have."""

import re
from collections.abc import Sequence
from itertools import takewhile
from pathlib import PurePath
from typing import Any

from pydantic_core import to_jsonable_python

DEFAULT = "default"
"""In a sweep, this word stands for a setting's default. It also names that value."""
_WORDS_IN_A_NAME = 3

Values = list[Any] | dict[str, Any]
"""A sweep's values are a list, or a table in which the user has named each."""


def name_part(text: str) -> str:
    """Reduce a text to lower-case letters, digits and underscores, for use in a stage's name."""
    return re.sub(r"[^a-z0-9]+", "_", text.lower()).strip("_")


def named_values(values: Values, default: Any) -> dict[str, Any]:
    """Name each distinct value. If two names would be equal in a `variant_id`, number the values instead."""
    if isinstance(values, dict):
        names, distinct = list(values), list(values.values())
    else:
        distinct = [value for at, value in enumerate(values) if value not in values[:at]]
        names = _short_names(distinct, default)
    in_ids = {name_part(as_id(name)) for name in names} - {""}
    return dict(
        zip(names if len(in_ids) == len(names) else map(str, range(1, len(names) + 1)), distinct, strict=True)
    )


def as_id(name: str) -> str:
    """Write a minus sign as a word, since a `variant_id` drops punctuation."""
    return re.sub(r"(?<!\S)-", "minus ", name.lower())


def _short_names(values: Sequence[Any], default: Any) -> list[str]:
    """Name each value by its text. A long one, such as a prompt, gets its first words that differ from the others'."""
    words = [re.findall(r"[\w.+-]*\w", _as_text(value)) for value in values]
    if max(map(len, words)) <= _WORDS_IN_A_NAME:
        return [" ".join(each) for each in words]
    shared = _shared_start(words) if len(words) > 1 else 0
    if len(own := [each for each, value in zip(words, values, strict=True) if value != default]) > 1:
        shared = _shared_start(own)
    return [
        DEFAULT if value == default else " ".join(each[shared:][:_WORDS_IN_A_NAME] or each[-1:]).lower()[:30]
        for each, value in zip(words, values, strict=True)
    ]


def _shared_start(texts: Sequence[Sequence[str]]) -> int:
    return sum(1 for _ in takewhile(lambda words: len(set(words)) == 1, zip(*texts, strict=False)))


def _as_text(value: Any) -> str:
    value = to_jsonable_python(value)
    if isinstance(value, dict):
        return _as_text(value.get("name", [*value.values()]))
    if isinstance(value, list):
        return " ".join(map(_as_text, value)) or "none"
    if isinstance(value, str):
        return PurePath(value).name if PurePath(value).is_absolute() else value
    return f"{value:g}" if isinstance(value, float) else str(value).lower()
