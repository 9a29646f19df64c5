"""What the UI shows of a step and of its outputs."""

from collections.abc import Sequence
from typing import Any

import dagster as dg
import pyarrow as pa

from crag_assets.pipeline.runner import Runner
from crag_assets.pipeline.stage import Stage
from crag_assets.report.leaderboard import as_text, headline_figures, leaderboards
from crag_assets.store import parquet
from crag_assets.store.manifests import totals
from crag_assets.store.output import MONTHS
from crag_assets.store.schema import Table

_PREVIEW_ROWS = 5
_MOST_PLOTS = 24


def column_schema(table: Table) -> dg.TableSchema:
    return dg.TableSchema(
        [dg.TableColumn(each.name, str(each.type), each.description) for each in table.columns]
    )


def step_metadata(stages: Sequence[Stage], runner: Runner) -> dict[str, Any]:
    """Dagster plots each number over the runs."""
    outputs, computed = [*map(runner.stored, stages)], len(runner.lookup.computed(stages))
    notes = outputs[0].notes if len(stages) == 1 else {}
    usage = totals(each.usage for each in outputs)
    row_count = "dagster/partition_row_count" if stages and stages[0].month else "dagster/row_count"
    return {
        row_count: sum(each.rows for each in outputs),
        "computed": computed,
        "reused": len(stages) - computed,
        "seconds": round(sum(each.seconds for each in outputs), 3),
        **{name: note for name, note in notes.items() if name != MONTHS},
        **{f"llm_{name}": value for name, value in usage.items() if name != "cause"},
        **({"preview": _preview(stages[0], runner)} if stages else {}),
    }


def metrics_metadata(stages: Sequence[Stage], runner: Runner) -> dict[str, Any]:
    """The only numbers are the variants' figures, so those are what is plotted."""
    results = [
        (stage.variant_id, stage.labels, runner.paths(stage)) for stage in stages if runner.stored(stage).rows
    ]
    boards = [
        f"**{heading}**\n\n{as_text(rows, 'markdown')}" for heading, rows in leaderboards(results).items()
    ]
    return {
        "leaderboard": dg.MetadataValue.md("\n\n".join(boards)),
        **headline_figures(results[:_MOST_PLOTS]),
    }


def plots_metadata(runner: Runner) -> dict[str, Any]:
    from crag_assets.report.markdown_figures import main_figures

    try:
        figures = main_figures(runner.home, runner.experiment.name)
    except Exception as error:  # a figure is not worth a run's results
        return {"not_drawn": str(error)}
    return {name: dg.MetadataValue.md(text) for name, text in figures.items()}


def _preview(stage: Stage, runner: Runner) -> dg.MetadataValue:
    """Without people's words: Dagster's history would keep them after their writers have deleted them."""
    names = [
        column.name
        for column in stage.table.columns
        if pa.types.is_primitive(column.type)
        or column.name.endswith("id")
        or column.name in ("split", "status")
    ]
    records = [
        dg.TableRecord(
            {name: row[name] if isinstance(row[name], int | None) else str(row[name]) for name in names}
        )
        for row in parquet.first_rows(runner.paths(stage), _PREVIEW_ROWS)
    ]
    return dg.MetadataValue.table(records, dg.TableSchema([*map(dg.TableColumn, names)]))
