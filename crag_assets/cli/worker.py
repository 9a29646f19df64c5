"""`crag worker`."""

import os

import click

from crag_assets.cli.options import home_options


@click.command(epilog="Example: CRAG_BROKER_URL=redis://HOST:6379/0 crag worker --home /shared/crag_home")
@home_options
def worker() -> None:
    """Do the steps of `crag run --workers` and `crag ui --workers`, one at a time, until stopped.

    It needs the Redis server in CRAG_BROKER_URL, and the home and the inputs at the same paths as the run.
    """
    from crag_assets.defs.definitions import WORKERS_VARIABLE
    from crag_assets.defs.workers.broker import serve
    from crag_assets.store.home import Home

    home = Home.resolve().create()
    os.environ[WORKERS_VARIABLE] = "1"
    serve(home, lambda: click.echo(f"Ready for the runs of {home.root}. Ctrl-C stops it.", err=True))
