from crag_assets.sources.catalog import read_catalog


def read_items(*args, **options):
    return read_catalog(*args, **options).rows
