"""`crag gc`."""

import click

from crag_assets.cli.options import home_options
from crag_assets.store.home import Home


@click.command(epilog="Example: crag gc --drop old_sweep --yes")
@click.option("--drop", multiple=True, metavar="EXPERIMENT", help="Forget this experiment; may be repeated.")
@click.option(
    "--deleted-replies", is_flag=True, help="Also erase the paid replies about deleted Reddit text."
)
@click.option("--yes", "-y", is_flag=True, help="Remove without asking.")
@home_options
def gc(drop: tuple[str, ...], deleted_replies: bool, yes: bool) -> None:
    """Free the outputs that no experiment uses, and clear the text that a newer dump marks as deleted.

    It shows what it would remove first. It removes no LLM reply unless you ask.
    """
    from crag_assets.cli.gc_prompt import collect

    collect(Home.resolve(), set(drop), deleted_replies, yes)
