"""Changes settings by their dotted keys, and validates the result with helpful messages."""

import difflib
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

from crag_assets.config import sections_in
from crag_assets.errors import CragError
from crag_assets.experiment.experiment import Experiment
from crag_assets.experiment.models import BareName
from crag_assets.llm.config import PRICES


def assign(settings: dict[str, Any], key: str, value: Any) -> None:
    """Set the value at a dotted key in place, creating its sections as needed."""
    if key == "model" and isinstance(value, str):
        _choose_model(settings, value)
        return
    *sections, last = key.split(".")
    for section in sections:
        inner = settings.get(section, {})
        if not isinstance(inner, dict | str):
            raise CragError(f"Setting '{key}' is unknown: '{section}' has no parts.")
        settings[section] = _as_table(key, inner) if isinstance(inner, str) else inner
        settings = settings[section]
    settings[last] = value


def _as_table(key: str, short: str) -> dict[str, Any]:
    """Expand a setting that was given as one string: a step by its function, or a model by its name."""
    return {"function": short} if key.startswith("steps.") else BareName(name=short)


def _choose_model(settings: dict[str, Any], name: str) -> None:
    """Make `name` the only model. It keeps the previous model's endpoint, but not another model's prices."""
    model = settings.get("model", {})
    model = model if isinstance(model, dict) else {}
    if model.get("name", name) != name:
        model = {key: value for key, value in model.items() if key not in PRICES}
    settings.pop("models", None)
    settings["model"] = {**model, "name": name}


def value_at(settings: Mapping[str, Any], key: str) -> Any:
    value: Any = settings
    for part in key.split("."):
        value = value.get(part) if isinstance(value, dict) else None
    return value


def validate(settings: Mapping[str, Any], source: str, changes: Collection[str] = ()) -> Experiment:
    """Build the experiment, or raise an error that names the setting, and its file unless it is among `changes`."""
    try:
        return Experiment.model_validate(settings)
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(str(part) for part in problem["loc"] if part != "[key]")
        place = "Setting" if is_changed(key, changes) else f"{source}: setting"
        if problem["type"] == "extra_forbidden":
            typed = next((name for name in changes if name.startswith(f"{key}.")), key)
            raise CragError(f"{place} '{typed}' is unknown. {_suggestion(typed)}") from None
        message = problem["msg"].removeprefix("Value error, ").rstrip(".")
        given = problem["input"]
        is_several = isinstance(given, list) or (isinstance(given, str) and "," in given)
        if is_several and message.startswith("Input should be") and "[sweep]" not in source:
            message += f". To try several values, list them under [sweep], or use --set sweep.{key}=A,B"
        raise CragError(f"{place} '{key}': {message}." if key else f"{source}: {message}.") from None


def is_changed(key: str, changes: Collection[str]) -> bool:
    """Check whether the key is one of the changed keys, lies within one, or contains one."""
    return any(f"{key}.".startswith(f"{name}.") or name.startswith(f"{key}.") for name in changes)


def _suggestion(key: str) -> str:
    known = list(_keys(Experiment))
    leaf = key.rpartition(".")[2]
    close = difflib.get_close_matches(key, known, 1, 0.75) or [
        name for name in known if name.endswith(f".{leaf}")
    ]
    return f"Did you mean '{close[0]}'?" if close else "`crag settings` lists them all."


def _keys(model: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for name, field in model.model_fields.items():
        yield prefix + name
        for section in sections_in(field.annotation):
            yield from _keys(section, f"{prefix}{name}.")
