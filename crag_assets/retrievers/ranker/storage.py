"""Nested dataclasses of arrays as one NumPy archive and one JSON file. No pickles."""

import json
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, TypeVar, get_args, get_type_hints

import numpy as np
from scipy import sparse

T = TypeVar("T")


def save_record(record: Any, stem: Path) -> None:
    arrays: dict[str, Any] = {}

    def outline(value: Any) -> Any:
        if is_dataclass(value):
            return {"record": {field.name: outline(getattr(value, field.name)) for field in fields(value)}}
        if isinstance(value, list) and value and is_dataclass(value[0]):
            return {"records": [outline(part) for part in value]}
        if isinstance(value, dict):
            return {"mapping": {name: outline(part) for name, part in value.items()}}
        if isinstance(value, sparse.csr_array):
            parts = value.data, value.indices, value.indptr
            return {"sparse": [outline(part) for part in parts], "shape": value.shape}
        if isinstance(value, np.ndarray):
            name = str(len(arrays))
            arrays[name] = value
            return {"array": name}
        return value

    stem.with_suffix(".json").write_text(json.dumps(outline(record)), encoding="utf-8")
    np.savez(stem.with_suffix(".npz"), **arrays)


def load_record(kind: type[T], stem: Path) -> T:
    """The classes come from `kind`'s annotations, so a class may be renamed. A field's name is in the file."""

    def rebuilt(outline: Any, hint: Any = None) -> Any:
        match outline:
            case {"record": parts}:
                record: Any = next(filter(is_dataclass, (hint, *get_args(hint))))
                hints = get_type_hints(record)
                return record(**{name: rebuilt(part, hints[name]) for name, part in parts.items()})
            case {"records": parts}:
                return [rebuilt(part, hint) for part in parts]
            case {"mapping": parts}:
                return {name: rebuilt(part) for name, part in parts.items()}
            case {"sparse": parts, "shape": shape}:
                return sparse.csr_array(tuple(map(rebuilt, parts)), shape=shape)
            case {"array": name}:
                return arrays[name]
        return outline

    with np.load(stem.with_suffix(".npz")) as arrays:
        return rebuilt(json.loads(stem.with_suffix(".json").read_text(encoding="utf-8")), kind)
