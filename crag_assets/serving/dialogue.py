"""From chat messages to what the seeker asks for, and what they have been offered."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

from crag_assets.dialogue.contexts import make_query
from crag_assets.dialogue.query import Query, Utterance
from crag_assets.errors import CragError
from crag_assets.linking.attitude import span_attitudes
from crag_assets.linking.finder import Found
from crag_assets.linking.mentions import Mention
from crag_assets.linking.namesakes import Clues
from crag_assets.serving.answer import listed_titles, without_remarks
from crag_assets.serving.artefacts import Artefacts
from crag_assets.serving.phrases import Places, find_titles
from crag_assets.serving.reading.clauses import Phrase
from crag_assets.serving.reading.local import LocalReader, Reading
from crag_assets.serving.request import Statement, UserRequest

Conversation = str | Sequence[Mapping[str, Any]]
"""A request, or OpenAI-style messages that end with one."""

MAX_MESSAGES = 200
MAX_REQUEST_CHARS = 20_000
MAX_CHARS = 500_000
NO_LIST = ("question", "thanks", "greeting", "help")
"""Intents that are answered in words alone."""
_CACHED_MESSAGES = 2048
_PRONOUN = re.compile(r"\b(?:it|that one)\b", re.IGNORECASE)


@dataclass(frozen=True)
class ChatTurn:
    turn_id: str
    is_seeker: bool
    text: str
    """A seeker's "the second one" is spelt out. A recommender's numbered list is its titles alone."""
    attitudes: Mapping[str, int | None]
    """A recommender's list has none, since a whole list says nothing of the seeker's taste."""
    clues: Clues
    is_telling: bool
    """Whether a retriever gets it. "More" tells nothing of what is wanted, and nor does a list or a question."""
    reading: Reading
    """Of a seeker's message. Its attitudes stay those of the local reader."""


@dataclass(frozen=True)
class Dialogue:
    messages: list[ChatTurn]
    """Since the seeker last started again."""
    offered: frozenset[str]
    artefacts: Artefacts
    missed: frozenset[str] = frozenset()
    """Items that text matching found and the LLM did not. They are never offered, but steer nothing, as in a run."""

    @property
    def newest(self) -> Reading:
        return self.messages[-1].reading

    @property
    def telling(self) -> list[ChatTurn]:
        return [message for message in self.messages if message.is_telling]

    @property
    def statements(self) -> list[Statement]:
        return [said for message in self.messages for said in message.reading.statements]

    @property
    def said(self) -> list[Utterance]:
        """As an LLM is shown them."""
        return [_utterance(message, message.text, message.attitudes) for message in self.messages]

    @cached_property
    def attitudes(self) -> dict[str, int]:
        """The seeker's last word on each item. To ask about one, or to name it again, takes no opinion back."""
        last: dict[str, int] = {}
        for message in self.messages:
            for item_id, attitude in message.attitudes.items() if message.is_seeker else ():
                if item_id not in last or (attitude and attitude * 2 != last[item_id]):
                    last[item_id] = attitude or 0
        return last

    @property
    def opinions(self) -> dict[str, int]:
        """Those that the newest message states. "Something like Alien" steers a request, but states none."""
        message = self.messages[-1]
        local = message.reading.attitudes
        return {
            item_id: attitude
            for item_id, attitude in message.attitudes.items()
            if attitude
            and (
                abs(attitude) == 2
                or attitude * local.get(item_id, 0) == 2
                or attitude < 0 <= local.get(item_id, 0)
            )
        }

    def request(self) -> UserRequest:
        request = UserRequest(self.newest.intent, dict(self.attitudes))
        for said in self.statements:
            request.amend(said)
        return request

    def query(self, request: UserRequest, without: Collection[Phrase | str] = ()) -> Query:
        """For a retriever, less some phrases and items. Wishes that no longer stand are cut from the text."""

        def stands(phrase: Phrase) -> bool:
            if phrase in without or not phrase.is_wish:
                return False
            return (
                phrase.part is None
                or not phrase.values
                or any(request.wants(phrase.part, each) for each in phrase.values)
            )

        def retold(message: ChatTurn) -> Utterance:
            kept = {
                item_id: attitude
                for item_id, attitude in message.attitudes.items()
                if item_id not in self.missed and item_id not in without
            }
            return _utterance(message, self._retold(message, stands, without), kept)

        query = make_query("request", [*map(retold, self.telling)], self.artefacts.threshold)
        # An item that was only asked about, or only seen, is no like.
        idle = {
            item_id
            for message in self.messages
            for item_id, attitude in message.reading.attitudes.items()
            if attitude == 0 == self.attitudes[item_id]
        }
        return replace(query, liked=[item_id for item_id in query.liked if item_id not in idle])

    def reread(self, readings: Mapping[str, tuple[Reading, Mapping[str, int]]]) -> Dialogue:
        """With an LLM's reading of some messages, and the attitudes that it saw, by `turn_id`."""

        def changed(message: ChatTurn) -> ChatTurn:
            if message.turn_id not in readings:
                return message
            reading, attitudes = readings[message.turn_id]
            merged = {**message.attitudes, **attitudes}
            return replace(message, reading=reading, attitudes=merged, is_telling=_tells(reading))

        return replace(self, messages=_since_restart([*map(changed, self.messages)]))

    def with_mentions(self, mentions: Sequence[Sequence[Mention]]) -> Dialogue:
        """With what an LLM extracted from each of `telling`. An item that it missed keeps its attitude."""
        read = {message.turn_id: row for message, row in zip(self.telling, mentions, strict=True)}

        def merged(message: ChatTurn) -> ChatTurn:
            attitudes, row = dict(message.attitudes), read.get(message.turn_id, ())
            for mention in row:
                if mention.item_id:
                    before = attitudes.get(mention.item_id, 1)
                    attitudes[mention.item_id] = before if mention.attitude is None else mention.attitude
            unknown = [each.raw_title for each in row if each.raw_title and not each.item_id]
            reading = replace(message.reading, unknown_titles=unknown) if row else message.reading
            return replace(message, attitudes=attitudes, reading=reading)

        matched = {item_id for message in self.telling for item_id in message.attitudes}
        missed = matched - {each.item_id for row in mentions for each in row}
        return replace(self, messages=[*map(merged, self.messages)], missed=frozenset(missed))

    def _retold(
        self, message: ChatTurn, stands: Callable[[Phrase], bool], without: Collection[object]
    ) -> str:
        """Titles are written in full, so that the ranker knows "Star Wars" for no wish for war."""
        text, reading, done = message.text, message.reading, len(message.text)
        edits = [
            (each.start, each.end, ";") for each in (*reading.phrases, *reading.hints) if not stands(each)
        ]
        for one in reading.found:
            edits.append(
                (
                    one.start,
                    one.end,
                    ";" if one.item_id in without else self.artefacts.items[one.item_id].title,
                )
            )
        for start, end, written in sorted(edits, reverse=True):
            if end <= done:
                text, done = text[:start] + written + text[end:], start
        return text


class DialogueReader:
    """Each request brings its whole conversation, so the readings of recent messages are kept."""

    def __init__(self, artefacts: Artefacts, reader: LocalReader) -> None:
        self._artefacts = artefacts
        self._read = lru_cache(_CACHED_MESSAGES)(reader.read)

    def read(self, conversation: Conversation) -> Dialogue:
        messages: list[ChatTurn] = []
        offered, latest = frozenset[str](), Places()
        topic: tuple[str, Found] | None = None
        for number, (is_seeker, text) in enumerate(_turns(conversation)):
            clues = Clues(shown=offered, likes=self._artefacts.likes)
            if is_seeker:
                reading = self._read(text, latest, offered)
                if topic and not reading.found and not reading.unknown_titles and _PRONOUN.search(text):
                    reading = _with_verdict(reading, *topic)
                topic = (reading.text, reading.found[0]) if len(reading.found) == 1 else None
                offered = frozenset() if reading.intent == "restart" else offered
                messages.append(
                    ChatTurn(
                        str(number), True, reading.text, reading.attitudes, clues, _tells(reading), reading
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
        return Dialogue(_since_restart(messages), offered, self._artefacts)

    def forget(self) -> None:
        self._read.cache_clear()

    def _places(self, titles: list[str], clues: Clues) -> Places:
        by_label = self._artefacts.by_label
        foreign = [title for title in titles if title not in by_label]
        found = dict(zip(foreign, find_titles(foreign, self._artefacts, clues), strict=True))
        return tuple(
            tuple(by_label.get(title) or [one.item_id for one in found[title][:1]]) for title in titles
        )


def _with_verdict(reading: Reading, earlier: str, item: Found) -> Reading:
    """ "It was awful" is said of the one item that was last spoken of."""
    if reading.intent == "question":
        return replace(reading, attitudes={item.item_id: 0})
    if reading.intent in ("thanks", "restart") or reading.statements:
        return reading
    (attitude,) = span_attitudes(earlier, [(item.start, item.end)], reply=reading.text)
    if abs(attitude) < 2:
        return reading
    return replace(reading, intent="request", attitudes={item.item_id: attitude}, unchecked=())


def _tells(reading: Reading) -> bool:
    return reading.intent not in ("more", "question") or any(reading.attitudes.values())


def _since_restart(messages: list[ChatTurn]) -> list[ChatTurn]:
    return messages[
        max((at for at, each in enumerate(messages) if each.reading.intent == "restart"), default=0) :
    ]


def _turns(conversation: Conversation) -> list[tuple[bool, str]]:
    messages = [{"role": "user", "content": conversation}] if isinstance(conversation, str) else conversation
    if not isinstance(messages, Sequence) or not all(isinstance(each, Mapping) for each in messages):
        raise CragError(
            "Give a text, or a list of messages such as {'role': 'user', 'content': 'like Alien'}."
        )
    if len(messages) > MAX_MESSAGES:
        raise CragError(f"The conversation has over {MAX_MESSAGES} messages. Start a new one.")
    turns = [
        (each["role"] == "user", text_of(each.get("content") or ""))
        for each in messages
        if each.get("role") in ("user", "assistant")
    ]
    if not turns or not turns[-1][0] or not turns[-1][1].strip():
        raise CragError("There is no request. The last message must be the user's, and say what they want.")
    if any(is_seeker and len(text) > MAX_REQUEST_CHARS for is_seeker, text in turns):
        raise CragError(f"A request has over {MAX_REQUEST_CHARS:,} characters. Shorten it.")
    if sum(len(text) for _, text in turns) > MAX_CHARS:
        raise CragError(f"The conversation has over {MAX_CHARS:,} characters. Start a new one.")
    return turns


def text_of(content: Any) -> str:
    if isinstance(content, list) and all(isinstance(part, Mapping) for part in content):
        content = "\n".join(str(part["text"]) for part in content if part.get("text"))
    if not isinstance(content, str):
        raise CragError("A message's content must be a text, or a list of parts with `text`.")
    return content.encode(errors="replace").decode()


def _utterance(message: ChatTurn, text: str, attitudes: Mapping[str, int | None]) -> Utterance:
    return Utterance(message.turn_id, message.is_seeker, text, [*attitudes], [*attitudes.values()])
