"""What a seeker dislikes, over a whole dialogue whose items are known."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from crag_assets.linking.attitude import passage_attitudes
from crag_assets.linking.windows import Passage, Span


class Turn(NamedTuple):
    text: str
    is_seeker: bool
    titles: tuple[tuple[str, str], ...]
    """The id and title of each item that it names."""


Exchange = tuple[Turn, Turn | None]
"""A seeker's turn alone, or a recommender's with the seeker's reply."""


def disliked_items(dialogues: Sequence[Sequence[Turn]]) -> list[set[str]]:
    """Those to which the seeker's last stated attitude is negative, in their own mentions or in their replies."""
    rows = [list(exchanges(turns)) for turns in dialogues]
    distinct = list(dict.fromkeys(each for row in rows for each in row))
    readable = list(map(passages, distinct))
    read = passage_attitudes((passage, reply) for passage, reply, _ in readable)
    stated = {
        exchange: [
            (item_id, attitude < 0)
            for item_id, attitude in zip(item_ids, attitudes, strict=True)
            if item_id and attitude not in (0, 1)
        ]
        for exchange, (_, _, item_ids), attitudes in zip(distinct, readable, read, strict=True)
    }
    last_words = (dict(pair for exchange in row for pair in stated[exchange]) for row in rows)
    return [{item_id for item_id, is_disliked in last.items() if is_disliked} for last in last_words]


def exchanges(turns: Sequence[Turn]) -> Iterator[Exchange]:
    for turn, following in zip(turns, [*turns[1:], None], strict=False):
        if turn.titles and turn.is_seeker:
            yield turn, None
        elif turn.titles and following and following.is_seeker:
            yield turn, following


def passages(exchange: Exchange) -> tuple[Passage, Passage | None, Sequence[str | None]]:
    """The turn, the reply and each span's item. An item that the reply names too is None, since it is read there."""
    turn, reply = exchange
    passage, item_ids = _located(turn)
    if reply is None:
        return passage, None, item_ids
    answer, repeated = _located(reply)
    return passage, answer, [None if item_id in repeated else item_id for item_id in item_ids]


def _located(turn: Turn) -> tuple[Passage, list[str]]:
    """The turn with a span wherever it spells out one of its titles, and each span's item."""
    items: dict[Span, str] = {}
    taken = bytearray(len(turn.text))
    for item_id, title in sorted(turn.titles, key=lambda each: -len(each[1])):
        for start, end in title_spans(turn.text, title):
            if 1 not in taken[start:end]:
                taken[start:end] = b"\1" * (end - start)
                items[start, end] = item_id
    spans = sorted(items)
    return Passage(turn.text, spans), [items[span] for span in spans]


def title_spans(text: str, title: str) -> list[Span]:
    """Where it stands as whole words: in its own capitals, or else in any, lest "It" be found in every "it"."""
    return [*_whole_words(text, title)] or [*_whole_words(text.replace("İ", "I").lower(), title.lower())]


def _whole_words(text: str, words: str) -> Iterator[Span]:
    start = text.find(words) if words else -1
    while start >= 0:
        end = start + len(words)
        if not text[start - 1 : start].isalnum() and not text[end : end + 1].isalnum():
            yield start, end
        start = text.find(words, end)
