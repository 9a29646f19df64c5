"""Writing the warehouse: a view over Parquet for each table, swapped in by rename."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from crag_assets.errors import CragError
from crag_assets.store.atomic import replacing
from crag_assets.store.home import Home
from crag_assets.store.package import shipped
from crag_assets.store.published import Published, all_published
from crag_assets.store.schema import Table
from crag_assets.store.sql import quote, read_parquet
from crag_assets.store.tables.sources import EARLIER_MENTIONS
from crag_assets.warehouse.tables import NOTICES, STAGES, VARIANTS, all_tables, warehouse_columns

_COPIED = {"metrics", "resamples"}
"""Small tables made of many files, which are quicker to query as copies."""
_WITHDRAWN = {
    "dumps": """
        SELECT d.* REPLACE (c.text AS text)
        FROM ({}) d LEFT JOIN (SELECT DISTINCT experiment, kind, id, text FROM comments) c
        USING (experiment, kind, id, text)""",
    "earlier_mentions": """
        SELECT m.* REPLACE (if(t.turn_id IS NULL, NULL, m.raw_title) AS raw_title)
        FROM ({}) m LEFT JOIN (SELECT DISTINCT experiment, turn_id FROM turns) t USING (experiment, turn_id)""",
}
"""These tables hold older copies of text. Their views hide the words that a writer has since taken back."""

Part = tuple[str, str, list[Path]]
"""An experiment, a variant and its Parquet files."""


def build(home: Home, path: Path) -> None:
    experiments = all_published(home)
    notices = [{"experiment": each.name, "notice": text} for each in experiments for text in each.notices]
    given = {VARIANTS.name: _variants(experiments), STAGES.name: _stages(experiments), NOTICES.name: notices}
    parts = _parts(home, experiments)
    try:
        with replacing(path) as draft, duckdb.connect() as connection:
            connection.execute(f"ATTACH {quote(draft)} AS crag (STORAGE_VERSION 'v1.0.0'); USE crag; BEGIN")
            tables = all_tables().values()
            for table in sorted(tables, key=lambda each: (each is not VARIANTS, each.name in _WITHDRAWN)):
                _create(connection, table, parts[table.name], given.get(table.name, []))
            for view in sorted(shipped("sql").glob("views/*.sql")):
                connection.execute(view.read_text(encoding="utf-8"))
            connection.execute("COMMIT; CHECKPOINT; USE memory; DETACH crag")
            # A log left by a shell that wrote to the old file would be replayed onto the new one.
            Path(f"{path}.wal").unlink(missing_ok=True)
    except (duckdb.IOException, duckdb.TransactionException, duckdb.FatalException) as error:
        raise CragError(f"Cannot write {path}: {str(error).splitlines()[0]}") from error


def _parts(home: Home, experiments: Iterable[Published]) -> dict[str, list[Part]]:
    parts = defaultdict(list)
    for each in experiments:
        for stage in each.stages.values():
            for table in stage.output.files if stage.output.is_whole(home) else ():
                parts[table].append((each.name, stage.variant_id, stage.output.paths(home, table)))
        if (earlier := each.earlier_mentions) and earlier.output.is_whole(home):
            parts[EARLIER_MENTIONS.name].append((each.name, earlier.variant_id, earlier.output.paths(home)))
    return parts


def _variants(experiments: Iterable[Published]) -> list[dict[str, Any]]:
    rows = []
    for each in experiments:
        grouped = defaultdict(list)
        for stage in each.stages.values():
            grouped[stage.variant_id].append(stage)
        for variant_id, stages in grouped.items():
            labels = {name: value for stage in stages for name, value in stage.labels.items()}
            upstream = {table: name for stage in stages for table, name in stage.upstream.items()}
            upstream |= {stage.output.table: variant_id for stage in stages}
            rows.append(
                {
                    **labels,
                    "experiment": each.name,
                    "variant_id": variant_id,
                    "labels": json.dumps(labels),
                    "settings": json.dumps({stage.output.table: stage.settings for stage in stages}),
                    "notes": json.dumps({stage.output.table: stage.output.notes for stage in stages}),
                    "upstream": list(upstream.items()),
                }
            )
    return rows


def _stages(experiments: Iterable[Published]) -> list[dict[str, Any]]:
    return [
        {
            "experiment": each.name,
            "variant_id": stage.variant_id,
            "stage": stage.output.table,
            "upstream": list(stage.upstream.items()),
        }
        for each in experiments
        for stage in each.stages.values()
    ]


def _create(
    connection: duckdb.DuckDBPyConnection, table: Table, parts: list[Part], rows: list[dict[str, Any]]
) -> None:
    columns = warehouse_columns(table)
    kind = "VIEW" if parts and table.name not in _COPIED else "TABLE"
    if parts:
        source = " UNION ALL ".join(_selects(connection, table, parts))
        source = _WITHDRAWN.get(table.name, "{}").format(source)
        if table.labels:
            names = ", ".join(f'{"v" if c.name in table.labels else "t"}."{c.name}"' for c in columns)
            source = f"SELECT {names} FROM ({source}) t JOIN variants v USING (variant_id)"
    else:
        connection.register("given", pa.Table.from_pylist(rows, pa.schema((c.name, c.type) for c in columns)))
        source = "FROM given"
    statements = [
        f'CREATE {kind} "{table.name}" AS {source}',
        f'COMMENT ON {kind} "{table.name}" IS {quote(table.description)}',
        *(f'COMMENT ON COLUMN "{table.name}"."{c.name}" IS {quote(c.description)}' for c in columns),
    ]
    connection.execute(";".join(statements))


def _selects(connection: duckdb.DuckDBPyConnection, table: Table, parts: list[Part]) -> Iterator[str]:
    """Give a SELECT for each part. Its experiment and variant are constants, so a filter on them opens no other file.

    A column that was declared after an output was written is null there.
    """
    types = dict(
        zip(table.schema.names, connection.from_arrow(table.schema.empty_table()).types, strict=True)
    )
    for experiment, variant_id, paths in parts:
        held = pq.read_schema(paths[0]).names
        names = ", ".join(
            f'"{name}"' if name in held else f'NULL::{types[name]} AS "{name}"' for name in types
        )
        yield (
            f"SELECT {quote(experiment)} AS experiment, {quote(variant_id)} AS variant_id, {names} "
            f"FROM {read_parquet(paths)}"
        )
