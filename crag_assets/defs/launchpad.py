"""An experiment's settings as run config, so that the Launchpad shows them, typed and described.

A setting that needs a step outside the graph, such as a memory system or another kind of data, must be
changed in the experiment's file. A run from the Launchpad replaces the published results.
"""

from collections.abc import Iterator, Mapping
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import dagster as dg
from pydantic import BaseModel, JsonValue

from crag_assets.config import field_docs, is_section
from crag_assets.experiment.experiment import Experiment

_FIXED = {"name", "origin", "task", "schedule"}
"""These shape the definitions themselves, so only the file sets them."""
_LONG_TEXT = 80
"""A longer default, such as a prompt, would bury the other settings. It is shown in the description."""


def config_schema(experiment: Experiment) -> dict[str, dg.Field]:
    """Each setting's default is its value in the experiment."""
    fields = _fields(Experiment, experiment.model_dump(mode="json"))
    return {name: field for name, field in fields.items() if name not in _FIXED}


def changes_in(config: Mapping[str, Any], experiment: Experiment) -> dict[str, Any]:
    """What differs from the experiment, with the dotted keys of `--set`. Another model acts as `--model` does."""
    changes = dict(_differences(config, experiment, ""))
    return {"model" if key == "model.name" else key: value for key, value in changes.items()}


def _differences(config: Mapping[str, Any], section: BaseModel, prefix: str) -> Iterator[tuple[str, Any]]:
    values = section.model_dump(mode="json")
    for name, value in config.items():
        if isinstance(inner := getattr(section, name), BaseModel):
            yield from _differences(value, inner, f"{prefix}{name}.")
        elif value != values[name]:
            yield prefix + name, value


def _fields(model: type[BaseModel], values: Mapping[str, Any]) -> dict[str, dg.Field]:
    fields = {}
    for name, declared in model.model_fields.items():
        kind: Any = declared.annotation
        text, value = field_docs(model)[name], values.get(name)
        if is_section(kind):
            fields[name] = dg.Field(_fields(kind, value or {}), description=text)
        elif name in values and len(str(value)) <= _LONG_TEXT * (1 if isinstance(value, str) else 3):
            fields[name] = dg.Field(_kind(kind), default_value=value, description=text)
        else:
            now = f" Now: {value}" if name in values else ""
            fields[name] = dg.Field(_kind(kind), is_required=False, description=text + now)
    return fields


@cache
def _kind(annotation: Any) -> Any:
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _kind(parts[0])
    if origin is Literal:
        return dg.Enum("_or_".join(parts), [*map(dg.EnumValue, parts)])
    if origin in (Union, UnionType):
        kinds = [_kind(part) for part in parts if part is not NoneType]
        return dg.Noneable(kinds[0]) if len(kinds) == 1 else Any
    if origin is tuple:
        return [_kind(parts[0])]
    if origin is dict:
        return dg.Map(str, _kind(parts[1]))
    if is_section(annotation):
        return dg.ScalarUnion(str, _fields(annotation, {}))
    if annotation in (Any, JsonValue):
        return Any
    return annotation if annotation in (int, float, bool) else str
