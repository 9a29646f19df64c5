"""The memory that an agent keeps of its users."""

from __future__ import annotations

import uuid
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crag_assets.closeable import Closeable
from crag_assets.errors import CragError
from crag_assets.llm.cache import PERSONAL, tag_of
from crag_assets.llm.config import EmbeddingConfig, LimitsConfig, ModelConfig
from crag_assets.llm.messages import Ask, Reply, Request
from crag_assets.llm.session import LlmSession
from crag_assets.memory.database import Database, MemoryRow
from crag_assets.memory.records import (
    Attributes,
    Filter,
    Kind,
    Moment,
    NewMemory,
    Record,
    Search,
    checked,
)
from crag_assets.memory.search.config import SearchConfig
from crag_assets.memory.user_index import UserIndex, document
from crag_assets.store.home import Home

if TYPE_CHECKING:
    from crag_assets.memory.config import MemoryConfig

_USERS_HELD = 256


class Memory(Closeable):
    """Turns and entities, kept apart by user, that last across restarts. Threads and processes may share it.

    With a `model` (`"local"`, a name at OpenAI or `OPENAI_BASE_URL`, or a `ModelConfig`), each memory that is
    added without attributes gets some. Search needs no LLM, and embeds a memory when it is first searched.
    """

    def __init__(
        self,
        home: Path | str | None = None,
        model: ModelConfig | str | None = None,
        *,
        embedding: EmbeddingConfig | None = None,
        limits: LimitsConfig | None = None,
        config: MemoryConfig | None = None,
        item_kind: str = "film",
    ) -> None:
        if isinstance(model, str):
            model = None if model == "none" else checked(ModelConfig, {"name": model}, "model")
        self._home = Home.resolve(home)
        self._model, self._item_kind = model, item_kind
        self._embedding, self._config = embedding or EmbeddingConfig(), config
        self._shortlist = (config.search if config else SearchConfig()).shortlist
        self._database = Database(self._home.root / "memory" / "memories.sqlite")
        self._session = LlmSession(self._home.root, limits or LimitsConfig())
        self._index_of = lru_cache(_USERS_HELD)(partial(UserIndex, self._database))

    def close(self) -> None:
        """Stop the embedded model, if it was started. What was added is already on disk."""
        self._session.close()
        self._database.close()

    def add(
        self,
        text: str,
        *,
        user: str,
        kind: Kind = "turn",
        speaker: str | None = None,
        session: str | None = None,
        time: Moment | None = None,
        attributes: Attributes | None = None,
    ) -> str:
        """Remember a turn or an entity, and give its id. `time` is now by default, and UTC if it has no zone."""
        given = {"kind": kind, "speaker": speaker, "session": session, "time": time, "attributes": attributes}
        return self._add([checked(NewMemory, {"text": text, **given}, "add")], user)[0]

    def add_many(self, memories: Iterable[str | Mapping[str, Any]], *, user: str) -> list[str]:
        """Texts, or dicts of `add`'s arguments, in one write. If one is faulty, none is added."""
        if isinstance(memories, str | Mapping):
            raise CragError("add_many takes a list of memories. For one, use add.")
        given = ({"text": one} if isinstance(one, str) else one for one in memories)
        return self._add(
            [checked(NewMemory, one, f"add_many, memory {n}") for n, one in enumerate(given, 1)], user
        )

    def search(
        self,
        query: str,
        *,
        user: str,
        k: int = 5,
        speaker: str | None = None,
        attributes: Attributes | None = None,
        since: Moment | None = None,
        until: Moment | None = None,
    ) -> list[Record]:
        """The user's `k` memories that best answer the query, of those that pass every filter."""
        asked = checked(Search, {"query": query, "k": k}, "search")
        wanted = checked(
            Filter, {"speaker": speaker, "attributes": attributes, "since": since, "until": until}, "search"
        )
        index = self._index_of(_user(user))
        if index.is_empty():
            return []
        embedder = self._session.embedder(self._embedding, user)
        return index.search(asked.query, asked.k, wanted, embedder, self._embedding_number, self._shortlist)

    def memories(
        self,
        user: str,
        *,
        speaker: str | None = None,
        attributes: Attributes | None = None,
        since: Moment | None = None,
        until: Moment | None = None,
    ) -> list[Record]:
        """The user's memories that pass every filter, in the order added."""
        wanted = {"speaker": speaker, "attributes": attributes, "since": since, "until": until}
        return self._index_of(_user(user)).records(checked(Filter, wanted, "memories"))

    def forget(self, memory_id: str) -> bool:
        """Erase a memory for good, with its cached annotation and vectors. Say whether there was one."""
        if not isinstance(memory_id, str):
            raise CragError(f"forget takes a memory's id, such as record.id, not {type(memory_id).__name__}.")
        user = self._database.user_of(memory_id) if memory_id.isascii() else None
        return user is not None and bool(self._erase(user, self._database.with_id(memory_id)))

    def forget_user(self, user: str) -> int:
        """Erase a user's memories and all that is cached for them, and say how many memories there were."""
        if not self._home.root.exists():
            raise CragError(f"There is no home at {self._home.root}, so nothing was erased.")
        return self._erase(user, self._database.of_user(_user(user)))

    def _add(self, new: Sequence[NewMemory], user: str) -> list[str]:
        _user(user)
        now = datetime.now(UTC)
        records = [
            Record(
                uuid.uuid4().hex,
                one.text,
                one.kind,
                one.time or now,
                one.speaker,
                one.session,
                one.attributes or (),
            )
            for one in new
        ]
        bare = [
            record for record, one in zip(records, new, strict=True) if self._model and one.attributes is None
        ]
        annotated = {record.id: replace(record, annotation="failed") for record in bare}
        self._home.create()
        try:
            if self._model and bare:
                self._annotate(annotated, self._session.ask(self._model, user=user))
        finally:
            self._database.add(user, [annotated.get(record.id, record) for record in records], tag_of(user))
        return [record.id for record in records]

    def _annotate(self, records: dict[str, Record], ask: Ask) -> None:
        """In place, so that the attributes that arrived are kept however it ends."""
        from crag_assets.meminsight.annotate import AnnotationConfig, annotate_texts

        config = self._config.annotation if self._config else AnnotationConfig()

        def annotate(ask: Ask) -> None:
            for kind in sorted({record.kind for record in records.values()}):
                some = [record for record in records.values() if record.kind == kind]
                texts = [f"{one.speaker}: {one.text}" if one.speaker else one.text for one in some]
                notes = annotate_texts(texts, ask, config, kind=kind, item_kind=self._item_kind)
                for one, note in zip(some, notes, strict=True):
                    records[one.id] = replace(one, pairs=note.answer or (), annotation=note.status)

        def arrived(requests: Sequence[Request]) -> list[Reply]:
            return [reply or Reply("failed") for reply in ask.recall(requests)]

        try:
            annotate(ask)
        except BaseException as error:
            # Replies that came before the fault are paid for, and in the cache.
            with suppress(CragError):
                annotate(Ask(ask.name, arrived))
            if not isinstance(error, CragError):
                raise
            warnings.warn(f"Memories are stored without attributes. {error}", stacklevel=4)

    def _erase(self, user: str, doomed: Sequence[MemoryRow]) -> int:
        """The caches go first: after a crash, the memory is still there to be forgotten again."""
        if untagged := [one for one in doomed if not one.reply_key.startswith(PERSONAL)]:
            self._erase_untagged(untagged)
        self._session.forget_user(user)
        self._database.erase([one.number for one in doomed])
        return len(doomed)

    def _erase_untagged(self, doomed: Sequence[MemoryRow]) -> None:
        """What was cached for memories from before keys had tags. An experiment may share a reply."""
        import pyarrow.parquet as pq

        from crag_assets.store.tables.results import LLM_CALLS

        keys = {one.reply_key for one in doomed if one.reply_key}
        for path in self._home.outputs.glob(f"*/*/{LLM_CALLS.name}/*.parquet") if keys else ():
            keys.difference_update(pq.read_table(path, columns=["request_key"])[0].to_pylist())
        self._session.forget(keys)
        for config in map(EmbeddingConfig.model_validate_json, self._database.model_configs()):
            if not config.is_embedded:  # an embedded model's vectors are only in the database
                self._session.embedder(config).forget(document(one.record).searchable for one in doomed)

    @cached_property
    def _embedding_number(self) -> int:
        return self._database.model(
            str(self._session.identity(self._embedding)), self._embedding.model_dump_json()
        )


def _user(user: str) -> str:
    if not isinstance(user, str):
        raise CragError(f"A user's id is a string, not {type(user).__name__}.")
    return user
