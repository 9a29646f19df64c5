"""`crag settings` and `crag tables`."""

import click

_markdown = click.option("--markdown", is_flag=True, help="Print the page of the docs.")


@click.command(epilog="Example: crag settings limits")
@click.argument("word", default="")
@_markdown
def settings(word: str, markdown: bool) -> None:
    """Describe every setting of an experiment, or those whose name holds WORD."""
    from crag_assets.reference import settings_reference

    click.echo(settings_reference(word, markdown))


@click.command(epilog="Example: crag tables metrics")
@click.argument("word", default="")
@_markdown
def tables(word: str, markdown: bool) -> None:
    """Describe every table and column, or those whose name holds WORD."""
    from crag_assets.reference import tables_reference

    click.echo(tables_reference(word, markdown))
