"""Reads chat messages into a `Dialogue`, following which items were offered and which one is being discussed."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import lru_cache

from crag_assets.linking.attitude import span_attitudes
from crag_assets.linking.finder import Found
from crag_assets.linking.namesakes import Clues
from crag_assets.serving.answer import listed_titles, without_remarks
from crag_assets.serving.artefacts import Artefacts
from crag_assets.serving.dialogue import NO_LIST, ChatTurn, Dialogue, since_restart, tells_taste
from crag_assets.serving.messages import Conversation, checked_turns
from crag_assets.serving.reading.local import LocalReader
from crag_assets.serving.reading.places import Places
from crag_assets.serving.reading.reading import Reading
from crag_assets.serving.reading.titles import find_titles

_CACHED_MESSAGES = 2048
_PRONOUN = re.compile(r"\b(?:it|that one)\b", re.IGNORECASE)


class DialogueReader:
    """Each request brings its whole conversation, so the readings of recent messages are cached."""

    def __init__(self, artefacts: Artefacts, reader: LocalReader) -> None:
        self._artefacts = artefacts
        self._read = lru_cache(_CACHED_MESSAGES)(reader.read)

    def read(self, conversation: Conversation) -> Dialogue:
        messages: list[ChatTurn] = []
        offered, latest = frozenset[str](), Places()
        topic: tuple[str, Found] | None = None
        for number, (is_seeker, text) in enumerate(checked_turns(conversation)):
            clues = Clues(shown=offered, likes=self._artefacts.likes)
            if is_seeker:
                reading = self._read(text, latest, offered)
                if topic and not reading.found and not reading.unknown_titles and _PRONOUN.search(text):
                    reading = _with_verdict(reading, *topic)
                topic = (reading.text, reading.found[0]) if len(reading.found) == 1 else None
                offered = frozenset() if reading.intent == "restart" else offered
                messages.append(
                    ChatTurn(
                        str(number),
                        True,
                        reading.text,
                        reading.attitudes,
                        clues,
                        tells_taste(reading),
                        reading,
                    )
                )
                continue
            named: dict[str, int | None] = {}
            titles, text = listed_titles(text), without_remarks(text)
            is_offer = bool(titles) or not (messages and messages[-1].reading.intent in NO_LIST)
            if titles:
                places, text = self._places(titles, clues), "; ".join(titles)
            else:
                (found,) = find_titles([text], self._artefacts, clues)
                places = tuple((one.item_id,) for one in found)
                topic = (text, found[0]) if len(found) == 1 and is_offer else topic
                named = dict.fromkeys(ids[0] for ids in places)
            offered, latest = offered.union(*places), places if places and is_offer else latest
            is_telling = is_offer and not titles and bool(text)
            messages.append(
                ChatTurn(str(number), False, text, named, clues, is_telling, Reading(text, "request"))
            )
        return Dialogue(since_restart(messages), offered, self._artefacts)

    def forget(self) -> None:
        """Empty the cache, which holds users' words."""
        self._read.cache_clear()

    def _places(self, titles: list[str], clues: Clues) -> Places:
        """The items of a numbered list. Titles that we did not write ourselves are linked."""
        by_label = self._artefacts.by_label
        foreign = [title for title in titles if title not in by_label]
        found = dict(zip(foreign, find_titles(foreign, self._artefacts, clues), strict=True))
        return tuple(
            tuple(by_label.get(title) or [one.item_id for one in found[title][:1]]) for title in titles
        )


def _with_verdict(reading: Reading, earlier: str, item: Found) -> Reading:
    """Apply a verdict such as "it was awful" to the `item` that the `earlier` message spoke of."""
    if reading.intent == "question":
        return replace(reading, attitudes={item.item_id: 0})
    if reading.intent in ("thanks", "restart") or reading.statements:
        return reading
    (attitude,) = span_attitudes(earlier, [(item.start, item.end)], reply=reading.text)
    if abs(attitude) < 2:
        return reading
    return replace(reading, intent="request", attitudes={item.item_id: attitude}, unchecked=())
