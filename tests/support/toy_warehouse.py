"""A warehouse in memory, filled row by row, for cases small enough to work out by eye."""

import json
from collections import defaultdict

import duckdb
import pyarrow as pa

from crag_assets.evaluate.metrics import score_rows, summarise
from crag_assets.report.query import Warehouse
from crag_assets.store.package import shipped
from crag_assets.warehouse.tables import all_tables, warehouse_columns

LABELS = {"dataset": "redial", "protocol": "default", "turn_set": "full", "extractor": "dataset"}


class Toy:
    """A variant's id starts with its experiment's name."""

    def __init__(self):
        self.rows, self.labels = defaultdict(list), {}

    def add(self, table, variant, columns, *rows, **same):
        own = {"experiment": variant.split("/")[0], "variant_id": variant, **self.labels.get(variant, {})}
        self.rows[table] += [{**own, **same, **dict(zip(columns.split(), row, strict=True))} for row in rows]

    def lists(self, table, variant, column=None, **turns):
        """Each turn is a string of one-letter items, where `?` matches none, and then any values of `column`."""
        for turn_id, given in turns.items():
            items, values = given if column else (given, [None] * len(given))
            rows = [
                (rank, None if item == "?" else item, value)
                for rank, (item, value) in enumerate(zip(items, values, strict=True), 1)
            ]
            status = "ok" if rows else "failed"
            rows = rows or [(0, None, None)]
            self.add(table, variant, f"rank item_id {column}", *rows, turn_id=turn_id, status=status)

    def stage(self, variant, settings=None, **upstream):
        self.add("variants", variant, "upstream settings", ([*upstream.items()], json.dumps(settings)))

    def system(self, variant, system, k=None, upstream=None, settings=None, **labels):
        """A scored ranking. With a K it is an LLM's."""
        asks = {"model": "none"} if k is None else {"model": "m", "mode": "faithful"}
        labels = self.labels[variant] = {**LABELS, "system": system, "k": k, **asks, **labels}
        shared = dict.fromkeys(("queries", "targets", "catalog"), variant.split("/")[0])
        self.stage(variant, settings, **shared, rankings=variant, metrics=variant, **upstream or {})
        self.rows["variants"][-1]["labels"] = json.dumps(labels)

    def score(self, variant, values, slices=None, dialogues=None, subjects=None):
        """`values` are the turns' recall at 5, 10 and 20 alike, or a dict of them by (metric, cut-off)."""
        measures = values if isinstance(values, dict) else {("recall", k): values for k in (5, 10, 20)}
        size = len(next(iter(measures.values())))
        turns = subjects or [f"t{number}" for number in range(size)]
        made = summarise(
            score_rows(turns, dialogues or turns, measures, [False] * size, slices or [[]] * size)
        )
        for name, rows in {"metrics": made.rows, **{t.name: r for t, r in made.side_tables.items()}}.items():
            self.add(name, variant, " ".join(rows.column_names), *(row.values() for row in rows.to_pylist()))

    def run(self, source, columns, **variables):
        """The named columns of an analysis or a query, as tuples."""
        with duckdb.connect(config={"threads": 1}) as connection:
            for name, table in all_tables().items():
                schema = pa.schema((column.name, column.type) for column in warehouse_columns(table))
                connection.register(name, pa.Table.from_pylist(self.rows[name], schema))
            for view in sorted(shipped("sql").glob("views/*.sql")):
                connection.execute(view.read_text(encoding="utf-8"))
            rows = Warehouse(connection).rows(source, **variables)
        return [tuple(_rounded(row[name]) for name in columns.split()) for row in rows]


def _rounded(value):
    return round(value, 3) if isinstance(value, float) else value
