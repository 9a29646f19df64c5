"""The requests that stand behind the store's outputs."""

from collections.abc import Set

import pyarrow.parquet as pq

from crag_assets.store.home import Home
from crag_assets.store.tables.results import LLM_CALLS


def keys_in_use(home: Home, keys: Set[str]) -> set[str]:
    """Those of the reply cache's keys that some output was made from."""
    paths = home.outputs.glob(f"*/*/{LLM_CALLS.name}/*.parquet") if keys else ()
    columns = (pq.read_table(path, columns=["request_key"])[0] for path in paths)
    return {key for column in columns for key in column.to_pylist() if key in keys}
