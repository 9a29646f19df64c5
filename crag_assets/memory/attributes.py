"""A memory's attributes in their two forms: as given, and as the text that searches and filters read."""

import json
from collections.abc import Mapping, Sequence
from datetime import date, datetime
from typing import Any

Value = str | bool | int | float | date | None
Attributes = Mapping[str, Value | Sequence[Value]]
Pairs = tuple[tuple[str, str], ...]

_DATES: dict[str, type[date]] = {"date": date, "datetime": datetime}


def as_text(value: Value) -> str:
    return value.isoformat() if isinstance(value, date) else str(value)


def pack(attributes: Mapping[str, Any]) -> tuple[Pairs, str]:
    """The pairs, and JSON that keeps the types. Attributes that are all text need none."""
    if all(isinstance(value, str) for value in attributes.values()):
        return tuple(attributes.items()), ""
    pairs = tuple(
        (name, as_text(value))
        for name, values in attributes.items()
        for value in (values if isinstance(values, list) else [values])
        if value is not None
    )
    return pairs, _write([*attributes.items()])


def unpack(pairs: Pairs, typed: str) -> dict[str, Any]:
    if typed:
        return dict(_read(typed))
    values: dict[str, list[str]] = {}
    for name, value in pairs:
        values.setdefault(name, []).append(value)
    return {name: some if len(some) > 1 else some[0] for name, some in values.items()}


def _date(tagged: dict[str, str]) -> date:
    ((kind, text),) = tagged.items()
    return _DATES[kind].fromisoformat(text)


_write = json.JSONEncoder(
    default=lambda day: {type(day).__name__: day.isoformat()}, ensure_ascii=False
).encode
_read = json.JSONDecoder(object_hook=_date).decode
