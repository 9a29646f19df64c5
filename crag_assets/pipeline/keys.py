"""Derives from a stage's code and arguments its key in the store, and the settings that people are shown."""

import dataclasses
import datetime
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from crag_assets.errors import CragError
from crag_assets.llm.config import EmbeddingConfig, ModelConfig
from crag_assets.llm.session import LlmSession
from crag_assets.pipeline.stage import ByMonth, Files, Stage, leaves
from crag_assets.plugins import Plugin
from crag_assets.store.code import own_digest
from crag_assets.store.digest import file_digest, value_digest
from crag_assets.store.home import Home
from crag_assets.store.schema import Table

Reference = Stage | ByMonth | Path | Plugin | ModelConfig | EmbeddingConfig
"""Arguments that stand for something beyond their own value."""


def as_json_data(value: Any, resolve: Callable[[Any], Any]) -> Any:
    """`value` as JSON data, with `resolve` deciding what a stage, path, plug-in or model becomes."""
    if isinstance(value, Reference | Files):
        return resolve(value.stage if isinstance(value, Files) else value)
    if isinstance(value, Table):
        return value.name
    if callable(value):
        return value.__qualname__
    if isinstance(value, BaseModel):
        value = dict(value)
    elif dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {str(name): as_json_data(part, resolve) for name, part in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [
            as_json_data(part, resolve)
            for part in (sorted(value) if isinstance(value, set | frozenset) else value)
        ]
    return value.isoformat() if isinstance(value, datetime.date) else value


def recipe_of(stage: Stage, identify: Callable[[Any], str]) -> dict[str, str]:
    """A digest of the code and of each argument."""
    recipe = {name: value_digest(as_json_data(value, identify)) for name, value in stage.args.items()}
    return {**recipe, "code": code_digest(stage)}


def code_digest(stage: Stage) -> str:
    """Digest the stage's function, the code behind the objects that it is given, and its table's columns."""
    given = [*filter(callable, leaves(stage.args)), *(each.load for each in stage.inputs if each.load)]
    given += [LlmSession] if stage.models or stage.embeds else []
    modules = frozenset(function.__module__ for function in (stage.compute, *given))
    columns = [(column.name, str(column.type)) for column in stage.table.columns]
    return value_digest([stage.compute.__name__, own_digest(modules), columns])


def settings_of(stage: Stage) -> dict[str, Any]:
    """The arguments that are neither other stages nor code."""

    def show(value: Any) -> Any:
        if isinstance(value, Path | Plugin):
            return value.name
        return value.name if isinstance(value, Stage) else value.model_dump(mode="json", exclude_none=True)

    return {
        name: as_json_data(value, show)
        for name, value in stage.args.items()
        if not any(
            isinstance(leaf, Stage | Files | ByMonth | Table) or callable(leaf) for leaf in leaves(value)
        )
    }


def paths_of(stage: Stage) -> list[Path]:
    found: list[Any] = []
    as_json_data(stage.args, found.append)
    files = (plugin_paths(value) if isinstance(value, Plugin) else [value] for value in found)
    return [value for each in files for value in each if isinstance(value, Path)]


def plugin_paths(plugin: Plugin) -> list[Path]:
    return [*plugin.code(), *(plugin.files or ())]


def require_exists(path: Path) -> None:
    if not path.exists():
        raise CragError(f"{path} does not exist. Check the path in the experiment, or --data.")


def path_digest(path: Path, home: Home) -> str:
    require_exists(path)
    if path.is_file():
        return file_digest(path, home.digests)
    inside = sorted(each for each in path.rglob("*") if each.is_file() and not each.is_relative_to(home.root))
    return value_digest(
        [(each.relative_to(path).as_posix(), file_digest(each, home.digests)) for each in inside]
    )
