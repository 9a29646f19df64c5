"""Computes the stages of a step, each once and only when the store lacks it. Dagster puts the steps in order."""

from __future__ import annotations

import inspect
import math
import shutil
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import lru_cache
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

from crag_assets.cycle_collection import collecting_rarely
from crag_assets.errors import CragError
from crag_assets.experiment.experiment import Experiment
from crag_assets.llm.config import EmbeddingConfig, LimitsConfig, ModelConfig
from crag_assets.llm.messages import Ask
from crag_assets.llm.session import LlmSession
from crag_assets.pipeline.calls import CallLog, too_many_lost
from crag_assets.pipeline.lookup import Lookup
from crag_assets.pipeline.stage import ByMonth, Files, Stage, map_leaves
from crag_assets.store import parquet
from crag_assets.store.digest import file_digest, value_digest
from crag_assets.store.frames import in_batches, read_frame
from crag_assets.store.home import Home
from crag_assets.store.locks import at_work, lock
from crag_assets.store.manifests import Stored, draft_output, keep_output
from crag_assets.store.output import Fitted, Output
from crag_assets.store.schema import to_frame
from crag_assets.store.sql import interruptible
from crag_assets.store.tables.results import LLM_CALLS
from crag_assets.store.workspace import Workspace

_VARIANTS_AT_ONCE = 3
_ROWS_TO_JUDGE = 100
_LOG_SECONDS = 30
_MOST_ROWS_KEPT = 1_000_000
"""A larger table is read again for each stage, and takes no memory in between."""


class OutOfDate(CragError):
    """A step needs an output that the store lacks under the present code, settings and files."""

    def __init__(self, stages: Sequence[Stage]) -> None:
        steps = ", ".join(dict.fromkeys(stage.step.name for stage in stages))
        super().__init__(f"Materialise these first, since they are missing or out of date: {steps}.")


class Watcher:
    """It is told of a run's progress. This base class ignores what it is told."""

    def say(self, text: str) -> None: ...

    def started(self, stage: Stage) -> None: ...

    def asked(self, stage: Stage, requests: int) -> None: ...

    def answered(self, stage: Stage, requests: int) -> None: ...

    def advanced(self, stage: Stage, done: int, total: int, text: str) -> None: ...

    def finished(self, stage: Stage, stored: Stored) -> None: ...


class Runner:
    """Computes and loads the stages of one run. With `keep` off, its outputs are deleted when it is closed."""

    def __init__(
        self,
        home: Home,
        experiment: Experiment,
        run_id: str | None = None,
        *,
        watcher: Watcher | None = None,
        keep: bool = True,
        limits: LimitsConfig | None = None,
        budget_id: str | None = None,
    ) -> None:
        self.home, self.experiment, self.keep = home.create(), experiment, keep
        self.run_id = run_id or uuid.uuid4().hex
        self.watcher = watcher or Watcher()
        self.session = LlmSession(home.root, limits or experiment.limits, budget_id or self.run_id)
        self.lookup = Lookup(home, self.session, self.run_id)
        self.error: BaseException | None = None
        """Why the run stopped. Nothing is computed after it, so nothing more is spent."""
        self.checked: set[Stage] = set()
        """Stages whose checks have held in this process."""
        self.log: Callable[[str], object] = lambda text: None
        """Gets a line on a long computation now and then."""
        self._stack = ExitStack()
        self._read = lru_cache(maxsize=16)(self._read_uncached)

    def __enter__(self) -> Runner:
        self._stack.enter_context(interruptible())
        self._stack.enter_context(collecting_rarely())
        self._stack.enter_context(at_work(self.home, self.experiment.name, self.run_id))
        self._stack.enter_context(self.session)
        return self

    def __exit__(self, *details: Any) -> None:
        self._stack.__exit__(*details)

    def stop(self, reason: BaseException) -> None:
        """Ends the work of every thread, and gives up the requests that are in flight."""
        self.error = self.error or reason
        self.session.close()

    def compute(self, stages: Sequence[Stage]) -> None:
        """Compute the stages that the store lacks. Those that read dumps or wait on an endpoint run side by side."""
        order = TopologicalSorter({stage: set(stage.inputs).intersection(stages) for stage in stages})
        order.prepare()
        while ready := order.get_ready():
            self.lookup.look_again()
            missing = self.missing(ready)
            together = {stage: count for stage in missing if (count := _at_once(stage)) > 1}
            with ThreadPoolExecutor(min(together.values(), default=1)) as pool:
                try:
                    waiting = pool.map(self._make, together)
                    for stage in (stage for stage in missing if stage not in together):
                        self._make(stage)
                        self._require_few_losses(stage)
                    list(waiting)
                except BaseException as error:
                    self.error = self.error or error
                    if not isinstance(error, CragError):
                        self.stop(error)
                    raise self.error from None
            order.done(*ready)
        self.lookup.look_again()

    def missing(self, stages: Sequence[Stage]) -> list[Stage]:
        """Give the stages, or the months of them, that are left to compute. Their inputs must be in the store."""
        if lacking := [each for stage in stages for each in stage.inputs if not self.lookup.find(each)]:
            raise OutOfDate(lacking)
        return [part for stage in stages for part in self.lookup.parts(stage) if not self.lookup.find(part)]

    def stored(self, stage: Stage) -> Stored:
        if found := self.lookup.find(stage):
            return found
        raise OutOfDate([stage])

    def paths(self, stage: Stage) -> list[Path]:
        return self.stored(stage).paths(self.home)

    def load(self, stage: Stage) -> Any:
        """Load the stage's rows as a DataFrame, or else its fitted object."""
        is_large = not stage.load and self.stored(stage).rows > _MOST_ROWS_KEPT
        loaded = self._read_uncached(stage) if is_large else self._read(stage)
        return loaded if stage.load else loaded.copy(deep=False)

    def arguments(self, stage: Stage, ask_for: Callable[[ModelConfig], Ask]) -> dict[str, Any]:
        def resolve(value: Any) -> Any:
            return ask_for(value) if isinstance(value, ModelConfig) else self.resolve(value, stage.month)

        return map_leaves(stage.args, resolve)

    def resolve(self, value: Any, month: str | None = None) -> Any:
        """Replace an argument by what it stands for, as the table in `stage.py` describes."""
        if isinstance(value, Stage):
            return self.load(value)
        if isinstance(value, Files):
            return self.paths(value.stage)
        if isinstance(value, ByMonth):
            return to_frame(
                parquet.read_rows([path for path in self.paths(value.stage) if path.stem == month])
            )
        return self.session.embedder(value) if isinstance(value, EmbeddingConfig) else value

    def _read_uncached(self, stage: Stage) -> Any:
        if stage.load:
            return stage.load(self.home.outputs / self.stored(stage).folder)
        return read_frame(stage.table, self.paths(stage))

    def _make(self, stage: Stage) -> None:
        if self.error:
            raise self.error
        key = value_digest(self.lookup.recipe(stage, fetch=True))
        # Another run may be at work on the same key: wait for it, and pay nothing twice.
        with lock(self.home, f"stage-{key}"):
            self.lookup.look_again()
            if self.lookup.find(stage):
                return
            self.watcher.started(stage)
            with draft_output(self.home, stage.table.name, key) as folder:
                stored = self._write(stage, key, folder)
            if self.keep:
                keep_output(self.home, stored)
                shutil.rmtree(self._workspace(stage, key).folder, ignore_errors=True)
            else:
                self._stack.callback(shutil.rmtree, folder, ignore_errors=True)
            self.lookup.note(stage, stored)
        self.watcher.finished(stage, stored)

    def _require_few_losses(self, stage: Stage) -> None:
        """Stop as soon as too much of a large month has failed, so that the other months are not paid for in vain."""
        stored = self.stored(stage)
        is_large = stage.month and stored.usage.get("rows", 0) >= _ROWS_TO_JUDGE
        if is_large and (problem := too_many_lost(stored, self.experiment.max_failed)):
            raise CragError(f"{stage.name}: {problem}")

    def _until_stopped(self, batches: Iterator[Any]) -> Iterator[Any]:
        """Pass the batches on until another thread stops the run, since reading a dump can take an hour."""
        for batch in batches:
            if self.error:
                raise self.error
            yield batch

    def _workspace(self, stage: Stage, key: str) -> Workspace:
        """Its folder lies among the unfinished outputs, so that `crag gc` removes one that was abandoned."""
        logged_at = -math.inf

        def report(done: int, total: int, text: str) -> None:
            nonlocal logged_at
            if self.error:
                raise self.error
            self.watcher.advanced(stage, done, total, text)
            if time.monotonic() - logged_at > _LOG_SECONDS:
                logged_at = time.monotonic()
                self.log(f"{stage.name}: {text}")

        return Workspace(self.home.outputs / stage.table.name / f"{key}-work", report)

    def _write(self, stage: Stage, key: str, folder: Path) -> Stored:
        started, log = time.perf_counter(), CallLog(stage.table.name)

        def ask_for(model: ModelConfig) -> Ask:
            ask = self.session.ask(model, lambda n: self.watcher.answered(stage, n))
            return log.logged(ask, lambda n: self.watcher.asked(stage, n))

        arguments = self.arguments(stage, ask_for)
        if "workspace" in inspect.signature(stage.compute).parameters:
            arguments["workspace"] = self._workspace(stage, key)
        result = stage.compute(**arguments)
        if isinstance(result, Fitted) and stage.load:
            result = result.save(folder)
        output = result if isinstance(result, Output) else Output(result)

        rows = in_batches(stage.table, output.rows)
        rows = self._until_stopped(rows) if isinstance(rows, Iterator) else rows
        paths = parquet.write_rows(stage.table, rows, folder / stage.table.name, output.partition_by)
        self.lookup.require_unchanged(stage)
        log.count_output(stage, paths)
        # Side tables are written after the digest: latencies and cache hits must not make later stages stale.
        content = sorted(path for path in folder.rglob("*") if path.is_file())
        digest = value_digest([(path.relative_to(folder).as_posix(), file_digest(path)) for path in content])
        files = {stage.table.name: paths}
        side_tables = {**output.side_tables, LLM_CALLS: log.rows()} if log.calls else output.side_tables
        for table, rows in side_tables.items():
            files[table.name] = parquet.write_rows(table, rows, folder / table.name)

        # JSON takes no NumPy numbers.
        notes = {name: note.item() if hasattr(note, "item") else note for name, note in output.notes.items()}

        def relative(path: Path) -> str:
            return path.relative_to(self.home.outputs).as_posix()

        return Stored(
            table=stage.table.name,
            key=key,
            folder=relative(folder),
            digest=digest,
            rows=parquet.count_rows(paths),
            files={table: [relative(path) for path in written] for table, written in files.items()},
            run_id=self.run_id,
            seconds=time.perf_counter() - started,
            incomplete=log.is_incomplete,
            notes=notes,
            usage=log.usage(),
        )


def _at_once(stage: Stage) -> int:
    """Say how many such stages may run side by side. Months go one at a time, so that only one is in memory."""
    is_remote = stage.models and not any(model.is_embedded for model in stage.models)
    return _VARIANTS_AT_ONCE if is_remote and not stage.month else stage.at_once
