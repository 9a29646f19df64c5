"""Running SQL, a named analysis, a .sql file or a whole table against the warehouse."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crag_assets.errors import CragError
from crag_assets.report.parameter_errors import explain_no_rows, require_variants
from crag_assets.store.home import Home
from crag_assets.store.package import shipped
from crag_assets.store.published import require_results
from crag_assets.store.sql import interruptible, quote
from crag_assets.warehouse import connection as warehouse

if TYPE_CHECKING:
    import duckdb
    import pandas as pd

Row = dict[str, Any]

_TABLES = """
    SELECT table_name, comment FROM duckdb_tables() WHERE database_name = 'crag'
    UNION ALL SELECT view_name, comment FROM duckdb_views() WHERE database_name = 'crag' AND NOT internal
    ORDER BY 1
"""
_ROWS_AT_ONCE = 2048


def analyses() -> dict[str, Path]:
    return {path.stem: path for path in sorted(shipped("sql").glob("*.sql"))}


def summary(analysis: Path) -> str:
    """The first line of its opening comment."""
    return analysis.read_text(encoding="utf-8").partition("\n")[0].removeprefix("-- ")


def parameters(sql: str) -> list[str]:
    return sorted({name.lower() for name in re.findall(r"getvariable\(\s*'(\w+)'", sql, re.IGNORECASE)})


@contextmanager
def open_warehouse(home: Home, experiment: str | None = None) -> Iterator[Warehouse]:
    """DuckDB's errors leave the block as `CragError`s, also those that come while rows are fetched."""
    import duckdb

    if experiment is not None:
        require_results(home, experiment)
    try:
        with interruptible(), warehouse.connect(home) as connection:
            connection.execute("SET enable_progress_bar = false; SET parquet_metadata_cache = true")
            try:
                yield Warehouse(connection, experiment)
            finally:
                connection.interrupt()  # closing would wait for a query that was left halfway
    except duckdb.Error as error:
        raise CragError("\n".join(line[:200] for line in str(error).splitlines() if line)[:800]) from None


class Warehouse:
    """With an experiment, every table holds that experiment's rows alone."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, experiment: str | None = None) -> None:
        self.connection, self.experiment = connection, experiment
        self.tables: dict[str, str] = dict(connection.execute(_TABLES).fetchall())
        """Each table's description, by name."""
        self._whole = set(self.tables) if experiment else set()

    def execute(self, source: str, variables: Mapping[str, Any] | None = None) -> duckdb.DuckDBPyConnection:
        """The cursor, at the result of the last statement."""
        sql = self._sql(source)
        given, known = {name.lower(): value for name, value in (variables or {}).items()}, parameters(sql)
        if unknown := sorted(given.keys() - known):
            raise CragError(
                f"The query has no parameter '{unknown[0]}'. It has: {', '.join(known) or 'none'}."
            )
        if given and _is_analysis(sql):
            require_variants(self.rows, given)
        for name in known:
            self.connection.execute(f'SET VARIABLE "{name}" = ?', [given.get(name)])
        self._narrow(re.findall(r"\w+", sql.lower()))
        statements = self.connection.extract_statements(sql)
        if not statements:
            raise CragError("The query is empty. `crag sql` lists the analyses and tables.")
        for statement in statements:
            self.connection.execute(statement)
        return self.connection

    def stream(
        self, source: str, variables: Mapping[str, Any] | None = None
    ) -> tuple[list[str], Iterator[tuple[Any, ...]]]:
        """Column names and rows, which are fetched as they are asked for."""
        cursor = self.execute(source, variables)
        names = [column[0] for column in cursor.description]
        batches = iter(lambda: cursor.fetchmany(_ROWS_AT_ONCE), [])
        if not (first := next(batches, [])):
            self._explain(source, variables)
            return names, iter(())
        return names, chain(first, chain.from_iterable(batches))

    def frame(self, source: str, variables: Mapping[str, Any]) -> pd.DataFrame:
        if (rows := self.execute(source, variables).df()).empty:
            self._explain(source, variables)
        return rows

    def rows(self, source: str, **variables: Any) -> list[Row]:
        names, rows = self.stream(source, variables)
        return [dict(zip(names, row, strict=True)) for row in rows]

    def contents(self) -> list[tuple[str, ...]]:
        """The kind, name, parameters and description of each analysis and table."""
        listed = [
            ("analysis", name, ", ".join(parameters(_read(path))), summary(path))
            for name, path in analyses().items()
        ]
        return [*listed, *(("table", name, "", text) for name, text in self.tables.items())]

    def _explain(self, source: str, variables: Mapping[str, Any] | None) -> None:
        """A named analysis that was given parameters and has no rows was asked for something that is not there."""
        given = {name.lower(): value for name, value in (variables or {}).items() if value is not None}
        if given and _is_analysis(self._sql(source)):
            raise explain_no_rows(self.rows, source.strip(), given)

    def _sql(self, source: str) -> str:
        name, shipped_files = source.strip(), analyses()
        if name.lower().endswith(".sql") and (" " not in name or Path(name).is_file()):
            path = Path(name).expanduser()
            return _read(path if path.exists() else shipped_files.get(name[:-4], path))
        if not re.fullmatch(r"[\w-]+", name):
            return source
        name = name.lower().replace("-", "_")
        if name in shipped_files:
            return _read(shipped_files[name])
        if name in self.tables:
            return f'FROM "{name}"'
        near = difflib.get_close_matches(name, [*shipped_files, *self.tables], 1)
        hint = f"Did you mean '{near[0]}'? " if near else ""
        raise CragError(f"No analysis or table is named '{name[:80]}'. {hint}`crag sql` lists them.")

    def _narrow(self, words: Iterable[str]) -> None:
        """A temporary view hides the table of its name. Making one opens files, so only named tables get one."""
        for name in self._whole.intersection(words):
            self.connection.execute(
                f'CREATE TEMP VIEW "{name}" AS FROM crag.main."{name}" WHERE experiment = {quote(self.experiment)}'
            )
            self._whole.remove(name)


def _is_analysis(sql: str) -> bool:
    return any(sql == _read(path) for path in analyses().values())


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise CragError(
            f"There is no file {path}. `crag sql` lists the analyses that come with it."
        ) from None
    except UnicodeDecodeError:
        raise CragError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
