"""The files that a piece of code consists of, so that a key changes when one of them is edited."""

import importlib.util
import re
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path

from crag_assets.store.digest import file_digest, value_digest
from crag_assets.store.package import PACKAGE

_LIBRARIES = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]
# Parsing every module would double the time of a run with nothing to do. A match inside a string does no harm.
_IMPORT = re.compile(r"(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]+(\([^)]*\)|(?:\\\n|[^\n#;])+)")
_NAME = re.compile(r"[\w.]+")
_FILE_NAME = re.compile(r"""["']([\w-]+\.[a-z]+)["']""")


@cache
def own_digest(modules: frozenset[str]) -> str:
    """Digest modules of this package with all that they import.

    It is cached, as a process keeps the code it has loaded.
    """
    files = {path for name in modules for path in _own_files(name)}
    return value_digest(sorted(map(_own_file_digest, files)))


def user_files(module: Path) -> list[Path]:
    """A user's module, and all that it imports apart from installed libraries."""
    return _reachable(module, lambda path: _imported(path, module))


@cache
def _own_files(name: str) -> list[Path]:
    return _reachable(Path(sys.modules[name].__file__ or ""), _own_imports)


@cache
def _own_imports(path: Path) -> list[Path]:
    return list(_imported(path, None))


_own_file_digest = cache(file_digest)


def _reachable(start: Path, imports: Callable[[Path], Iterable[Path]]) -> list[Path]:
    found = [start]
    for path in found:
        if path.suffix == ".py":
            found += [each for each in dict.fromkeys(imports(path)) if each not in found]
    return found


def _imported(path: Path, plugin: Path | None) -> Iterator[Path]:
    """Find the modules that a file imports, and for our own code also the files beside it that it names, such as
    weights.

    A plug-in might name a file that it writes, so the files that it reads are listed in the settings instead.
    """
    text = path.read_text(encoding="utf-8", errors="replace")
    yield from filter(Path.is_file, map(path.with_name, [] if plugin else _FILE_NAME.findall(text)))
    for package, names in _IMPORT.findall(text):
        stem = package.lstrip(".")
        for dotted in (f"{stem}.{name}".strip(".") for name in _NAME.findall(names) or [""]):
            parts = dotted.split(".")
            if level := len(package) - len(stem):
                yield from _along(path.parents[level - 1], parts)
            elif parts[0] == PACKAGE.name:
                # The package's own `__init__` leads to all of it, and runs none of it.
                yield from _along(PACKAGE, parts[1:])
            elif plugin and (root := _root_of(parts[0], plugin)):
                yield from _along(root, parts)


def _along(folder: Path, parts: list[str]) -> Iterator[Path]:
    for part in filter(None, parts):
        folder = folder / part
        yield from filter(Path.is_file, (folder / "__init__.py", folder.with_suffix(".py")))


def _root_of(name: str, plugin: Path) -> Path | None:
    """The folder from which a top-level name is imported, unless it is a library other than the plug-in's own."""
    try:
        spec = PathFinder.find_spec(name, [str(plugin.parent)]) or importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return None
    if spec is None or not (places := [*(spec.submodule_search_locations or [spec.origin or ""])]):
        return None
    place = Path(places[0])
    is_library = any(map(place.is_relative_to, _LIBRARIES)) and not plugin.is_relative_to(place)
    return place.parent if place.is_absolute() and not is_library else None
