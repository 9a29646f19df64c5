"""Hands a step's rows to the assets of other projects, as a DataFrame."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dagster as dg
import pandas as pd

from crag_assets.errors import CragError
from crag_assets.pipeline.runner import Runner
from crag_assets.pipeline.stage import Stage
from crag_assets.plans.graph import WAREHOUSE
from crag_assets.store.atomic import write_if_changed
from crag_assets.store.frames import read_frame
from crag_assets.store.home import Home
from crag_assets.warehouse.tables import all_tables


def contents(stages: list[Stage], runner: Runner) -> list[dict[str, Any]]:
    """An asset's value: where each variant's rows lie, and the columns that SQL shows before them."""
    return [
        {
            "table": stage.table.name,
            "month": part.month,
            "files": stored.files[stored.table] if (stored := runner.lookup.find(part)) else None,
            "columns": {
                "experiment": runner.experiment.name,
                "variant_id": stage.variant_id,
                **{name: stage.labels.get(name) for name in stage.table.labels},
            },
        }
        for stage in stages
        for part in runner.lookup.parts(stage)
    ]


@dataclass
class TableIOManager(dg.IOManager):
    """The rows are in the store already. It keeps only the list of those that were last materialised."""

    home: Home

    def handle_output(self, context: dg.OutputContext, obj: list[dict[str, Any]]) -> None:
        write_if_changed(self._path(context.asset_key), json.dumps(obj))

    def load_input(self, context: dg.InputContext) -> pd.DataFrame:
        if context.asset_key.path[-1] == WAREHOUSE:
            raise CragError("The warehouse asset has no rows. Name it in deps, and read it with crag.sql.")
        path, frames = self._path(context.asset_key), []
        missing = CragError(
            f"Materialise {context.asset_key.to_user_string()} first: its rows are not all stored."
        )
        if not path.exists():
            raise missing
        for part in json.loads(path.read_text(encoding="utf-8")):
            if part["month"] and part["month"] not in context.asset_partition_keys:
                continue
            files = [self.home.outputs / name for name in part["files"] or ()]
            if not files or not all(map(Path.exists, files)):
                raise missing
            rows = read_frame(all_tables()[part["table"]], files)
            frames.append(rows.assign(**part["columns"])[[*part["columns"], *rows.columns]])
        return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()

    def _path(self, key: dg.AssetKey) -> Path:
        experiment, step = key.path[-2:]
        return self.home.experiments / experiment / "steps" / f"{step}.json"
