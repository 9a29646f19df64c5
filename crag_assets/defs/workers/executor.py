"""Dagster's Celery executor, with a watch for workers that die. Alone, it would wait for their steps for ever."""

import logging
import os
import threading
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import dagster as dg

from crag_assets.defs.execution import reports_interrupt
from crag_assets.defs.experiment_run import runner_id
from crag_assets.defs.workers import broker
from crag_assets.errors import CragError
from crag_assets.pipeline.runner import Runner
from crag_assets.store.home import Home
from crag_assets.store.locks import at_work, is_held, lock

_LOOK_SECONDS = 2
_LOOKS_UNTIL_LOST = 4
_TRIES = 3
"""A step that always runs out of memory must not be tried for ever."""


# dagster-celery declares its task anew for each step, of which Celery warns.
warnings.filterwarnings("ignore", message=r"(?s).*rename one of the callables")


def workers_executor(home: Home) -> dg.ExecutorDefinition:
    @dg.executor(name="workers", requirements=dg.multiple_process_executor_requirements())
    def workers(context: dg.InitExecutorContext) -> dg.Executor:
        return _WatchedExecutor(home)

    return workers


@contextmanager
def while_wanted(runner: Runner) -> Iterator[None]:
    """On a worker: nothing more is spent once the run's own process is stopped or killed."""

    def stop_if_ended() -> None:
        if not is_held(Path(lock(runner.home, f"launch-{runner.run_id}").lock_file)):
            runner.stop(CragError("The run that asked for this step has ended."))

    stop_if_ended()
    with _every(1, stop_if_ended):
        yield


class _WatchedExecutor(broker.CeleryExecutor):
    def __init__(self, home: Home) -> None:
        url, queue = os.environ.get(broker.URL_VARIABLE), {"task_default_queue": broker.queue_of(home)}
        usual = broker.CeleryExecutor.for_cli()
        super().__init__(usual.retries, url, url, config_source=queue)
        self._home = home
        self._sent: dict[str, tuple[str, Any]] = {}
        self._unseen: Counter[str] = Counter()
        """For each task, the looks since it was last known to be queued or at work."""
        self._failure: CragError | None = None

    def execute(self, plan_context: Any, execution_plan: Any) -> Iterator[dg.DagsterEvent]:
        run = plan_context.dagster_run
        run_id = runner_id(run)
        with (
            broker.connected() as app,
            at_work(self._home, run.job_name.removeprefix("run_"), run_id),
            lock(self._home, f"launch-{run_id}") as wanted,
            broker.on_each_task(self._note),
            _every(_LOOK_SECONDS, lambda: self._look(app)),
        ):
            try:
                for event in super().execute(plan_context, execution_plan):
                    if reports_interrupt(event):
                        wanted.release()
                    yield event
            except dg.DagsterSubprocessError as error:
                raise self._failure or error from None

    def _note(self, headers: dict[str, Any], body: Any, **_: Any) -> None:
        self._sent[headers["id"]] = headers["task"], body[1]

    def _look(self, app: broker.Celery) -> None:
        is_waiting = broker.count_queued(app, self._home) and broker.count_workers(self._home)
        for task_id in list(self._sent):
            if app.AsyncResult(task_id).ready():
                del self._sent[task_id]
            elif not (is_waiting or is_held(Path(lock(self._home, f"task-{task_id}").lock_file))):
                self._unseen[task_id] += 1
                if self._unseen[task_id] % _LOOKS_UNTIL_LOST == 0:
                    self._send_again(app, task_id)

    def _send_again(self, app: broker.Celery, task_id: str) -> None:
        if not broker.count_workers(self._home):
            self._failure = CragError(
                f"No worker serves {self._home.root}. Start one with `crag worker`, with this home at the same "
                f"path and the same {broker.URL_VARIABLE}. What is finished is kept."
            )
        elif self._unseen[task_id] >= _TRIES * _LOOKS_UNTIL_LOST:
            self._failure = CragError(f"A step lost its worker {_TRIES} times. The workers may lack memory.")
        if self._failure:
            app.backend.mark_as_failure(task_id, RuntimeError(str(self._failure)))
            return
        logging.getLogger(__name__).warning("A worker was lost. Its step will be done again.")
        name, arguments = self._sent[task_id]
        app.send_task(name, kwargs=arguments, task_id=task_id, queue=broker.queue_of(self._home))


@contextmanager
def _every(seconds: float, action: Callable[[], None]) -> Iterator[None]:
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(seconds):
            with suppress(CragError, *broker.OUTAGES):  # Dagster meets the same outage, and ends the run
                action()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
