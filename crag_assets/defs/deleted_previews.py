"""Clearing deleted Reddit text from the previews of rows in Dagster's history.

Dagster cannot edit an event, so each run that shows such text is deleted whole.
"""

import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import dagster as dg

from crag_assets.defs.instance import open_instance
from crag_assets.errors import CragError
from crag_assets.store.home import Home

_TURN_ID = re.compile(r"\bt[13]_[0-9a-z]+")
_RUN_FILES = "history/runs/????????-????-????-????-????????????.db"
_PAGE = 1000


def runs_showing(home: Home, deleted_among: Callable[[Iterable[str]], set[str]]) -> set[str]:
    """The runs with a preview of a deleted turn's words, and those whose deletion has left their file behind."""
    runs_by_turn: dict[str, set[str]] = {}
    with open_instance(home) as instance:
        for record in _materialisations(instance):
            for turn_id in _turns_shown(record.asset_materialization):
                runs_by_turn.setdefault(turn_id, set()).add(record.run_id)
        known = {record.dagster_run.run_id for record in instance.get_run_records()}
    left_behind = {path.stem for path in home.dagster.glob(_RUN_FILES)} - known
    return left_behind.union(*(runs_by_turn[turn_id] for turn_id in deleted_among(runs_by_turn)))


def erase_runs(home: Home, run_ids: set[str], deleted_among: Callable[[Iterable[str]], set[str]]) -> None:
    with open_instance(home) as instance:
        # An asset keeps a copy of its latest event, which outlives that event's run.
        latest = {key: instance.get_latest_materialization_event(key) for key in instance.get_asset_keys()}
        instance.wipe_assets(
            [
                key
                for key, event in latest.items()
                if event and deleted_among(_turns_shown(event.asset_materialization))
            ]
        )
        for run_id in run_ids:
            instance.delete_run(run_id)
    _compact(home.dagster / "history/runs/index.db")
    for run_id in run_ids:  # last, so that a killed attempt is taken up again
        for path in home.dagster.glob(f"history/runs/{run_id}.db*"):
            path.unlink()


def _materialisations(instance: dg.DagsterInstance) -> Iterator[dg.EventLogRecord]:
    for key in instance.get_asset_keys():
        page = instance.fetch_materializations(key, _PAGE)
        yield from page.records
        while page.has_more:
            page = instance.fetch_materializations(key, _PAGE, page.cursor)
            yield from page.records


def _turns_shown(event: dg.AssetMaterialization | None) -> Iterator[str]:
    for value in event.metadata.values() if event else ():
        for record in value.records if isinstance(value, dg.TableMetadataValue) else ():
            yield from _turns_in(record.data)


def _turns_in(row: Mapping[str, Any]) -> Iterator[str]:
    yield from _TURN_ID.findall(str(row.get("context")))
    if row.get("text") or row.get("raw_title"):
        yield row.get("turn_id") or f"{'t3' if row.get('kind') == 'post' else 't1'}_{row.get('id')}"


def _compact(path: Path) -> None:
    """SQLite leaves a deleted row's bytes in its file and its log until both are rewritten."""
    if path.exists():
        with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as db:
            db.execute("VACUUM")
            if db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise CragError(f"{path} is in use. Stop `crag ui`, and run `crag gc` again.")
