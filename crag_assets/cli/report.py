"""`crag report`."""

from pathlib import Path

import click

from crag_assets.cli.options import home_options
from crag_assets.store.atomic import write_text
from crag_assets.store.home import Home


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

    from crag_assets.experiment.finished import finished_name
    from crag_assets.report.export import export_report
    from crag_assets.report.page import make_report

    home = Home.resolve()
    made = make_report(home, finished_name(home, experiment), turns, against, baseline)
    if output is None:
        folder = Path(tempfile.mkdtemp(prefix="crag-")) if home.is_read_only else home.root / "reports"
        output = folder / f"{made.experiment}.html"
    write_text(output, made.html)
    if export:
        export_report(made, export)
    click.echo(output)
