"""Users' files as the frames that a later stage would read back."""

from dataclasses import replace

from crag_assets.sources.catalog import read_catalog
from crag_assets.sources.interactions import read_interactions
from crag_assets.store.tables.sources import INTERACTIONS


def read_items(*args, **options):
    return read_catalog(*args, **options).rows


def read_likes(*args, **options):
    output = read_interactions(*args, **options)
    return replace(output, rows=INTERACTIONS.frame(output.rows))
