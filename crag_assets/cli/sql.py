"""`crag sql`."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from crag_assets.cli.options import format_option, home_options
from crag_assets.errors import CragError
from crag_assets.report.formats import FORMATS
from crag_assets.store.home import Home


@click.command(epilog="Example: crag sql recency --set year=2010 --experiment redial --format csv")
@click.argument("source", metavar="[QUERY-OR-NAME]", required=False)
@format_option
@click.option(
    "--set", "assignments", multiple=True, metavar="NAME=VALUE", help="Give a parameter; may be repeated."
)
@click.option("--experiment", metavar="NAME", help="See only this experiment's rows, in every table.")
@home_options
def sql(source: str | None, form: str, assignments: tuple[str, ...], experiment: str | None) -> None:
    """Run SQL, a .sql file or a named analysis on the results.

    A table's name prints that table. With no argument, the analyses and tables are listed.
    """
    from crag_assets.report.query import open_warehouse
    from crag_assets.store.published import published_names

    home, variables = Home.resolve(), dict(map(_assignment, assignments))
    with open_warehouse(home, experiment) as opened, _stopping_at_once():
        if source is None:
            names, rows = ["kind", "name", "parameters", "description"], iter(opened.contents())
        else:
            names, rows = opened.stream(source, variables)
        sys.stdout.writelines(FORMATS[form](names, rows))
        sys.stdout.flush()
    if sys.stderr.isatty() and not published_names(home):
        click.echo(f"Note: {home.root} holds no results yet. `crag run` makes some.", err=True)


@contextmanager
def _stopping_at_once() -> Iterator[None]:
    """DuckDB runs no Python signal handler while it waits for rows, and a reader has nothing to clean up."""
    before = {number: signal.signal(number, signal.SIG_DFL) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise CragError(f"--set {text}: give a name and a value, as in --set year=2015.")
    return name.strip(), value.strip()
