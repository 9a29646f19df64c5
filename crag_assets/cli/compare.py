"""`crag compare`."""

import sys

import click

from crag_assets.cli.options import format_option, home_options
from crag_assets.report.formats import FORMATS
from crag_assets.store.home import Home


@click.command(epilog="Example: crag compare new_prompt.toml redial --measure ndcg@20")
@click.argument("a")
@click.argument("b")
@click.option("--measure", metavar="NAME", help="Such as ndcg@20; by default each task's headline measures.")
@click.option("--slice", "part", metavar="NAME", default="all", help="Such as with_mentions; by default all.")
@format_option
@home_options
def compare(a: str, b: str, measure: str | None, part: str, form: str) -> None:
    """Test whether A and B differ, on the turns that they share. The difference shown is A minus B.

    Results on different labels are refused.

    Each is the name or the TOML file of an experiment that has run, or a variant_id.
    """
    from crag_assets.report.compare import compare

    rows = compare(Home.resolve(), a, b, measure, part)
    sys.stdout.writelines(FORMATS[form]([*rows[0]], (tuple(row.values()) for row in rows)))
