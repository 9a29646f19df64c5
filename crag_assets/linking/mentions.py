"""The rows of `mentions`, and the stage that finds them by text matching. Only that stage needs pandas."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa

from crag_assets.linking.attitude import sure_dislikes
from crag_assets.linking.finder import Found
from crag_assets.linking.linker import Linker
from crag_assets.linking.namesakes import Clues
from crag_assets.store.tables.sources import MENTIONS

if TYPE_CHECKING:
    import pandas as pd

TEXT_MATCHING = "text_matching"
"""The extractor that results name for these labels. Results that name `none` had their attitudes read by rule."""


class Mention(NamedTuple):
    """A row of `mentions`, without its turn and position."""

    raw_title: str | None
    item_id: str | None
    attitude: int | None
    extractor: str
    method: str | None
    char_item_id: str | None = None
    word_item_id: str | None = None
    status: str = "ok"


def failure(extractor: str, status: str) -> Mention:
    """The one row of an utterance for which the LLM refused, failed or made no sense."""
    return Mention(None, None, None, extractor, None, status="refused" if status == "refused" else "failed")


def once_each(mentions: list[Mention]) -> list[Mention]:
    """An item that is named again keeps its first mention."""
    if len(mentions) < 2:
        return mentions
    first: dict[object, Mention] = {}
    for place, mention in enumerate(mentions):
        first.setdefault(mention.item_id or place, mention)
    return list(first.values())


def match_mentions(texts: Sequence[str], linker: Linker, clues: Sequence[Clues] = ()) -> list[list[Mention]]:
    """Each text's mentions, with no LLM. Only a dislike has an attitude, so all the others count as likes."""
    found = linker.find(texts, clues=clues)
    return list(map(as_mentions, found, sure_dislikes(texts, found)))


def as_mentions(found: Sequence[Found], attitudes: Sequence[int | None]) -> list[Mention]:
    return once_each(
        [
            Mention(one.raw_title, one.item_id, attitude, "none", one.method)
            for one, attitude in zip(found, attitudes, strict=True)
        ]
    )


def find_mentions(turns: pd.DataFrame, linker: Linker) -> pd.DataFrame:
    """Mentions by text matching alone."""
    turn_ids, texts, clues = turn_columns(turns)
    return mentions_frame(turn_ids, match_mentions(texts, linker, clues))


def turn_columns(turns: pd.DataFrame) -> tuple[list[str], list[str], list[Clues]]:
    """Ids, texts and clues. The times lose their zone, UTC, which is slow to attach and is never read."""
    times = pa.array(turns.get("created_at", [None] * len(turns)), from_pandas=True)
    clues = list(map(Clues, times.cast(pa.timestamp("us"), safe=False).to_numpy(False).tolist()))
    return turns["turn_id"].tolist(), turns["text"].fillna("").tolist(), clues


def mentions_frame(turn_ids: Sequence[str], mentions: Sequence[Sequence[Mention]]) -> pd.DataFrame:
    rows = [
        (turn_id, position, *mention)
        for turn_id, row in zip(turn_ids, mentions, strict=True)
        for position, mention in enumerate(row)
    ]
    names = ("turn_id", "position", *Mention._fields)
    return MENTIONS.frame(pa.table(dict(zip(names, zip(*rows, strict=True), strict=False))))
