"""`crag export`."""

from pathlib import Path

import click

from crag_assets.cli.options import home_options
from crag_assets.store.home import Home


@click.command(epilog="Example: crag export reddit_v2 --experiment reddit")
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--experiment", metavar="NAME", help="The name or the file of one that has run; by default the latest."
)
@click.option(
    "--overwrite", is_flag=True, help="Write into a folder that is not empty, replacing an export there."
)
@home_options
def export(folder: Path, experiment: str | None, overwrite: bool) -> None:
    """Write an experiment's dialogues, labels and items, with a data card.

    They are written as Parquet that Hugging Face `datasets` loads, and in the CRAG authors' record format.
    """
    from crag_assets.experiment.finished import finished_name
    from crag_assets.export.writing import export_data_set
    from crag_assets.store.published import read_published

    home = Home.resolve()
    published = read_published(home, finished_name(home, experiment))
    assert published
    counts = export_data_set(home, published, folder, overwrite)
    sizes = ", ".join(f"{each['turns']:,} {split}" for split, each in counts.items())
    click.echo(
        f"Wrote the turns of {published.name} to {folder}: {sizes}. Read README.md there before sharing."
    )
