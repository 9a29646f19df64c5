"""Reads the data in a pickle without running any of it.

Nothing that a pickle names is imported or called. Each name becomes an inert `_Call` that keeps its arguments, and
arrays and frames are then rebuilt from those. So the versions of NumPy and pandas that wrote it do not matter.
"""

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from crag_assets.errors import CragError
from crag_assets.sources.files import opened

_DATA_PACKAGES = {"numpy", "pandas", "pyarrow", "collections", "datetime", "openai"}
_DATA_NAMES = {"slice", "set", "frozenset", "list", "dict", "int", "bytes", "bytearray", "encode", "partial"}


class _Call(dict[Any, Any]):
    """A dict, because a pickle fills mappings of any class by setting their items."""

    name = ""
    args: tuple[Any, ...] = ()
    state: Any = None
    __hash__ = object.__hash__  # type: ignore[assignment]

    def __new__(cls, *args: Any, **_: Any) -> "_Call":
        call = super().__new__(cls)
        call.args = args
        return call

    def __init__(self, *_: Any, **__: Any) -> None:
        super().__init__()

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __call__(self, *args: Any) -> "_Call":
        return _Call(*args)


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type[_Call]:
        if module.partition(".")[0] not in _DATA_PACKAGES and name not in _DATA_NAMES:
            raise pickle.UnpicklingError(f"it asks to run {module}.{name}")
        return type("Call", (_Call,), {"name": name})


def read_pickle(path: Path, shape: Any = Any) -> Any:
    """A frame comes back as a dict of lists and an array of text as a list, checked against a msgspec `shape`."""
    with opened(path) as stream:
        try:
            return msgspec.convert(_Rebuilder().plain(_Unpickler(stream).load()), shape)
        except msgspec.ValidationError as error:
            raise CragError(f"{path} does not hold what the release should: {error}.") from None
        except Exception as error:  # damaged bytes can make pickle raise nearly anything
            raise CragError(
                f"{path} is not a whole pickle of plain data ({error}). Nothing in it was run."
            ) from None


class _Rebuilder:
    def __init__(self) -> None:
        self.done: dict[int, Any] = {}
        """A pickle can share one list a billion times over; each is rebuilt once."""

    def plain(self, value: Any) -> Any:
        if not isinstance(value, list | tuple | dict):
            return value
        if id(value) not in self.done:
            self.done[id(value)] = self._rebuilt(value)
        return self.done[id(value)]

    def _rebuilt(self, value: list[Any] | tuple[Any, ...] | dict[Any, Any]) -> Any:
        if isinstance(value, _Call):
            if value.name in _BUILDERS:
                return _BUILDERS[value.name](self.plain(value.args), self.plain(value.state))
            if not value:
                return self.plain(value.state if value.state is not None else value.args)
        if isinstance(value, dict):
            return {self.plain(key): self.plain(part) for key, part in value.items()}
        return [self.plain(part) for part in value]


def _array(data: Any, dtype: np.dtype[Any], shape: list[int], order: Any) -> Any:
    if dtype.hasobject:
        if not isinstance(data, list):
            raise ValueError("an array of objects is given as bytes")
        return np.fromiter(data, object, len(data)).reshape(shape).tolist()
    array = np.frombuffer(data, dtype).reshape(shape, order=order)
    return array.tolist() if dtype.kind == "U" else array


def _arrow_array(args: list[Any], _: Any) -> Any:
    kind, length, _nulls, offset, buffers, *_rest = args[0]
    if not isinstance(kind, pa.DataType):
        return None
    array = pa.Array.from_buffers(
        kind, length, [part and pa.py_buffer(part[0]) for part in buffers], offset=offset
    )
    array.validate(full=True)
    return array.to_pylist()


def _manager(args: list[Any], state: Any) -> dict[Any, list[Any]]:
    """A frame's columns lie in blocks, each with the places of its columns."""
    if args:
        blocks, (names, _index) = [block[:2] for block in args[0]], args[1]
    else:  # pandas before 1.3
        old = state[3]["0.14.1"]
        blocks = [(block["values"], block["mgr_locs"]) for block in old["blocks"]]
        names, _index = old["axes"]
    columns = {}
    for values, places in blocks:
        values = values.tolist() if isinstance(values, np.ndarray) else values
        flat = not (isinstance(values, list) and values and isinstance(values[0], list))
        for name, column in zip(np.array(names, object)[places], [values] if flat else values, strict=False):
            columns[name] = column
    return columns


_BUILDERS: dict[str, Callable[[Any, Any], Any]] = {
    "encode": lambda args, _: args[0].encode("latin-1"),
    "bytes": lambda args, _: args[0] if args else b"",
    "bytearray": lambda args, _: args[0] if args else b"",
    "slice": lambda args, _: slice(*args),
    "set": lambda args, _: args[0],
    "dtype": lambda args, state: np.dtype(state[1] + args[0]),
    "scalar": lambda args, _: np.frombuffer(args[1], args[0]).item(),
    "_reconstruct": lambda _, state: _array(state[4], state[2], state[1], "F" if state[3] else "C"),
    "_frombuffer": lambda args, _: _array(*args[:4]),
    "type_for_alias": lambda args, _: pa.type_for_alias(args[0]),
    "_restore_array": _arrow_array,
    "ArrowStringArray": lambda _, state: state.get("_pa_array"),
    "StringArray": lambda _, state: state["_ndarray"],
    "__pyx_unpickle_NDArrayBacked": lambda _, state: state[1],
    "_new_Index": lambda args, _: args[1].get("data"),
    "BlockManager": _manager,
    "DataFrame": lambda _, state: state.get("_mgr", state.get("_data")),
}
"""By the name that the pickle calls: a function of the call's arguments and of the state that it was given."""
