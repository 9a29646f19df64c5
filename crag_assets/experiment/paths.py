"""Makes the paths in an experiment's settings absolute."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from crag_assets.errors import CragError
from crag_assets.llm.config import HUB

BUNDLED = Path(__file__).parents[1] / "bundled"
BACKSLASHES = r"Write a Windows path in single quotes, as 'C:\data\films.csv', or with forward slashes."
_MAY_NAME_A_FILE = re.compile(r".+\.name|data\.plugin|(retrievers|steps)\..+")
_FILE_IN_TEXT = re.compile(r"(?i)(?P<model>[^\n]+\.gguf)|(?P<plugin>[^\n]+\.py)(?P<function>:\w+)")


def absolute_path(path: Path, key: str, base: Path, data: Path | None) -> Path:
    """Resolve a path against `base`, or against the folder that a leading `$CRAG_DATA` or `$BUNDLED` stands for."""
    if re.search(r"[\b\t\n\f\r]", str(path)) and not (base / path).exists():
        raise CragError(f"{key} is {str(path)!r}, which holds a control character. {BACKSLASHES}")
    root = path.parts[0] if path.parts else ""
    if root == "$CRAG_DATA" and data is None:
        raise CragError(f"{key} is {path}, but no data folder is given. Set CRAG_DATA, or give {key} a path.")
    if root in ("$CRAG_DATA", "$BUNDLED"):
        return (data if data and root == "$CRAG_DATA" else BUNDLED).joinpath(*path.parts[1:])
    return Path(os.path.normpath(base / path.expanduser()))


def with_absolute_paths(value: Any, key: str, resolve: Callable[[Path, str], Path]) -> Any:
    """Make every path absolute, including those of model files and plug-ins, since other processes load them."""
    if isinstance(value, BaseModel):
        given = {name: getattr(value, name) for name in value.model_fields_set}
        return value.model_copy(update=with_absolute_paths(given, key, resolve))
    if isinstance(value, dict):
        return {
            name: with_absolute_paths(part, f"{key}.{name}".lstrip("."), resolve)
            for name, part in value.items()
        }
    if isinstance(value, tuple):
        return tuple(with_absolute_paths(part, key, resolve) for part in value)
    if (
        isinstance(value, str)
        and _MAY_NAME_A_FILE.fullmatch(key)
        and not value.startswith(HUB)
        and (found := _FILE_IN_TEXT.fullmatch(value))
    ):
        return f"{resolve(Path(found['model'] or found['plugin']), key)}{found['function'] or ''}"
    return resolve(value, key) if isinstance(value, Path) else value
