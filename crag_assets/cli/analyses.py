"""`crag sql` and `crag report`."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from crag_assets.cli.options import home_options
from crag_assets.errors import CragError
from crag_assets.report.formats import FORMATS
from crag_assets.store.atomic import write_text
from crag_assets.store.home import Home


@click.command(epilog="Example: crag sql recency --set year=2010 --experiment redial --format csv")
@click.argument("source", metavar="[QUERY-OR-NAME]", required=False)
@click.option("--format", "form", type=click.Choice([*FORMATS], case_sensitive=False), default="table")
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


@click.command(epilog="Example: crag report redial --output redial.html --export tables")
@click.argument("experiment", required=False)
@click.option(
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The page; by default reports/EXPERIMENT.html in the home, or in a temporary folder if that is read-only.",
)
@click.option(
    "--export",
    type=click.Path(file_okay=False, path_type=Path),
    help="Also write the tables (CSV, Markdown, LaTeX) and figures (PDF, SVG) here, in place of an earlier export.",
)
@click.option(
    "--against", metavar="EXPERIMENT", help="Also compare it with this one, as `crag compare` does."
)
@click.option(
    "--baseline",
    metavar="NAME",
    help="Test the others against this system or variant_id, in place of the leader.",
)
@click.option(
    "--turns",
    type=click.IntRange(0),
    help="How many turns the page shows in detail; by default all. With 0 it quotes no dialogue.",
)
@home_options
def report(
    experiment: str | None,
    output: Path | None,
    export: Path | None,
    against: str | None,
    baseline: str | None,
    turns: int | None,
) -> None:
    """Write an experiment's tables and plots as one HTML page, and print its path.

    EXPERIMENT is the name or the TOML file of one that has run; by default the one whose results changed last.
    """
    import tempfile

    from crag_assets.report.export import export_report
    from crag_assets.report.page import make_report

    home = Home.resolve()
    if experiment and experiment.lower().endswith(".toml"):
        from crag_assets.experiment.loading import load_experiment

        experiment = load_experiment(experiment, home).name
    made = make_report(home, experiment, turns, against, baseline)
    if output is None:
        folder = Path(tempfile.mkdtemp(prefix="crag-")) if home.is_read_only else home.root / "reports"
        output = folder / f"{made.experiment}.html"
    write_text(output, made.html)
    if export:
        export_report(made, export)
    click.echo(output)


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
