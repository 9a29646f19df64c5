"""`crag ui`."""

import os

import click

from crag_assets.cli.options import home_options


@click.command(epilog="Example: crag ui nightly.toml --port 3000")
@click.argument("sources", metavar="[EXPERIMENT]...", nargs=-1)
@click.option("--port", type=click.IntRange(1, 65535), default=3000, show_default=True)
@click.option("--workers", is_flag=True, help="Let the processes of `crag worker` do the computing.")
@home_options
def ui(sources: tuple[str, ...], port: int, workers: bool) -> None:
    """Serve Dagster's UI on loopback, with the daemon that runs schedules and sensors.

    It shows every experiment that has been run in this home, and each EXPERIMENT named here, which is saved
    without being run. A new home shows the sample.
    """
    from crag_assets.defs.definitions import WORKERS_VARIABLE
    from crag_assets.defs.server import serve
    from crag_assets.experiment.loading import load_experiment
    from crag_assets.plans.planning import make_plan
    from crag_assets.store.home import Home

    home = Home.resolve()
    experiments = [load_experiment(source, home) for source in sources]
    for experiment in experiments:
        make_plan(experiment, home)
    if workers:
        os.environ[WORKERS_VARIABLE] = "1"
    try:
        serve(home, experiments, port, click.echo)
    except KeyboardInterrupt:
        click.echo("Stopped. No schedule or sensor runs until it is started again.", err=True)
