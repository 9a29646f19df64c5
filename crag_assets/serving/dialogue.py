"""From chat messages to what the seeker thinks of which items, and what they have been offered."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from crag_assets.dialogue.query import Utterance
from crag_assets.errors import CragError
from crag_assets.linking.attitude import found_attitudes
from crag_assets.linking.mentions import Mention
from crag_assets.linking.namesakes import Clues
from crag_assets.serving.answer import listed_titles
from crag_assets.serving.artefacts import Artefacts
from crag_assets.serving.phrases import for_retriever, read_request

Conversation = str | Sequence[Mapping[str, Any]]
"""A request, or OpenAI-style messages that end with one."""

MAX_MESSAGES = 200
MAX_REQUEST_CHARS = 20_000
MAX_CHARS = 500_000

_MORE = re.compile(
    r"(?:\W|\b(?:more|others?|next|else|another|again|ones?|some|any|anything|something|what|a|few|show|give"
    r"|me|please|thanks|ok|okay|go|on|keep|going|no|none|not|of|these|those|them|seen|all)\b)*",
    re.IGNORECASE,
)
"""Asks for more of the same, though films called More, Next and The Others exist."""


@dataclass(frozen=True)
class Dialogue:
    said: list[Utterance]
    """A seeker's "the second one" is spelt out. A recommender's numbered list is its titles alone, and has no
    `item_ids`, since a whole list says nothing of the seeker's taste."""
    retold: dict[str, str]
    """By `turn_id`, the texts that tell something of what is wanted, as a retriever gets them."""
    clues: dict[str, Clues]
    """By `turn_id`, what tells apart the namesakes in a text."""
    offered: set[str]
    notices: list[str]
    missed: frozenset[str] = frozenset()
    """Items that the rules found and the LLM did not. They are never offered, but steer nothing, as in a run."""

    @property
    def telling(self) -> list[Utterance]:
        return [said for said in self.said if said.turn_id in self.retold]

    @property
    def searched(self) -> list[Utterance]:
        def retold(said: Utterance) -> Utterance:
            read = {key: value for key, value in _opinions(said).items() if key not in self.missed}
            return _utterance(said.turn_id, said.is_seeker, self.retold[said.turn_id], read)

        return [*map(retold, self.telling)]

    @property
    def attitudes(self) -> dict[str, int]:
        """The seeker's last word on each item."""
        asked = (said for said in self.said if said.is_seeker)
        return {item_id: attitude or 0 for said in asked for item_id, attitude in _opinions(said).items()}

    def reread(self, mentions: Sequence[Sequence[Mention]]) -> Dialogue:
        """With what an LLM read in each of `telling`. An item that it missed stays as the rules read it."""
        read = {said.turn_id: row for said, row in zip(self.telling, mentions, strict=True)}

        def merged(said: Utterance) -> Utterance:
            attitudes = _opinions(said)
            for mention in read.get(said.turn_id, ()):
                if mention.item_id:
                    by_rule = attitudes.get(mention.item_id, 1)
                    attitudes[mention.item_id] = by_rule if mention.attitude is None else mention.attitude
            return _utterance(said.turn_id, said.is_seeker, said.text, attitudes)

        last = read.get(self.said[-1].turn_id, ())
        unknown = [
            f"“{each.raw_title}” is not in the catalogue."
            for each in last
            if each.raw_title and not each.item_id
        ]
        missed = {item_id for said in self.said for item_id in said.item_ids} - {
            each.item_id for row in mentions for each in row
        }
        return replace(
            self, said=[*map(merged, self.said)], notices=[*self.notices, *unknown], missed=frozenset(missed)
        )


def read_dialogue(conversation: Conversation, artefacts: Artefacts) -> Dialogue:
    """By text matching and rules."""
    said: list[Utterance] = []
    retold: dict[str, str] = {}
    clues: dict[str, Clues] = {}
    offered: set[str] = set()
    latest: list[list[str]] = []
    for number, (is_seeker, text) in enumerate(_turns(conversation)):
        known = clues[str(number)] = Clues(shown=frozenset(offered), likes=artefacts.likes)
        if is_seeker:
            asks_for_more = _MORE.fullmatch(text)
            text, found = (text, []) if asks_for_more else read_request(text, latest, artefacts, known)
            attitudes = dict(
                zip((one.item_id for one in found), *found_attitudes([text], [found]), strict=True)
            )
            said.append(_utterance(str(number), True, text, attitudes))
            if not _MORE.fullmatch(text):
                retold[str(number)] = for_retriever(text, found, artefacts)
            continue
        titles = listed_titles(text)
        if titles:
            places = _places(titles, artefacts, known)
        else:
            places = [[one.item_id] for one in artefacts.linker.find([text], clues=[known])[0]]
            retold[str(number)] = text
        offered.update(*places)
        latest = places or latest
        named = {} if titles else dict.fromkeys(ids[0] for ids in places)
        said.append(_utterance(str(number), False, "; ".join(titles) or text, named))
    return Dialogue(said, retold, clues, offered, [])


def _turns(conversation: Conversation) -> list[tuple[bool, str]]:
    messages = [{"role": "user", "content": conversation}] if isinstance(conversation, str) else conversation
    if not isinstance(messages, Sequence) or not all(isinstance(each, Mapping) for each in messages):
        raise CragError(
            "Give a text, or a list of messages such as {'role': 'user', 'content': 'like Alien'}."
        )
    if len(messages) > MAX_MESSAGES:
        raise CragError(f"The conversation has over {MAX_MESSAGES} messages. Start a new one.")
    turns = [
        (each["role"] == "user", _text(each.get("content") or ""))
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


def _text(content: Any) -> str:
    if isinstance(content, list) and all(isinstance(part, Mapping) for part in content):
        content = "\n".join(str(part["text"]) for part in content if part.get("text"))
    if not isinstance(content, str):
        raise CragError("A message's content must be a text, or a list of parts with `text`.")
    return content.encode(errors="replace").decode()


def _places(titles: list[str], artefacts: Artefacts, clues: Clues) -> list[list[str]]:
    """The ids at each place of a list: several where items share title and year, none for an unknown title."""
    foreign = [title for title in titles if title not in artefacts.by_label]
    links = artefacts.linker.find(foreign, clues=[clues] * len(foreign)) if foreign else []
    found = dict(zip(foreign, links, strict=True))
    return [artefacts.by_label.get(title) or [one.item_id for one in found[title][:1]] for title in titles]


def _utterance(turn_id: str, is_seeker: bool, text: str, opinions: Mapping[str, int | None]) -> Utterance:
    return Utterance(turn_id, is_seeker, text, [*opinions], [*opinions.values()])


def _opinions(said: Utterance) -> dict[str, int | None]:
    return dict(zip(said.item_ids, said.attitudes, strict=True))
