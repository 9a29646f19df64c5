"""The Dagster instance of a home."""

import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg
from sqlalchemy.exc import DatabaseError

from crag_assets.defs.experiment_run import RUN_TAG, runner_id
from crag_assets.errors import CragError
from crag_assets.store.atomic import write_text
from crag_assets.store.home import Home
from crag_assets.store.locks import lock, runs_at_work
from crag_assets.store.package import shipped

_UNDER_WAY = [dg.DagsterRunStatus[name] for name in ("NOT_STARTED", "STARTING", "STARTED", "CANCELING")]
_SECONDS_TO_START = 180


@contextmanager
def open_instance(home: Home) -> Iterator[dg.DagsterInstance]:
    try:
        with _instance(home) as instance:
            close_dead_runs(instance, home)
            yield instance
    except (DatabaseError, sqlite3.DatabaseError) as error:
        raise CragError(
            f"Cannot keep Dagster's history in {home.dagster}: {getattr(error, 'orig', error)}. Free some disk "
            "space and run again, or delete that folder: it holds no results and no replies."
        ) from None


def close_dead_runs(instance: dg.DagsterInstance, home: Home, job: str | None = None) -> None:
    """A killed run would stay under way for ever, and hold up ticks and Dagster's queue."""
    records = instance.get_run_records(dg.RunsFilter(job_name=job, statuses=_UNDER_WAY))
    alive = runs_at_work(home) if records else {}
    for record in records:
        run = record.dagster_run
        is_young = time.time() - record.update_timestamp.timestamp() < _SECONDS_TO_START
        if runner_id(run) in alive or (is_young and RUN_TAG not in run.tags):
            continue
        if (now := instance.get_run_by_id(run.run_id)) and not now.is_finished:
            instance.report_run_failed(now, "Its process is gone. What it had finished is kept.")


def _instance(home: Home) -> dg.DagsterInstance:
    # Two first runs at once would both create Dagster's databases, and a killed one leaves them half made.
    with lock(home.create(), "dagster"):
        settings, unfinished = home.dagster / "dagster.yaml", home.dagster / "unfinished"
        if unfinished.exists():
            shutil.rmtree(home.dagster)
        if not settings.exists():
            write_text(unfinished, "")
            write_text(settings, (shipped("dagster_home") / "dagster.yaml").read_text(encoding="utf-8"))
        instance = dg.DagsterInstance.from_config(str(home.dagster))
        if unfinished.exists():
            # Each database is created when it is first used.
            _ = instance.run_storage, instance.event_log_storage, instance.schedule_storage
            unfinished.unlink()
        return instance
