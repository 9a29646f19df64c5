"""The references of settings and tables, drawn from the code that declares them."""

from __future__ import annotations

import json
import textwrap
from collections.abc import Iterator, Sequence
from datetime import date, datetime
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from crag_assets.config import field_docs

_KINDS = {str: "text", int: "integer", float: "number", bool: "true or false", Path: "path"}
_KINDS |= {date: "date", datetime: "time"}
_BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}
_LONG_DEFAULT = 60


class Entry(NamedTuple):
    name: str
    kind: str
    description: str
    default: str = ""


class Section(NamedTuple):
    name: str
    description: str
    entries: Sequence[Entry]


def settings_sections() -> list[Section]:
    from crag_assets.experiment.settings import Experiment

    return list(_sections(Experiment, "", "These come before any `[section]` of the file.", {}))


def table_sections() -> list[Section]:
    from crag_assets.warehouse.build import warehouse_columns
    from crag_assets.warehouse.tables import all_tables

    return [
        Section(
            name,
            table.description
            + f" Key within a variant: {', '.join(f'`{each}`' for each in table.key)}." * bool(table.key),
            [Entry(each.name, str(each.type), each.description) for each in warehouse_columns(table)],
        )
        for name, table in all_tables().items()
    ]


def as_text(sections: Sequence[Section]) -> Iterator[str]:
    for section in sections:
        yield f"{section.name or 'Top level'}\n{_wrapped(section.description, 2)}\n"
        for entry in section.entries:
            default = f" = {entry.default}" if entry.default else ""
            yield _wrapped(f"{entry.name} ({entry.kind}){default}", 2)
            yield _wrapped(entry.description, 6)
        yield ""


def as_markdown(sections: Sequence[Section], heading: str) -> Iterator[str]:
    """`heading` is that of the first column."""
    has_defaults = any(entry.default for section in sections for entry in section.entries)
    for section in sections:
        yield f"\n## {section.name or 'Top level'}\n\n{section.description}\n"
        yield _row([heading, "Type", *["Default"] * has_defaults, "Meaning"])
        yield "|---" * (3 + has_defaults) + "|"
        for name, kind, description, default in section.entries:
            shown = f"`{default}`" if default else ""
            if len(default) > _LONG_DEFAULT:
                description, shown = f"{description} By default {shown}", ""
            yield _row([f"`{name}`", kind.replace("<", "&lt;"), *[shown] * has_defaults, description])


def _row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _wrapped(text: str, indent: int) -> str:
    return textwrap.indent(textwrap.fill(text, 100 - indent), " " * indent)


def _sections(model: type[BaseModel], name: str, description: str, seen: dict[Any, str]) -> Iterator[Section]:
    """A class that serves in several places is described at the first, and referred to from the others."""
    docs, entries, below = field_docs(model), [], list[Section]()
    for field_name, field in model.model_fields.items():
        key = f"{name}.{field_name}".lstrip(".")
        for inner in _models(field.annotation):
            if inner not in seen:
                seen[inner] = f"{key}.NAME" if get_origin(field.annotation) is dict else key
                below += _sections(inner, seen[inner], docs[field_name], seen)
        if seen.get(field.annotation) != key:
            entries.append(
                Entry(key, _kind(field.annotation, field.metadata, seen), docs[field_name], _default(field))
            )
    yield Section(name, description, entries)
    yield from below


def _models(annotation: Any) -> list[type[BaseModel]]:
    kinds = (annotation, *get_args(annotation))
    return [kind for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseModel)]


def _kind(annotation: Any, limits: Sequence[Any], seen: dict[Any, str]) -> str:
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _kind(parts[0], [limit for part in parts[1:] for limit in getattr(part, "metadata", ())], seen)
    if origin is Literal:
        return "choice of " + ", ".join(f"`{part}`" for part in parts)
    if origin in (Union, UnionType):
        return " or ".join(_kind(part, limits, seen) for part in parts if part is not NoneType)
    if origin is tuple:
        return f"list, each {_kind(parts[0], (), seen)}"
    if origin is dict:
        return f"table, each {_kind(parts[1], (), seen)}"
    if annotation in seen:
        return f"as `{seen[annotation]}`"
    bounds = [
        f"{sign} {getattr(limit, name):g}"
        for limit in limits
        for name, sign in _BOUNDS.items()
        if hasattr(limit, name)
    ]
    return f"{_KINDS.get(annotation, 'any value')} {', '.join(bounds)}".strip()


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    if isinstance(value, BaseModel):
        value = value.model_dump(exclude_unset=True)
    return "" if value in (None, {}, (), "") else json.dumps(to_jsonable_python(value), ensure_ascii=False)
