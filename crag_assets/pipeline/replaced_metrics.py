"""Keeps a copy of the metrics that a change in the dumps replaces.

A scheduled run replaces them with nobody watching, and they may already have been quoted.
"""

from datetime import timedelta
from pathlib import Path

import pandas as pd
import pyarrow.compute as pc

from crag_assets.experiment.experiment import Experiment
from crag_assets.pipeline.runner import Runner
from crag_assets.pipeline.stage import Plan
from crag_assets.store.atomic import write_text
from crag_assets.store.digest import value_digest
from crag_assets.store.home import Home
from crag_assets.store.parquet import read_rows
from crag_assets.store.published import PublishedStage, read_published
from crag_assets.store.schema import to_frame
from crag_assets.store.tables.results import METRICS


def keep_replaced_metrics(plan: Plan, runner: Runner) -> None:
    """Only the metrics are kept, since the other tables hold text that a newer dump may have withdrawn."""
    home, before = runner.home, read_published(runner.home, plan.experiment)

    def published(table: str) -> list[PublishedStage]:
        stages = before.stages.values() if before else ()
        return [each for each in stages if each.output.table == table and each.output.is_whole(home)]

    def is_replaced(table: str) -> bool:
        present = {runner.stored(each).digest for each in plan.stages.values() if each.table.name == table}
        return any(each.output.digest not in present for each in published(table))

    if not all(map(is_replaced, ("comments", "turns", "metrics"))):
        return
    times = read_rows(
        [path for each in published("turns") for path in each.output.paths(home)], ["created_at"]
    )
    until = pc.max(times["created_at"]).as_py().date() + timedelta(days=1)
    text = pd.concat(
        to_frame(read_rows(each.output.paths(home))).assign(
            variant_id=each.variant_id, **{name: each.labels.get(name) for name in METRICS.labels}
        )
        for each in published("metrics")
    ).to_csv(index=False, lineterminator="\n")
    write_text(_folder(home, plan.experiment) / f"until_{until}_{value_digest(text)[:6]}.csv", text)


def replacement_notices(home: Home, experiment: Experiment) -> list[str]:
    if not (kept := sorted(_folder(home, experiment.name).glob("until_*.csv"))):
        return []
    folder = kept[-1].parent.relative_to(home.root).as_posix()
    notice = f"A change in what the dumps hold has replaced earlier figures. The home keeps them in {folder}."
    if not experiment.data.threads.test_until:
        until = kept[-1].name.split("_")[1]
        notice += f" To end the data where it ended before, set data.threads.test_until = {until}."
    return [notice]


def _folder(home: Home, experiment: str) -> Path:
    return home.experiments / experiment / "replaced_metrics"
