"""A conversation that has been read: what the seeker asks for, and what they have been offered."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from crag_assets.dialogue.contexts import make_query
from crag_assets.dialogue.query import Query, Utterance
from crag_assets.linking.mentions import Mention
from crag_assets.linking.namesakes import Clues
from crag_assets.serving.artefacts import Artefacts
from crag_assets.serving.reading.reading import Phrase, Reading
from crag_assets.serving.request import Statement, UserRequest

NO_LIST = ("question", "thanks", "greeting", "help")
"""Intents that are answered in words alone."""


@dataclass(frozen=True)
class ChatTurn:
    """One message, with what was read in it."""

    turn_id: str
    is_seeker: bool
    text: str
    """In a seeker's message, "the second one" is replaced by the title. Of a numbered list, only the titles stay."""
    attitudes: Mapping[str, int | None]
    """By item id. A recommender's list has none, since a whole list says nothing of the seeker's taste."""
    clues: Clues
    is_telling: bool
    """Whether a retriever is given it. "More", a list and a question tell nothing of what is wanted."""
    reading: Reading
    """What a seeker's message says. Its `attitudes` stay those of the local reader, even after an LLM's reading."""


@dataclass(frozen=True)
class Dialogue:
    messages: list[ChatTurn]
    """The messages since the seeker last started again."""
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
        """The messages in the form in which an LLM is shown them."""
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
        """The attitudes that the newest message states as verdicts. "Something like Alien" states none."""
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
        """The query for a retriever, `without` some phrases and items. Withdrawn wishes are cut from its text."""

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
        """A copy that has an LLM's reading of some messages and the attitudes that it saw, given by `turn_id`."""

        def changed(message: ChatTurn) -> ChatTurn:
            if message.turn_id not in readings:
                return message
            reading, attitudes = readings[message.turn_id]
            merged = {**message.attitudes, **attitudes}
            return replace(message, reading=reading, attitudes=merged, is_telling=tells_taste(reading))

        return replace(self, messages=since_restart([*map(changed, self.messages)]))

    def with_mentions(self, mentions: Sequence[Sequence[Mention]]) -> Dialogue:
        """A copy that has the mentions which an LLM extracted from each message of `telling`.

        An item that the LLM missed keeps its attitude.
        """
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
        """The message's text without the phrases that no longer stand.

        Titles are written in full, so that the ranker does not take "Star Wars" for a wish for war films.
        """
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


def tells_taste(reading: Reading) -> bool:
    """Whether a seeker's message says anything of what is wanted."""
    return reading.intent not in ("more", "question") or any(reading.attitudes.values())


def since_restart(messages: list[ChatTurn]) -> list[ChatTurn]:
    return messages[
        max((at for at, each in enumerate(messages) if each.reading.intent == "restart"), default=0) :
    ]


def _utterance(message: ChatTurn, text: str, attitudes: Mapping[str, int | None]) -> Utterance:
    return Utterance(message.turn_id, message.is_seeker, text, [*attitudes], [*attitudes.values()])
