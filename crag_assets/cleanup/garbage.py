"""Finds and removes the files of a home that nothing uses. It never looks among the LLM's replies.

It keeps what each experiment has published and what its saved settings would reuse, so a run that stopped at
a limit goes on where it was. It leaves memories and downloads alone, and Dagster's history, which grows by a
few megabytes a run.
"""

import json
import shutil
from collections.abc import Callable, Iterable, Iterator, Set
from contextlib import contextmanager
from itertools import filterfalse
from pathlib import Path

from crag_assets.errors import CragError
from crag_assets.experiment.loading import current_experiment
from crag_assets.experiment.saved import saved_names
from crag_assets.llm.config import AnyModel, ModelConfig
from crag_assets.llm.embedded.files import gguf_file, is_here, onnx_files
from crag_assets.llm.session import LlmSession
from crag_assets.pipeline.keys import paths_of, require_exists
from crag_assets.pipeline.lookup import Lookup
from crag_assets.pipeline.stage import Stage, leaves
from crag_assets.plans.planning import make_plan
from crag_assets.store.digest import note_name
from crag_assets.store.home import Home
from crag_assets.store.locks import GC, is_held, lock, runs_at_work
from crag_assets.store.manifests import all_manifests, folder_of
from crag_assets.store.published import all_published, published_path

Garbage = dict[Path, str]
"""Paths in the order in which they can be removed safely, each with the kind of thing that it is."""

_PASSING_LOCKS = ("stage-", "shard-", "task-", "launch-", "run.")


@contextmanager
def alone(home: Home) -> Iterator[None]:
    """Refuses if a run is under way, and keeps any from starting until the block ends."""
    with lock(home, GC), lock(home, "warehouse"):
        if names := sorted(set(runs_at_work(home).values())):
            raise CragError(f"A run of {names[0]} is under way, so nothing was removed. Try again after it.")
        yield


def find_garbage(home: Home, dropped: Set[str], keep_steps: bool, warn: Callable[[str], None]) -> Garbage:
    """`keep_steps` spares what was materialised but not published, which a user's own assets may yet load."""
    kept, inputs, are_inputs_known = set(_folders_shown(home, dropped, keep_steps)), set[Path](), True
    with LlmSession(home.root) as session:
        # What a saved experiment would use if it ran now stays too, such as the months before a limit stopped it.
        for name in (name for name in saved_names(home) if name not in dropped):
            lookup = Lookup(home, session, run_id="")
            try:
                for stage in make_plan(current_experiment(home, name, {}), home).stages.values():
                    inputs.update(_input_files(stage))
                    kept.update(each.folder for each in map(lookup.find, lookup.parts(stage)) if each)
            except CragError as error:  # such as for a disk that is not mounted
                are_inputs_known = False
                warn(f"Only what {name} has published is sure to be kept: {error}")
    garbage = {home.experiments / name: f"experiment {name}" for name in sorted(dropped)}
    # Manifests go before their folders, so that one that is left always points to a whole output.
    whole = set()
    for manifest, stored in all_manifests(home).items():
        whole.add(stored.folder)
        if stored.folder not in kept:
            garbage[manifest] = f"unused {manifest.parent.name}"
    for path in sorted(home.outputs.glob("*/*/")):
        if (folder := path.relative_to(home.outputs).as_posix()) not in kept:
            garbage[path] = f"unused {path.parent.name}" if folder in whole else "drafts and replaced outputs"
    for folder in ("", "store/*/", "store/*/*/*/", "reports/", "experiments/**/"):
        garbage |= dict.fromkeys(home.root.glob(f"{folder}.*.draft*"), "drafts and replaced outputs")
    leftovers = [path for path in home.locks.glob("*.lock") if path.name.startswith(_PASSING_LOCKS)]
    leftovers = [*filterfalse(is_held, leftovers), *home.root.glob("budgets/*")]
    if are_inputs_known:
        current = {note_name(path, path.stat()) for path in _files(inputs)}
        leftovers += [note for note in home.digests.glob("*") if note.name not in current]
    return garbage | dict.fromkeys(leftovers, "locks, ledgers and digests")


def size_of(path: Path) -> int:
    return sum(each.stat().st_size for each in _files([path]))


def remove(paths: Iterable[Path]) -> None:
    for path in paths:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def _folders_shown(home: Home, dropped: Set[str], with_steps: bool) -> Iterator[str]:
    for published in (each for each in all_published(home) if each.name not in dropped):
        for stage in filter(None, (*published.stages.values(), published.earlier_mentions)):
            yield from stage.output.folders
    for step in home.experiments.glob("*/steps/*.json") if with_steps else ():
        results = published_path(home, name := step.parents[1].name)
        is_superseded = results.exists() and results.stat().st_mtime_ns > step.stat().st_mtime_ns
        if name not in dropped and not is_superseded:
            parts = json.loads(step.read_text(encoding="utf-8"))
            yield from (folder_of(file) for part in parts for file in part["files"] or ())


def _input_files(stage: Stage) -> Iterator[Path]:
    for path in paths_of(stage):
        require_exists(path)
        yield path
    for model in leaves(stage.args):
        if isinstance(model, AnyModel) and model.is_embedded and is_here(model):
            yield from [gguf_file(model.name)] if isinstance(model, ModelConfig) else onnx_files(model)


def _files(paths: Iterable[Path]) -> Iterator[Path]:
    return (each for path in paths for each in (path, *path.rglob("*")) if each.is_file())
