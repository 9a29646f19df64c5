"""The references of settings and tables, drawn from the code that declares them."""

import json
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime
from itertools import takewhile
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from crag_assets.config import field_docs, sections_in
from crag_assets.errors import CragError

_KINDS = {str: "text", int: "integer", float: "number", bool: "true or false", Path: "path"}
_KINDS |= {date: "date", datetime: "time"}
_BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}
_LONG_DEFAULT = 60
_SETTINGS = """# Settings

An [experiment](experiments.md) is a TOML file of these settings. A dotted name such as `data.dump.bots` is the key
`bots` under `[data.dump]`. On the command line, `--set KEY=VALUE` changes one setting; write `a,b` for a list, and
`none` to unset a value. Paths are relative to the file, and may start with `$CRAG_DATA` (the data folder) or `$BUNDLED`
(the package's examples). An unknown key is an error. The [glossary](glossary.md) explains the terms.

This page is the output of `crag settings --markdown`."""
_TABLES = """# Tables and analyses

Every table is in `crag.duckdb` in the home, and holds the rows of all experiments. `crag sql NAME` prints a table or
runs one of the [analyses](#analyses). The types are Arrow's, and the [glossary](glossary.md) explains the terms.

This page is the output of `crag tables --markdown`."""
_ANALYSES = """
## Analyses

`crag sql NAME` runs an analysis, and `--set PARAMETER=VALUE` gives it one of the indented parameters. Your own queries
can also use the views behind them, such as `measures`, `comparisons` and `lineages`, which `crag sql` lists."""


class Term(NamedTuple):
    name: str
    kind: str
    description: str
    default: str = ""


class Topic(NamedTuple):
    name: str
    description: str
    terms: Sequence[Term]


def settings_reference(word: str, markdown: bool) -> str:
    from crag_assets.experiment.experiment import Experiment

    topics = _topics(Experiment, "", "These come before any `[section]` of the file.", {})
    return _written(topics, word, "Setting", _SETTINGS if markdown else None)


def tables_reference(word: str, markdown: bool) -> str:
    from crag_assets.warehouse.tables import all_tables, warehouse_columns

    topics = [
        Topic(
            name,
            table.description
            + f" Within a variant, rows are identified by {', '.join(f'`{each}`' for each in table.key)}."
            * bool(table.key),
            [Term(each.name, str(each.type), each.description) for each in warehouse_columns(table)],
        )
        for name, table in all_tables().items()
    ]
    written = _written(topics, word, "Column", _TABLES if markdown else None)
    return "\n".join([written, *_analyses()]) if markdown and not word else written


def _analyses() -> Iterator[str]:
    """Each is described by the comment that opens its file."""
    from crag_assets.report.query import analyses

    yield _ANALYSES
    for name, path in analyses().items():
        comment = takewhile(lambda line: line.startswith("--"), path.read_text(encoding="utf-8").splitlines())
        yield "\n".join([f"\n### {name}\n\n```text", *(line[3:] for line in comment), "```"])


def _written(topics: Iterable[Topic], word: str, heading: str, opening: str | None) -> str:
    found = []
    for topic in topics:
        if terms := [each for each in topic.terms if word.lower() in f"{topic.name}.{each.name}"]:
            found.append(topic._replace(terms=terms))
    if not found:
        raise CragError(f"No {heading.lower()} has '{word}' in its name. With no word, all are listed.")
    return "\n".join([opening, *_as_markdown(found, heading)] if opening else _as_text(found))


def _as_text(topics: Sequence[Topic]) -> Iterator[str]:
    for topic in topics:
        yield f"{topic.name or 'Top level'}\n{_wrapped(topic.description, 2)}\n"
        for term in topic.terms:
            default = f" = {term.default}" if term.default else ""
            yield _wrapped(f"{term.name} ({term.kind}){default}", 2)
            yield _wrapped(term.description, 6)
        yield ""


def _as_markdown(topics: Sequence[Topic], heading: str) -> Iterator[str]:
    """`heading` is that of the first column."""
    has_defaults = any(term.default for topic in topics for term in topic.terms)
    for topic in topics:
        yield f"\n## {topic.name or 'Top level'}\n\n{topic.description}\n"
        yield _row([heading, "Type", *["Default"] * has_defaults, "Meaning"])
        yield "|---" * (3 + has_defaults) + "|"
        for name, kind, description, default in topic.terms:
            shown = f"`{default}`" if default else ""
            if len(default) > _LONG_DEFAULT:
                description, shown = f"{description} By default {shown}", ""
            yield _row([f"`{name}`", kind.replace("<", "&lt;"), *[shown] * has_defaults, description])


def _row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _wrapped(text: str, indent: int) -> str:
    return textwrap.indent(textwrap.fill(text, 100 - indent), " " * indent)


def _topics(model: type[BaseModel], name: str, description: str, seen: dict[Any, str]) -> Iterator[Topic]:
    """A class that serves in several places is described at the first, and referred to from the others."""
    docs, terms, below = field_docs(model), [], list[Topic]()
    for field_name, field in model.model_fields.items():
        key = f"{name}.{field_name}".lstrip(".")
        for inner in sections_in(field.annotation):
            if inner not in seen:
                seen[inner] = f"{key}.NAME" if get_origin(field.annotation) is dict else key
                below += _topics(inner, seen[inner], docs[field_name], seen)
        if seen.get(field.annotation) != key:
            terms.append(
                Term(key, _kind(field.annotation, field.metadata, seen), docs[field_name], _default(field))
            )
    yield Topic(name, description, terms)
    yield from below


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
