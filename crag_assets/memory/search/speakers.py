"""Who speaks in a memory, and whom a question is about."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crag_assets.memory.search.words import STOP_WORDS

_USERS = frozenset({"user", "human", "customer", "client"})
_ASSISTANTS = frozenset({"assistant", "ai", "bot", "chatbot", "agent", "model", "gpt", "tool", "function"})
_ROLES = _USERS | _ASSISTANTS | {"system", "developer"}
"""These are ordinary words too, as in "the user table", so a question never names anyone by them."""
_WORDIER = 3
_WORDY_BYTES = 300
"""A speaker is taken for an assistant whose mean turn is over this size, and `_WORDIER` times the other's."""
_FIRST_PERSON = {
    "does I": "do I",
    "has I": "have I",
    "is I": "am I",
    "he": "I",
    "she": "I",
    "his": "my",
    "her": "my",
}
_THIRD_PERSON = re.compile(rf"\b(?:{'|'.join(_FIRST_PERSON)})\b")


class SpeakerKinds(NamedTuple):
    """Each array has an entry for each speaker's number."""

    is_assistant: NDArray[np.bool_]
    is_person: NDArray[np.bool_]
    """One who talks with other people, and not with an assistant."""


class Speakers:
    """Numbers the speakers, tells assistants from people, and finds people in a question by their names."""

    NOBODY = 0

    def __init__(self) -> None:
        self._numbers = {"": self.NOBODY}
        self._roles = ["none"]
        """Of each speaker: the role in a chat, or "" for one who is known only by name."""
        self._turns, self._bytes = [0], [0]
        self._called: dict[str, set[int]] = {}
        self._pattern: re.Pattern[str] | None = None
        self._kinds: SpeakerKinds | None = None

    def add(self, speaker: str | None, role: str | None = None, size: int = 0) -> int:
        """Count a turn of so many bytes, and give its speaker's number."""
        name = " ".join((speaker or "").lower().split())
        if name not in self._numbers:
            self._add_speaker(name, name if name in _ROLES else role or "")
        number, self._kinds = self._numbers[name], None
        self._turns[number] += 1
        self._bytes[number] += size
        return number

    def _add_speaker(self, name: str, role: str) -> None:
        self._numbers[name], self._pattern = len(self._numbers), None
        self._roles.append(role)
        self._turns.append(0)
        self._bytes.append(0)
        for form in {name, name.split()[0]} - _ROLES:
            if len(form) > 1 and (form == name or form not in STOP_WORDS):
                self._called.setdefault(form, set()).add(self._numbers[name])

    def kinds(self) -> SpeakerKinds:
        """An assistant has that role, or under any name says far more at a time than the one other speaker."""
        if self._kinds is None:
            assistants = np.array([role in _ASSISTANTS for role in self._roles])
            people = np.array([not role for role in self._roles])
            sizes = np.divide(self._bytes[1:], self._turns[1:])
            if len(sizes) == 2 and sizes.max() > max(_WORDIER * sizes.min(), _WORDY_BYTES):
                assistants[1:] |= people[1:] & (sizes == sizes.max()) & ~assistants.any()
                people[:] = False
            self._kinds = SpeakerKinds(assistants, people)
        return self._kinds

    def called(self, names: list[str]) -> list[int]:
        return [number for name in names for number in self._called.get(name, ())]

    def in_first_person(self, question: str, is_ordinary: Callable[[str], bool]) -> tuple[str, list[str]]:
        """The question as its subject would put it, and the names taken out.

        People say "my dog", not "Ada's dog", and a name in a turn is mostly someone else greeting them.
        A name that is an ordinary word too counts only with a capital letter or a possessive.
        """
        if not self._called:
            return question, []
        if self._pattern is None:
            forms = "|".join(map(re.escape, sorted(self._called, key=len, reverse=True)))
            self._pattern = re.compile(rf"(?<!\w)(?:the )?({forms})(['’]s)?(?!\w)", re.I)
        named: set[str] = set()

        def pronoun(found: re.Match[str]) -> str:
            name = found[1].lower()
            if name in STOP_WORDS and (found[1] == name or found.start() == 0):  # "will", not "Will"
                return found[0]
            if found[1] == name and not found[2] and is_ordinary(name):
                return found[0]
            named.add(name)
            return "my" if found[2] else "I"

        reworded = self._pattern.sub(pronoun, question)
        if "I and I" in reworded:
            reworded = reworded.replace("I and I", "we")
        elif named:
            reworded = _THIRD_PERSON.sub(lambda found: _FIRST_PERSON[found[0]], reworded)
        return reworded, sorted(named)
