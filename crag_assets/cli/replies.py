"""`crag replies`."""

from pathlib import Path

import click

from crag_assets.cli.options import home_options
from crag_assets.store.home import Home


@click.group(epilog="Example: crag replies export replies.parquet")
def replies() -> None:
    """Share paid LLM replies, so that a colleague can repeat a run with no key."""


@replies.command("export", epilog="Example: crag replies export replies.parquet")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@home_options
def export(file: Path) -> None:
    """Write every stored reply to one Parquet file."""
    from crag_assets.llm.transfer import export_replies

    click.echo(f"{export_replies(Home.resolve().root, file):,} replies written to {file}.")


@replies.command("import", epilog="Example: crag replies import replies.parquet")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--same-servers", is_flag=True, help="A model that this home knows at another port is the same model."
)
@home_options
def import_(file: Path, same_servers: bool) -> None:
    """Add a file's replies to this home. Those already here are kept."""
    from crag_assets.llm.transfer import import_replies

    added = import_replies(Home.resolve().create().root, file, same_servers)
    click.echo(f"{added:,} replies added from {file}.")
