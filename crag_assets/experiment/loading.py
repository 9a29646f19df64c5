"""Loads an `Experiment` from a bundled name or a TOML file, and applies the command line's changes."""

import json
import os
import re
import tomllib
from collections.abc import Mapping
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

from crag_assets.errors import CragError
from crag_assets.experiment.changes import assign, is_changed, validate, value_at
from crag_assets.experiment.experiment import Experiment, Override
from crag_assets.experiment.paths import BACKSLASHES, BUNDLED, absolute_path, with_absolute_paths
from crag_assets.experiment.saved import saved_names, saved_overrides, saved_path
from crag_assets.experiment.sweep import read_sweep, swept_key, with_sweep
from crag_assets.store.digest import value_digest
from crag_assets.store.home import Home

MAX_FILE_BYTES = 1 << 20


def bundled_names() -> list[str]:
    return sorted(path.stem for path in BUNDLED.glob("*.toml"))


def parse_assignment(text: str) -> tuple[str, Any]:
    """Parse `key=value`. The value is read as TOML if possible, and otherwise as plain text."""
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise CragError(f"--set {text}: write it as key=value, such as --set ease.l2_penalty=200.")
    try:
        return key.strip(), tomllib.loads(f"value = {value}")["value"]
    except (tomllib.TOMLDecodeError, RecursionError):
        return key.strip(), value


def load_experiment(
    source: str | Path,
    home: Home,
    changes: Mapping[str, Any] | None = None,
    data: Path | str | None = None,
    folder: Path | None = None,
) -> Experiment:
    """Load a bundled experiment, a file or a saved experiment, and apply `changes`, which has dotted keys.

    `source` and the paths in `changes` are relative to `folder`, which defaults to the working directory.
    """
    name, changes, folder = str(source).replace("-", "_"), dict(changes or {}), folder or Path.cwd()
    if data := data or os.environ.get("CRAG_DATA"):
        changes.setdefault("data_dir", str(Path(data).absolute()))
    path = BUNDLED / f"{name}.toml" if name in bundled_names() else folder / Path(source).expanduser()
    if path.is_file():
        return _from_file(path.resolve(), home, [], changes, folder)
    if name in saved_names(home):
        return current_experiment(home, name, changes)
    raise CragError(f"'{source}' is neither a file nor a bundled experiment ({', '.join(bundled_names())}).")


def current_experiment(home: Home, name: str, changes: Mapping[str, Any]) -> Experiment:
    """Load a saved experiment again from its file. A `--set` change lasts until the file changes that setting."""
    if name not in saved_names(home):
        return load_experiment(name, home, changes)
    origin, overrides = _read(saved_path(home, name)).get("origin"), saved_overrides(home, name)
    if origin and overrides is not None and (path := _origin_path(origin)).is_file():
        experiment = _from_file(path, home, overrides, changes, Path.cwd())
        if experiment.name == changes.get("name", name):
            return experiment
    return last_saved(home, name, changes)


def last_saved(home: Home, name: str, changes: Mapping[str, Any]) -> Experiment:
    """Load an experiment as it was saved, whatever has happened to its file since."""
    path = saved_path(home, name)
    return changed_experiment(_read(path), changes, str(path), path.parent)


def _from_file(
    path: Path, home: Home, earlier: list[Override], changes: Mapping[str, Any], folder: Path
) -> Experiment:
    written = _read(path)
    settings = deepcopy(written)
    settings["origin"] = f"$BUNDLED/{path.name}" if path.parent == BUNDLED else str(path)
    if "name" not in settings:
        settings["name"] = _free_name(path.stem, settings["origin"], home)
    kept = [
        each for each in earlier if each.key not in changes and _value_in_file(written, each.key) == each.was
    ]
    overrides = [*kept, *_overrides(changes, folder, written)]
    experiment = _overridden(settings, overrides, str(path), path.parent)
    experiment._overrides = overrides
    return experiment


def _overrides(changes: Mapping[str, Any], folder: Path, written: Mapping[str, Any]) -> list[Override]:
    """Order the changes with `model` first, so that changes such as `model.base_url` apply to the new model."""
    keys = sorted(changes, key=lambda key: key != "model")
    return [Override(key, changes[key], str(folder), _value_in_file(written, key)) for key in keys]


def _value_in_file(settings: Mapping[str, Any], key: str) -> str:
    """Return a setting as text, since TOML's dates cannot be saved as JSON. For a model, return only its name."""
    value = value_at(settings, key)
    return str(value.get("name") if key == "model" and isinstance(value, dict) else value)


def _free_name(stem: str, origin: str, home: Home) -> str:
    """Derive a name from the file's name. A run replaces the results under its name, so if another existing file
    has used this one, a digest of the path is added."""
    name = re.sub(r"[^a-z0-9]+", "_", stem.lower()).lstrip("_")
    name = (name if name[:1].isalpha() else f"experiment_{name}".rstrip("_"))[:60]
    longer = f"{name[:53]}_{value_digest(origin)[:6]}"
    if saved_path(home, longer).exists():
        return longer
    saved = saved_path(home, name)
    holder = _read(saved).get("origin", "") if saved.exists() else ""
    is_taken = holder not in ("", origin) and _origin_path(holder).exists()
    return longer if is_taken else name


def _origin_path(origin: str) -> Path:
    return absolute_path(Path(origin), "origin", BUNDLED, None)


def changed_experiment(
    settings: dict[str, Any], changes: Mapping[str, Any], source: str, folder: Path
) -> Experiment:
    """Build an experiment from `settings`, which it modifies, and `changes`.

    Paths in `settings` are relative to `folder`, and those in `changes` to the working directory.
    """
    return _overridden(settings, _overrides(changes, Path.cwd(), {}), source, folder)


def _overridden(settings: dict[str, Any], overrides: list[Override], source: str, folder: Path) -> Experiment:
    sweep, folders = read_sweep(settings.pop("sweep", {}), source), {}
    for key, value, place, _ in overrides:
        folders["model.name" if key == "model" and isinstance(value, str) else key] = Path(place)
        if key.partition(".")[0] == "sweep":
            given = read_sweep({key.removeprefix("sweep."): value} if "." in key else value, "--set")
            sweep = {**(sweep if "." in key else {}), **given}
            folders |= dict.fromkeys(given, Path(place))
        else:
            assign(settings, key, deepcopy(value))
            # A value that is set replaces the sweep of its setting, which would otherwise override it.
            sweep.pop(swept_key(key), None)

    def resolved(given: dict[str, Any], source: str) -> Experiment:
        def resolve(path: Path, key: str, data_dir: Path | None) -> Path:
            bases = [folder, *(place for name, place in folders.items() if is_changed(key, [name]))]
            return absolute_path(path, key, bases[-1], data_dir)

        experiment = validate(given, source, folders)
        data_dir = experiment.data_dir and resolve(experiment.data_dir, "data_dir", None)
        return with_absolute_paths(experiment, "", partial(resolve, data_dir=data_dir))

    return with_sweep(settings, sweep, source, resolved)


def _read(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise CragError(f"{path} is over 1 MB, so it is no experiment file. `crag init` writes one.")
    try:
        text = path.read_text(encoding="utf-8-sig")
        return json.loads(text) if path.name == "experiment.json" else tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        is_escape = any(words in str(error) for words in ("scaped", "hex value"))
        cure = BACKSLASHES if is_escape else "`crag init` writes an example."
        raise CragError(f"{path} is not valid TOML in UTF-8: {error}. {cure}") from None
