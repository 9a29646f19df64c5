"""A run's progress, on standard error: bars on a terminal, and elsewhere a line for work that takes long."""

from __future__ import annotations

import time
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TaskID, TextColumn, TimeElapsedColumn

from crag_assets.pipeline.forecast import duration
from crag_assets.pipeline.runner import Watcher
from crag_assets.pipeline.stage import Stage
from crag_assets.store.manifests import Stored

_WORTH_A_LINE = 5.0
_LOG_EVERY = 60.0


class ProgressWatcher(Watcher):
    def __init__(self) -> None:
        self.console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
        self.bars = Progress(
            SpinnerColumn(),
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TextColumn("{task.fields[count]}"),
            TimeElapsedColumn(),
            console=self.console,
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
            disable=not self.console.is_terminal,
        )
        self.tasks: dict[Stage, TaskID] = {}
        self.counts: dict[Stage, list[int]] = {}
        self.last_line = time.monotonic()
        self.has_spoken = False
        """A run's first line is its estimate, which takes a few quick stages to make."""

    def __enter__(self) -> ProgressWatcher:
        self.bars.start()
        return self

    def __exit__(self, *details: Any) -> None:
        if self.console.is_terminal:
            self.bars.stop()

    def say(self, text: str) -> None:
        self.last_line, self.has_spoken = time.monotonic(), True
        self.console.print(text)

    def started(self, stage: Stage) -> None:
        self.counts[stage] = [0, 0]
        self.tasks[stage] = self.bars.add_task(stage.name, total=None, count="")

    def asked(self, stage: Stage, requests: int) -> None:
        self.counts[stage][1] += requests
        self.answered(stage, 0)

    def answered(self, stage: Stage, requests: int) -> None:
        self.counts[stage][0] += requests
        done, total = self.counts[stage]
        self.advanced(stage, done, total, f"{done:,}/{total:,} requests")

    def advanced(self, stage: Stage, done: int, total: int, text: str) -> None:
        if self.console.is_terminal:
            self.bars.update(self.tasks[stage], completed=done, total=total or None, count=text)
        elif time.monotonic() - self.last_line > _LOG_EVERY:
            self.say(f"  {stage.name}: {text}")

    def finished(self, stage: Stage, stored: Stored) -> None:
        self.bars.remove_task(self.tasks.pop(stage))
        if (self.console.is_terminal and self.has_spoken) or stored.seconds > _WORTH_A_LINE:
            failed = f", {count:,} failed requests" if (count := stored.usage.get("failed")) else ""
            self.say(f"  {stage.name}: {stored.rows:,} rows in {duration(stored.seconds)}{failed}")
