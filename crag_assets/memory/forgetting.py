"""Erasing memories from every file of a home that holds something of them."""

from collections.abc import Sequence

from crag_assets.llm.cache import PERSONAL
from crag_assets.llm.config import EmbeddingConfig
from crag_assets.llm.session import LlmSession
from crag_assets.memory.database import Database, MemoryRow
from crag_assets.memory.user_index import document
from crag_assets.store.home import Home


def erase(user: str, rows: Sequence[MemoryRow], database: Database, session: LlmSession, home: Home) -> int:
    """The caches go first: after a crash, the memory is still there to be forgotten again."""
    versions = (*rows, *database.earlier_versions(rows))
    if untagged := [one for one in versions if not one.reply_key.startswith(PERSONAL)]:
        _erase_untagged(untagged, database, session, home)
    session.forget_user(user)
    database.erase([one.record.id for one in rows])
    return len(rows)


def _erase_untagged(rows: Sequence[MemoryRow], database: Database, session: LlmSession, home: Home) -> None:
    """What was cached for memories from before keys had tags. An experiment may share a reply."""
    import pyarrow.parquet as pq

    from crag_assets.store.tables.results import LLM_CALLS

    keys = {one.reply_key for one in rows if one.reply_key}
    for path in home.outputs.glob(f"*/*/{LLM_CALLS.name}/*.parquet") if keys else ():
        keys.difference_update(pq.read_table(path, columns=["request_key"])[0].to_pylist())
    session.forget(keys)
    for config in map(EmbeddingConfig.model_validate_json, database.model_configs()):
        if not config.is_embedded:  # an embedded model's vectors are only in the database
            session.embedder(config).forget(document(one.record).searchable for one in rows)
