"""Gets new memories their attributes, and never stands in the way of storing them."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import cast

from crag_assets.errors import CragError
from crag_assets.llm.messages import Ask, Reply, Request
from crag_assets.memory.agent.records import Record
from crag_assets.memory.annotate import Annotation, annotate_texts
from crag_assets.memory.config import AnnotationConfig


class Annotator:
    """For one batch of records. `found` holds an annotation for each id, however `run` ends."""

    def __init__(self, records: Sequence[Record], config: AnnotationConfig, item_kind: str) -> None:
        self._records, self._config, self._item_kind = records, config, item_kind
        self.found = {record.id: Annotation("failed") for record in records}

    def run(self, ask: Ask) -> None:
        def arrived(requests: Sequence[Request]) -> list[Reply]:
            return [reply or Reply("failed") for reply in ask.recall(requests)]

        try:
            self._annotate(ask)
        except BaseException as error:
            # Replies that came before the fault are paid for, and in the cache.
            with suppress(CragError):
                self._annotate(cast(Ask, arrived))
            if not isinstance(error, CragError):
                raise
            warnings.warn(f"Memories are stored without attributes. {error}", stacklevel=4)

    def _annotate(self, ask: Ask) -> None:
        for kind in sorted({record.kind for record in self._records}):
            some = [record for record in self._records if record.kind == kind]
            texts = [f"{one.speaker}: {one.text}" if one.speaker else one.text for one in some]
            notes = annotate_texts(texts, ask, self._config, kind=kind, item_kind=self._item_kind)
            self.found.update(zip((one.id for one in some), notes, strict=True))
