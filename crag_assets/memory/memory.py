"""The memory that an agent keeps of its users."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property, lru_cache, partial
from pathlib import Path
from time import time_ns
from typing import TYPE_CHECKING, Any, overload

from crag_assets.closeable import Closeable
from crag_assets.errors import CragError
from crag_assets.llm.cache import tag_of
from crag_assets.llm.config import EmbeddingConfig, LimitsConfig, ModelConfig
from crag_assets.llm.session import LlmSession
from crag_assets.memory.arguments import Moment, NewMemory, Search, Update, checked, checked_id, checked_user
from crag_assets.memory.attributes import Attributes, pack
from crag_assets.memory.database import Database
from crag_assets.memory.filters import Conditions, Filter
from crag_assets.memory.forgetting import erase
from crag_assets.memory.messages import new_memories, new_memory
from crag_assets.memory.records import Kind, Record
from crag_assets.memory.search.config import SearchConfig
from crag_assets.memory.user_index import UserIndex
from crag_assets.store.home import Home

if TYPE_CHECKING:
    from pydantic import BaseModel

    from crag_assets.memory.annotator import Annotator
    from crag_assets.memory.config import MemoryConfig

    Given = str | Mapping[str, Any] | Record | BaseModel
    """A text, a dict of `add`'s arguments, a record or its dict, or a chat message."""

_USERS_CACHED = 256


class Memory(Closeable):
    """Turns and entities, kept apart by user, that last across restarts. Threads and processes may share it.

    With a `model` (`"local"`, a name at OpenAI or `OPENAI_BASE_URL`, or a `ModelConfig`), each memory that is
    added without attributes gets some, and so does each query. A memory is embedded when it is first searched.
    """

    def __init__(
        self,
        home: Path | str | None = None,
        model: ModelConfig | str | None = None,
        *,
        embedding: EmbeddingConfig | str | None = None,
        limits: LimitsConfig | None = None,
        config: MemoryConfig | None = None,
        item_kind: str = "film",
    ) -> None:
        if isinstance(model, str):
            model = None if model == "none" else checked(ModelConfig, {"name": model}, "model")
        if isinstance(embedding, str):
            embedding = checked(EmbeddingConfig, {"name": embedding}, "embedding")
        self._home = Home.resolve(home)
        self._embedding = embedding or EmbeddingConfig()
        self._shortlist = (config.search if config else SearchConfig()).shortlist
        self._database = Database(self._home.root / "memory" / "memories.sqlite")
        self._session = LlmSession(self._home.root, limits or LimitsConfig())
        self._index_of = lru_cache(_USERS_CACHED)(partial(UserIndex, self._database))
        self._annotator: Annotator | None = None
        if model:
            from crag_assets.memory import annotator

            self._annotator = annotator.Annotator(self._session, model, config, item_kind)

    def close(self) -> None:
        """Stop the embedded model, if it was started. What was added is already on disk."""
        self._session.close()
        self._database.close()

    @overload
    def add(self, text: list[Any] | tuple[Any, ...], *, user: str, **shared: Any) -> list[str]: ...
    @overload
    def add(self, text: Given, *, user: str, **shared: Any) -> str: ...
    def add(  # type: ignore[misc]
        self,
        text: Given | list[Any] | tuple[Any, ...],
        *,
        user: str,
        kind: Kind = "turn",
        speaker: str | None = None,
        session: str | None = None,
        agent: str | None = None,
        time: Moment | None = None,
        attributes: Attributes | None = None,
    ) -> str | list[str]:
        """Remember a text or a chat message and give its id, or a list of them and give theirs.

        `time` is now by default, and UTC if it has no zone.
        """
        shared: dict[str, Any] = {"kind": kind, "speaker": speaker, "session": session, "agent": agent}
        shared |= {"time": time, "attributes": attributes}
        if isinstance(text, list | tuple):
            return self._add(new_memories(text, shared, "add"), user)
        return self._add([new_memory(text, shared, "add")], user)[0]

    def add_many(self, memories: Iterable[Given], *, user: str, **shared: Any) -> list[str]:
        """In one write: if one is faulty, none is added. `add`'s other arguments go to those that lack their own."""
        if isinstance(memories, str | Mapping) or not isinstance(memories, Iterable):
            raise CragError("add_many takes a list of memories. For one, use add.")
        return self._add(new_memories(memories, shared, "add_many"), user)

    def search(
        self,
        query: str,
        *,
        user: str,
        k: int = 5,
        threshold: float = 0,
        now: Moment | None = None,
        speaker: str | None = None,
        session: str | None = None,
        agent: str | None = None,
        attributes: Conditions | None = None,
        since: Moment | None = None,
        until: Moment | None = None,
    ) -> list[Record]:
        """The user's `k` memories that best answer the query, of those that pass every filter.

        Those whose `relevance` is under `threshold` are left out. "Last week" in a query counts from `now`.
        """
        asked = checked(Search, {"query": query, "k": k, "threshold": threshold, "now": now}, "search")
        wanted = _filter("search", speaker, session, agent, attributes, since, until)
        index = self._index_of(checked_user(user))
        if index.is_empty():
            return []
        pairs = (
            self._annotator.of_query(asked.query, user) if self._annotator and index.has_pairs(wanted) else ()
        )
        embedder = self._session.embedder(self._embedding, user)
        return index.search(asked, pairs, wanted, embedder, self._embedding_number, self._shortlist)

    def memories(
        self,
        user: str,
        *,
        speaker: str | None = None,
        session: str | None = None,
        agent: str | None = None,
        attributes: Conditions | None = None,
        since: Moment | None = None,
        until: Moment | None = None,
    ) -> list[Record]:
        """The user's memories that pass every filter, in the order added."""
        wanted = _filter("memories", speaker, session, agent, attributes, since, until)
        return [one.record for one in self._index_of(checked_user(user)).matching(wanted)]

    def get(self, memory_id: str) -> Record | None:
        found = self._database.with_id(checked_id(memory_id, "get"))
        return found[0].record if found else None

    def history(self, memory_id: str) -> list[Record]:
        """Every version of a memory, oldest first. A forgotten memory has none."""
        found = self._database.with_id(checked_id(memory_id, "history"))
        return [one.record for one in (*self._database.earlier_versions(found), *found)]

    def update(
        self,
        memory_id: str,
        text: str | None = None,
        *,
        time: Moment | None = None,
        attributes: Attributes | None = None,
    ) -> Record:
        """Replace what is given. The memory keeps its id and its place, and `history` keeps the old version.

        The attributes that a model gave go with the text that they describe.
        """
        new = checked(Update, {"text": text, "time": time, "attributes": attributes}, "update")
        key = checked_id(memory_id, "update")
        while (user := self._database.user_of(key)) is not None and (found := self._database.with_id(key)):
            old = found[0].record
            record = replace(old, text=new.text or old.text, time=new.time or old.time)
            is_stale = new.attributes is None and record.text != old.text and bool(old.annotation)
            if new.attributes is not None or is_stale:
                pairs, typed = pack(new.attributes or {})
                record = replace(record, pairs=pairs, typed=typed, annotation=None)
            if record == old:
                return old
            records = [replace(record, updated=datetime.now(UTC))]
            if self._annotator and is_stale:
                self._annotator.annotate(records, [0], user)
            if self._database.replace(found[0].number, records[0], tag_of(user)):
                return records[0]
        raise CragError(f"update: there is no memory with the id {memory_id!r:.80}.")

    def forget(self, memory_id: str) -> bool:
        """Erase a memory for good, with its history and what is cached of it. Say whether there was one."""
        key = checked_id(memory_id, "forget")
        if (user := self._database.user_of(key)) is None:
            return False
        return bool(erase(user, self._database.with_id(key), self._database, self._session, self._home))

    def forget_user(self, user: str, *, session: str | None = None, agent: str | None = None) -> int:
        """Erase a user's memories, or those of one session or agent, and all that is cached for the user.

        Say how many memories there were.
        """
        wanted = checked(Filter, {"session": session, "agent": agent}, "forget_user")
        if not self._home.root.exists():
            raise CragError(f"There is no home at {self._home.root}, so nothing was erased.")
        rows = UserIndex(self._database, checked_user(user)).matching(wanted)
        return erase(user, rows, self._database, self._session, self._home)

    def _add(self, new: Sequence[NewMemory], user: str) -> list[str]:
        checked_user(user)
        now = datetime.now(UTC)
        records = [_record(one, now) for one in new]
        self._home.create()
        try:
            if self._annotator:
                bare = [at for at, one in enumerate(new) if one.attributes is None and one.text.strip()]
                self._annotator.annotate(records, bare, user)
        finally:
            self._database.add(user, records, tag_of(user))
        return [record.id for record in records]

    @cached_property
    def _embedding_number(self) -> int:
        return self._database.model(
            str(self._session.identity(self._embedding)), self._embedding.model_dump_json()
        )


def _filter(place: str, *given: object) -> Filter:
    """`given` is in the order of a filter's fields."""
    return checked(Filter, dict(zip(Filter.model_fields, given, strict=True)), place)


def _record(new: NewMemory, now: datetime) -> Record:
    """Its id starts with the time, which lets the database append to its index of ids."""
    pairs, typed = pack(new.attributes or {})
    return Record(
        f"{time_ns() // 10**6:012x}{os.urandom(10).hex()}",
        new.text,
        new.kind,
        new.time or now,
        new.speaker,
        new.session,
        pairs,
        new.annotation,
        agent=new.agent,
        role=new.role,
        typed=typed,
    )
