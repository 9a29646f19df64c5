"""Finding what the store already holds of a plan, without computing anything."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from crag_assets.errors import CragError
from crag_assets.llm.session import LlmSession
from crag_assets.pipeline.keys import path_digest, paths_of, plugin_paths, recipe_of
from crag_assets.pipeline.stage import ByMonth, Stage, unwrapped
from crag_assets.plugins import Plugin
from crag_assets.store.digest import value_digest
from crag_assets.store.home import Home
from crag_assets.store.manifests import Stored, find_output, joined
from crag_assets.store.output import MONTHS

PENDING = "pending"
"""Stands in a recipe for the digest of what is not there yet."""


class Lookup:
    def __init__(self, home: Home, session: LlmSession, run_id: str) -> None:
        self.home, self.session, self.run_id = home, session, run_id
        self.running_steps: set[str] = set()
        """The steps that this run carries out.

        In them, an earlier run's output counts as missing if it has failed requests, or if a plug-in made it from
        unknown files. In other steps it is good enough to build on.
        """
        self._found: dict[Stage, Stored] = {}
        self._missing: set[Stage] = set()
        self._digests: dict[Path, str] = {}
        self._in_month = cache(lambda stage, month: replace(stage, month=month))

    def find(self, stage: Stage) -> Stored | None:
        """The output that the stage's present code and arguments call for."""
        missing = self._missing
        if stage not in self._found and stage not in missing:
            stored = self._joined(stage) if stage.months_from and not stage.month else self._stored(stage)
            if stored:
                self.note(stage, stored)
            else:
                missing.add(stage)
        return self._found.get(stage)

    def parts(self, stage: Stage) -> list[Stage]:
        """Give the units in which a stage is computed and stored: the stage itself, or a copy of it for each month.

        The months are unknown, and none is given, until the stage's input is stored.
        """
        if stage.month or not stage.months_from:
            return [stage]
        stored = self.find(stage.months_from)
        return [self._in_month(stage, month) for month in stored.notes[MONTHS]] if stored else []

    def recipe(self, stage: Stage, fetch: bool = False) -> dict[str, str]:
        """Give the digests that make up the stage's key.

        With `fetch`, a missing model is downloaded to get its digest.
        """
        return recipe_of(stage, partial(self._identify, month=stage.month, fetch=fetch))

    def note(self, stage: Stage, stored: Stored) -> None:
        self._found[stage] = stored

    def look_again(self) -> None:
        """Forget what was missing, since this process or another may have stored it."""
        self._missing = set()

    def computed(self, stages: Iterable[Stage]) -> list[Stage]:
        """Give the stages that this run has computed, in any process. Of two with one key, only the first counts."""
        first: dict[str, Stage] = {}
        for stage in stages:
            for stored in map(self.find, self.parts(stage)):
                if stored and stored.run_id == self.run_id:
                    first.setdefault(stored.folder, stage)
        return list(dict.fromkeys(first.values()))

    def require_unchanged(self, stage: Stage) -> None:
        """An output that was made from other bytes than its key stands for must never be stored."""
        for path in paths_of(stage):
            if path_digest(path, self.home) != self._digests.get(path):
                raise CragError(f"{path} changed during the run. Run again when it has been written in full.")

    def _joined(self, stage: Stage) -> Stored | None:
        months = [*map(self.find, self.parts(stage))]
        return joined([*filter(None, months)]) if months and all(months) else None

    def _stored(self, stage: Stage) -> Stored | None:
        stored = find_output(self.home, stage.table.name, value_digest(self.recipe(stage)))
        is_due = stored and stored.run_id != self.run_id and stage.step.name in self.running_steps
        return None if stored and is_due and (stored.incomplete or stage.reads_unknown_files) else stored

    def _identify(self, value: Any, month: str | None, fetch: bool) -> str:
        if isinstance(value, Stage | ByMonth):
            stored = self.find(unwrapped(value))
            if stored is None:
                return PENDING
            return stored.notes[MONTHS][month] if isinstance(value, ByMonth) and month else stored.digest
        if isinstance(value, Plugin):
            return value_digest(
                [value.name, *(self._identify(path, None, fetch) for path in plugin_paths(value))]
            )
        if not isinstance(value, Path):
            return self.session.identity(value, fetch=fetch) or PENDING
        if value not in self._digests and (fetch or value.exists()):
            self._digests[value] = path_digest(value, self.home)
        return self._digests.get(value, PENDING)
