"""Computing stages: each once, only when the store lacks it, and published only when its checks hold."""

from __future__ import annotations

import shutil
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path
from typing import Any

from crag_assets.errors import CragError
from crag_assets.experiment.calls import CallLog, LoggedAsk
from crag_assets.experiment.lookup import Lookup
from crag_assets.experiment.settings import Experiment
from crag_assets.experiment.stage import Files, Stage, map_leaves
from crag_assets.llm.config import EmbeddingConfig, LimitsConfig, ModelConfig
from crag_assets.llm.messages import Ask
from crag_assets.llm.session import LlmSession
from crag_assets.store import parquet
from crag_assets.store.digest import file_digest, value_digest
from crag_assets.store.home import Home
from crag_assets.store.locks import at_work, lock
from crag_assets.store.output import Fitted, Output
from crag_assets.store.outputs import Stored
from crag_assets.store.schema import to_frame
from crag_assets.store.tables.results import LLM_CALLS

UNIQUE_KEY = "unique_key"
FAILED_REPLIES = "failed_replies"


class CheckFailed(CragError):
    def __init__(self, stage: Stage, check: str, problem: str) -> None:
        super().__init__(f"{stage.name}: {problem}")
        self.stage, self.check, self.problem = stage, check, problem


class Watcher:
    """Told how a run is going. This one ignores it."""

    def say(self, text: str) -> None: ...

    def started(self, stage: Stage) -> None: ...

    def asked(self, stage: Stage, requests: int) -> None: ...

    def answered(self, stage: Stage, requests: int) -> None: ...

    def finished(self, stage: Stage, stored: Stored) -> None: ...


class Runner:
    """Thread-safe. With `keep` off, what it computes lasts only as long as it does."""

    def __init__(
        self,
        home: Home,
        experiment: Experiment,
        run_id: str | None = None,
        watcher: Watcher | None = None,
        keep: bool = True,
        limits: LimitsConfig | None = None,
    ) -> None:
        self.home, self.experiment, self.keep = home.create(), experiment, keep
        self.run_id = run_id or uuid.uuid4().hex
        self.watcher = watcher or Watcher()
        self.session = LlmSession(home.root, limits or experiment.limits, self.run_id)
        self.lookup = Lookup(home, self.session, self.run_id)
        self.store = self.lookup.store
        self.computed: dict[str, Stored] = {}
        self.error: BaseException | None = None
        """The first failure. Every stage after it fails alike, so nothing more is spent."""
        self._locks: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._stack = ExitStack()
        self._read = lru_cache(maxsize=16)(self._read_uncached)

    def __enter__(self) -> Runner:
        self._stack.enter_context(at_work(self.home, self.experiment.name, self.run_id))
        self._stack.enter_context(self.session)
        return self

    def __exit__(self, *details: Any) -> None:
        self.error = self.error or CragError("The run has ended.")
        self._stack.close()
        for stored in () if self.keep else self.computed.values():
            shutil.rmtree(self.store.root / stored.folder, ignore_errors=True)

    def ensure(self, stage: Stage) -> Stored:
        """The stage's output, computed now if need be, after any input that the store lacks."""
        if stored := self.lookup.find(stage):
            return stored
        for each in stage.inputs:
            self.ensure(each)
        with self._locks[stage.name]:
            if self.error:
                raise self.error
            try:
                return self.lookup.find(stage) or self._make(stage)
            except BaseException as error:
                self.error = self.error or error
                raise

    def load(self, stage: Stage) -> Any:
        """Its DataFrame, or its fitted object."""
        self.ensure(stage)
        loaded = self._read(stage)
        return loaded if stage.load else loaded.copy(deep=False)

    def arguments(self, stage: Stage, ask_for: Callable[[ModelConfig], Ask]) -> dict[str, Any]:
        def resolve(value: Any) -> Any:
            if isinstance(value, Stage):
                return self.load(value)
            if isinstance(value, Files):
                return self.store.paths(self.ensure(value.stage))
            if isinstance(value, EmbeddingConfig):
                return self.session.embedder(value)
            return ask_for(value) if isinstance(value, ModelConfig) else value

        return map_leaves(stage.args, resolve)

    def _read_uncached(self, stage: Stage) -> Any:
        stored = self.ensure(stage)
        if stage.load:
            return stage.load(self.store.root / stored.folder)
        return to_frame(stage.table.conform(parquet.read_rows(self.store.paths(stored))))

    def _make(self, stage: Stage) -> Stored:
        recipe, stored = self.lookup.look_again(stage, fetch=True)
        if stored:
            return stored
        key = value_digest(recipe)
        # Another run may be at work on the same key: wait for it, and pay nothing twice.
        with lock(self.home, f"stage-{key}"):
            if stored := self.lookup.look_again(stage)[1]:
                return stored
            self.watcher.started(stage)
            with self.store.draft(stage.table.name, key) as folder:
                stored = self._compute(stage, key, folder)
            if self.keep:
                self.store.publish(stored)
        self.computed[stage.name] = stored
        self.lookup.found[stage.name] = recipe, stored
        self.watcher.finished(stage, stored)
        return stored

    def _until_stopped(self, batches: Iterator[Any]) -> Iterator[Any]:
        """Ctrl-C reaches the main thread only, and a dump can take an hour."""
        for batch in batches:
            if self.error:
                raise self.error
            yield batch

    def _compute(self, stage: Stage, key: str, folder: Path) -> Stored:
        started, log = time.perf_counter(), CallLog(stage.table.name)

        def ask_for(model: ModelConfig) -> Ask:
            ask = self.session.ask(model, lambda n: self.watcher.answered(stage, n))
            return LoggedAsk(ask, log, lambda n: self.watcher.asked(stage, n))

        arguments = self.arguments(stage, ask_for)
        result = stage.compute(**arguments)
        if isinstance(result, Fitted) and stage.load:
            result = result.save(folder)
        output = result if isinstance(result, Output) else Output(result)

        rows = self._until_stopped(output.rows) if isinstance(output.rows, Iterator) else output.rows
        paths = parquet.write_rows(stage.table, rows, folder / stage.table.name, output.partition_by)
        self.lookup.require_unchanged(stage)
        log.count_output(stage, paths)
        if problem := log.problem(self.experiment.max_failed):
            failure = CheckFailed(stage, FAILED_REPLIES, problem)
            raise failure if stage.models else CragError(str(failure))  # only an LLM stage has that check
        _check(stage, paths, arguments)
        # Side tables are written after the digest: latencies and cache hits must not make later stages stale.
        content = sorted(path for path in folder.rglob("*") if path.is_file())
        digest = value_digest([(path.relative_to(folder).as_posix(), file_digest(path)) for path in content])
        files = {stage.table.name: paths}
        side_tables = {**output.side_tables, LLM_CALLS: log.rows()} if log.calls else output.side_tables
        for table, rows in side_tables.items():
            files[table.name] = parquet.write_rows(table, rows, folder / table.name)

        def relative(path: Path) -> str:
            return path.relative_to(self.store.root).as_posix()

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
            notes={name: _for_json(note) for name, note in output.notes.items()},
            usage=log.usage(),
        )


def _for_json(note: Any) -> Any:
    """A NumPy number becomes Python's own."""
    return note.item() if hasattr(note, "item") else note


def _check(stage: Stage, paths: list[Path], arguments: dict[str, Any]) -> None:
    if repeated := parquet.repeated_key(stage.table, paths):
        raise CheckFailed(stage, UNIQUE_KEY, f"more than one row has {repeated}.")
    for check in stage.checks:
        rows = to_frame(parquet.read_rows(paths))
        if problem := check.problem(rows, **{name: arguments[name] for name in check.needs}):
            raise CheckFailed(stage, check.name, problem)
