"""Finding and removing what nothing uses. It looks only where garbage can lie, so never among the replies."""

import json
import shutil
from collections.abc import Iterable, Iterator, Set
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from crag_assets.errors import CragError
from crag_assets.store.digest import note_name
from crag_assets.store.home import Home
from crag_assets.store.locks import GC, is_held, lock, runs_at_work
from crag_assets.store.published import all_published

Garbage = dict[Path, str]
"""Paths in the order in which they can be removed safely, each with the kind of thing that it is."""

_PASSING_LOCKS = ("stage-", "shard-", "task-", "launch-", "run.")


@dataclass
class Roots:
    """What the saved experiments would use if they ran now, beyond what they have published."""

    folders: set[str] = field(default_factory=set)
    inputs: set[Path] = field(default_factory=set)
    are_known: bool = True
    """False if an experiment's inputs are out of reach, such as on a disk that is not mounted."""


@contextmanager
def alone(home: Home) -> Iterator[None]:
    """No run is under way, and none starts, until the block ends."""
    with lock(home, GC), lock(home, "warehouse"):
        if names := sorted(set(runs_at_work(home).values())):
            raise CragError(f"A run of {names[0]} is under way, so nothing was removed. Try again after it.")
        yield


def find_garbage(home: Home, roots: Roots, dropped: Set[str]) -> Garbage:
    kept = set(roots.folders)
    for published in all_published(home):
        if published.name not in dropped:
            kept |= {
                folder
                for each in (*published.stages.values(), published.earlier_mentions)
                for folder in (each.output.folders if each else ())
            }
    garbage = {home.experiments / name: f"experiment {name}" for name in sorted(dropped)}
    # Manifests go before their folders, so that one that is left always points to a whole output.
    whole = set()
    for manifest in sorted(home.outputs.glob("*/*.json")):
        whole.add(folder := json.loads(manifest.read_text())["folder"])
        if folder not in kept:
            garbage[manifest] = f"unused {manifest.parent.name}"
    for path in sorted(home.outputs.glob("*/*/")):
        if (folder := path.relative_to(home.outputs).as_posix()) not in kept:
            garbage[path] = f"unused {path.parent.name}" if folder in whole else "drafts and replaced outputs"
    for pattern in (
        ".*.draft*",
        "store/*/.*.draft",
        "store/*/*/*/.*.draft",
        "reports/.*.draft",
        "experiments/*/.*.draft",
    ):
        garbage |= dict.fromkeys(home.root.glob(pattern), "drafts and replaced outputs")
    return garbage | dict.fromkeys(_leftovers(home, roots), "locks, ledgers and digests")


def size_of(path: Path) -> int:
    return sum(each.stat().st_size for each in _files([path]))


def remove(paths: Iterable[Path]) -> None:
    for path in paths:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def _leftovers(home: Home, roots: Roots) -> Iterator[Path]:
    for path in home.locks.glob("*.lock"):
        if path.name.startswith(_PASSING_LOCKS) and not is_held(path):
            yield path
    yield from home.root.glob("budgets/*")
    if roots.are_known:
        current = {note_name(path, path.stat()) for path in _files(roots.inputs)}
        yield from (note for note in home.digests.glob("*") if note.name not in current)


def _files(paths: Iterable[Path]) -> Iterator[Path]:
    return (each for path in paths for each in (path, *path.rglob("*")) if each.is_file())
