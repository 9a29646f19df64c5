"""The attributes that a model gives to a user's memories and queries. No fault of the model fails a call."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from crag_assets.errors import CragError
from crag_assets.llm.config import ModelConfig
from crag_assets.llm.messages import Ask, Reply, Request
from crag_assets.llm.session import LlmSession
from crag_assets.meminsight.annotate import AnnotationConfig, annotate_texts
from crag_assets.memory.attributes import Pairs
from crag_assets.memory.records import Record

if TYPE_CHECKING:
    from crag_assets.memory.config import MemoryConfig


class Annotator:
    def __init__(
        self, session: LlmSession, model: ModelConfig, config: MemoryConfig | None, item_kind: str
    ) -> None:
        self._session, self._model, self._item_kind = session, model, item_kind
        self._config = config.annotation if config else AnnotationConfig()

    def annotate(self, records: list[Record], places: Sequence[int], user: str) -> None:
        """Replace the records at `places` in the list itself, so that an error loses no attributes that arrived."""
        for at in places:
            records[at] = replace(records[at], pairs=(), typed="", annotation="failed")
        ask = self._session.ask(self._model, user=user)

        def arrived(requests: Sequence[Request]) -> list[Reply]:
            return [reply or Reply("failed") for reply in ask.recall(requests)]

        try:
            self._annotate(records, places, ask)
        except BaseException as error:
            # Replies that came before the fault are paid for, and in the cache.
            with suppress(CragError):
                self._annotate(records, places, Ask(ask.name, arrived))
            if not isinstance(error, CragError):
                raise
            warnings.warn(f"Memories are stored without attributes. {error}", stacklevel=4)

    def of_query(self, query: str, user: str) -> Pairs:
        """Someone is waiting, so the request is in no batch, and is not sent again after a fault."""
        ask = self._session.ask(self._model.model_copy(update={"batch": False, "retries": 0}), user=user)
        try:
            (outcome,) = annotate_texts([query], ask, self._config, kind="question")
        except CragError as error:
            warnings.warn(f"The search goes on without the query's attributes. {error}", stacklevel=3)
            return ()
        return outcome.answer or ()

    def _annotate(self, records: list[Record], places: Sequence[int], ask: Ask) -> None:
        for kind in sorted({records[at].kind for at in places}):
            some = {at: records[at] for at in places if records[at].kind == kind}
            texts = [f"{one.speaker}: {one.text}" if one.speaker else one.text for one in some.values()]
            outcomes = annotate_texts(texts, ask, self._config, kind=kind, item_kind=self._item_kind)
            for (at, one), outcome in zip(some.items(), outcomes, strict=True):
                records[at] = replace(one, pairs=outcome.answer or (), annotation=outcome.status)
