"""Reads a sweep, which lists values to try for any settings, and expands it into one experiment per combination."""

import math
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any, get_args, get_origin

from crag_assets.config import is_section, sections_in, split_list
from crag_assets.errors import CragError
from crag_assets.experiment.changes import assign, validate, value_at
from crag_assets.experiment.experiment import Experiment
from crag_assets.experiment.saved import as_settings
from crag_assets.experiment.variant_names import DEFAULT, Values, named_values

MAX_COMBINATIONS = 2000
REPEAT = "repeat"
_SHORTHANDS = {
    "protocols": "protocols",
    "models": "model",
    "l2_penalties": "ease.l2_penalty",
    "k": "k",
    "endings": "endings",
}
"""These list-valued settings are shorthand for a sweep. Each maps to the setting that it sweeps."""
_NOT_SWEEPABLE = ("name", "origin", "task", "note", "sweep", "repeats", "max_failed", "limits", "schedule")


@dataclass(frozen=True)
class Axis:
    """One swept setting and its values."""

    key: str
    title: str
    """This is the last part of the key, or the whole key if that would be ambiguous."""
    values: Mapping[str, Any]
    """This maps a short name to each value."""


@dataclass(frozen=True)
class Combination:
    names: Mapping[str, str]
    """This maps each axis's key to the name of its value in this combination."""
    experiment: Experiment
    """This experiment has a single value for each setting."""


def swept_key(key: str) -> str:
    """Return the canonical key of a swept setting, which users can write in several ways."""
    key = key.replace('"', "").replace("'", "")
    return {**_SHORTHANDS, "model.name": "model"}.get(key, key)


def read_sweep(table: Any, source: str, prefix: str = "") -> dict[str, Values]:
    """Flatten a `[sweep]` table to dotted keys, whether TOML has them quoted or as nested tables."""
    if not isinstance(table, dict):
        raise CragError(f"{source}: sweep must be a table of lists, such as [sweep] titles = [10, 20].")
    sweep: dict[str, Values] = {}
    for name, given in table.items():
        key = swept_key(prefix + name)
        if isinstance(given, dict) and _is_table(key):
            sweep |= read_sweep(given, source, f"{key}.")
            continue
        if key.partition(".")[0] in _NOT_SWEEPABLE:
            raise CragError(f"{source}: '{key}' holds for the whole run, and cannot be swept.")
        if isinstance(given, str):
            given = split_list(given)
            if any(" " in part for part in given):
                raise CragError(
                    f'{source}: the sweep of \'{key}\' must be a list, as in ["default", "your text"].'
                )
        sweep[key] = given if isinstance(given, list | dict) else [given]
        if not sweep[key]:
            raise CragError(f"{source}: the sweep of '{key}' has no values. Give some, or remove it.")
    return sweep


def _is_table(key: str) -> bool:
    """Check whether the setting at this key has settings within it."""
    kind: Any = Experiment
    for part in key.split("."):
        if get_origin(kind) is dict:
            kind = get_args(kind)[1]
        elif is_section(kind) and part in kind.model_fields:
            kind = kind.model_fields[part].annotation
            if get_origin(kind) not in (dict, tuple):
                kind = next(iter(sections_in(kind)), kind)
        else:
            return False
    return get_origin(kind) is dict or is_section(kind)


def with_sweep(
    settings: dict[str, Any],
    sweep: Mapping[str, Values],
    source: str,
    load: Callable[[dict[str, Any], str], Experiment],
) -> Experiment:
    """Load the experiment with its sweep.

    Each swept value is first loaded by itself, which validates it, makes a path absolute and gives a model its
    endpoint.
    """

    base = deepcopy(settings)
    # An endpoint is valid only with a model's name, so the base settings take the first swept model.
    if models := sweep.get("model"):
        assign(base, "model", next(iter(models.values() if isinstance(models, dict) else models)))

    def spelt_out(key: str, value: Any) -> Any:
        changed = deepcopy(settings if key == "model" else base)
        assign(changed, key, deepcopy(_default(key) if value == DEFAULT else value))
        loaded = load(changed, f"{source}, in [sweep]")
        value = value_at(loaded.model_dump(mode="json", exclude_unset=key not in _SHORTHANDS), key)
        if key in _SHORTHANDS and len(value) > 1:
            raise CragError(f"{source}: the sweep of '{key}' must be one flat list.")
        return value[0] if key in _SHORTHANDS else value

    _check_size(math.prod(map(len, sweep.values())))
    spelt = {
        key: {name: spelt_out(key, value) for name, value in values.items()}
        if isinstance(values, dict)
        else [spelt_out(key, value) for value in values]
        for key, values in sweep.items()
    }
    return load({**base, "sweep": spelt} if spelt else base, source)


@cache
def _default(key: str) -> Any:
    return value_at(Experiment().model_dump(mode="json"), key)


def _check_size(count: int) -> None:
    if count > MAX_COMBINATIONS:
        raise CragError(
            f"The sweep has {count:,} combinations, and the most is {MAX_COMBINATIONS:,}. Split it into several "
            "experiments; they share their stages."
        )


def axes_of(experiment: Experiment) -> list[Axis]:
    """Return the axes of `[sweep]`, of the shorthand settings and of the repeats, which come last.

    The model comes before other axes, since those may change its fields.
    """
    settings = as_settings(experiment)
    sweep = {
        key: settings[name] for name, key in _SHORTHANDS.items() if settings.get(name)
    } | experiment.sweep
    leaves = [key.rpartition(".")[2] for key in sweep]
    axes = [
        Axis(
            key,
            key if leaves.count(leaf) > 1 or leaf in Experiment.model_fields else leaf,
            named_values(values, _default(key)),
        )
        for (key, values), leaf in zip(sweep.items(), leaves, strict=True)
    ]
    repeats = Axis(REPEAT, REPEAT, {str(number): number for number in range(1, experiment.repeats + 1)})
    return [*sorted(axes, key=lambda axis: axis.key not in ("protocols", "model")), repeats]


def combinations(experiment: Experiment) -> Iterator[Combination]:
    axes = axes_of(experiment)
    _check_size(math.prod(len(axis.values) for axis in axes))
    base = {
        key: value for key, value in as_settings(experiment).items() if key not in (*_SHORTHANDS, "sweep")
    }
    for chosen in product(*(axis.values for axis in axes)):
        settings, names = deepcopy(base), {axis.key: name for axis, name in zip(axes, chosen, strict=True)}
        for axis in axes[:-1]:
            assign(settings, axis.key, deepcopy(axis.values[names[axis.key]]))
        one = validate(settings, f"{experiment.name}, in [sweep]")
        one._swept, one._repeat = {axis.key: [*axis.values.values()] for axis in axes}, int(names[REPEAT])
        yield Combination(names, one)


def main_combination(experiment: Experiment) -> Experiment:
    """Return the combination that the recommender uses: the first with an LLM and the largest `k`."""
    every = [each.experiment for each in combinations(experiment)]
    return max(every, key=lambda each: (each.llm is not None, each.k))
