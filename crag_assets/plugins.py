"""Users' own code, named as `module:name` or `path/to/file.py:name`."""

import importlib.util
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from crag_assets.errors import CragError
from crag_assets.store.code import user_files
from crag_assets.store.package import PACKAGE

_folders: list[str] = []
_files: set[Path] = set()
"""Of all the plug-ins that this process has loaded, since two may each have a module of one name."""


@dataclass(frozen=True)
class Plugin:
    spec: str
    files: tuple[Path, ...] | None = None
    """All that it reads besides its code. Until the user declares them, its output is never reused."""

    def load(self) -> Any:
        """Its modules are run afresh, so that what runs is what was digested, in a long-lived process too."""
        file, (place, name) = self._file(), self._parts()
        _unload(self.user_code())
        if place.endswith(".py"):
            # After the libraries, which a file of the same name must not hide, and before other plug-ins.
            _folders[:] = dict.fromkeys([str(file.parent), *_folders])
            sys.path[:] = [*(each for each in sys.path if each not in _folders), *_folders]
        module_name = f"_crag_plugin_{file.stem}" if place.endswith(".py") else place
        found = importlib.util.spec_from_file_location(module_name, file)
        assert found and found.loader
        module = sys.modules[module_name] = importlib.util.module_from_spec(found)
        try:
            found.loader.exec_module(module)
        except (ImportError, SyntaxError) as error:
            raise CragError(f"The plug-in {file} cannot be loaded: {error}.") from None
        if not callable(getattr(module, name, None)):
            raise CragError(f"The plug-in {file} has no function or class called {name!r}.")
        return getattr(module, name)

    @property
    def name(self) -> str:
        return self._parts()[1]

    def code(self) -> list[Path]:
        """Its source and what that imports. The plug-in's own module is not run."""
        return user_files(self._file())

    def modules(self) -> list[ModuleType]:
        """The user's, as far as they are loaded."""
        return _modules(self.user_code())

    def user_code(self) -> set[Path]:
        return {path for path in self.code() if not path.is_relative_to(PACKAGE)}

    def _file(self) -> Path:
        place = self._parts()[0]
        if place.endswith(".py"):
            if not Path(place).is_file():
                raise CragError(f"The plug-in {place} does not exist. Check the path in {self.spec!r}.")
            return Path(place).absolute()
        try:
            found = importlib.util.find_spec(place)
        except (ImportError, ValueError):
            found = None
        if found is None or not (found.origin or "").endswith(".py"):
            raise CragError(
                f"No Python module {place!r} is installed. Install it, or name a file: path/to/file.py:name."
            )
        return Path(str(found.origin))

    def _parts(self) -> tuple[str, str]:
        place, _, name = self.spec.rpartition(":")
        if not place or not name.isidentifier():
            raise CragError(
                f"{self.spec!r} does not name a plug-in. Write module:name or path/to/file.py:name."
            )
        return place, name


class ServedPlugin(Plugin):
    """Loaded once. A server would otherwise run the user's module anew for each answer, in several threads."""

    def __init__(self, plugin: Plugin) -> None:
        super().__init__(plugin.spec, plugin.files)
        self._loaded = plugin.load()

    def load(self) -> Any:
        return self._loaded


def _modules(files: set[Path]) -> list[ModuleType]:
    names = set(map(str, files))
    loaded = (module for name, module in [*sys.modules.items()] if name != "__main__")
    return [module for module in loaded if getattr(module, "__dict__", {}).get("__file__") in names]


def _unload(files: set[Path]) -> None:
    """Python trusts compiled code whose source has the same size and second, so that goes too."""
    _files.update(files)
    for module in _modules(_files):
        sys.modules.pop(module.__name__, None)
    for path in files:
        with suppress(OSError):
            Path(importlib.util.cache_from_source(path)).unlink()
    importlib.invalidate_caches()
