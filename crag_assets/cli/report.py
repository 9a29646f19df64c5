"""`crag report`."""

from pathlib import Path

import click

from crag_assets.cli.options import home_options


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
    help="Also write each table into this folder, as CSV, Markdown and LaTeX.",
)
@click.option(
    "--turns",
    type=click.IntRange(0, 5000),
    default=200,
    show_default=True,
    help="How many turns can be looked at singly. With 0 the page holds no dialogue.",
)
@home_options
def report(experiment: str | None, output: Path | None, export: Path | None, turns: int) -> None:
    """Write an experiment's tables and plots as one HTML page, and print its path.

    EXPERIMENT is the name or the TOML file of one that has run; by default the one whose results changed last.
    """
    import tempfile

    from crag_assets.report.page import make_report
    from crag_assets.store.atomic import write_text
    from crag_assets.store.home import Home

    home = Home.resolve()
    if experiment and experiment.lower().endswith(".toml"):
        from crag_assets.experiment.loading import load_experiment

        experiment = load_experiment(experiment, home).name
    made = make_report(home, experiment, turns)
    if output is None:
        folder = Path(tempfile.mkdtemp(prefix="crag-")) if home.is_read_only else home.root / "reports"
        output = folder / f"{made.experiment}.html"
    write_text(output, made.html)
    if export:
        for name, text in made.exports.items():
            write_text(export / name, text)
    click.echo(output)
