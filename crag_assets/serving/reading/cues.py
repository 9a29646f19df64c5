"""Finds the words of a message that name a genre, a person, a period or an audience."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from crag_assets.linking.english import SMALL_WORDS
from crag_assets.serving.reading.classifier import CLASS_OF, FILLERS, STOPS, known_words
from crag_assets.serving.reading.lexicon import LONGEST_PHRASE, Lexicon, Meaning
from crag_assets.serving.reading.numbers import DIGITS, LENGTH, ages, periods
from crag_assets.sources.spelling import fold, word_set

_TOKEN = re.compile(r"[^\W_]+(?:['’][^\W_]+)*|[.,;:!?\n+/&]|(?<= )[-–—]+(?= +\D)")
_SHORT_YEAR = re.compile(r"(?<=['’‘])[0-9]{2}(?![\w'’])")
_SIGNS = {"&": "and", "-": ",", "–": ",", "—": ","}
_CREDITS = word_set("by starring director author")


def audience_of(age: int) -> str:
    return "child" if age < 13 else "teen" if age < 18 else "adult"


class Cue(NamedTuple):
    first: int
    stop: int
    """Its places among the message's words."""
    meaning: Meaning


class Words:
    """A message as words in lower case and corrected spelling, and marks of punctuation."""

    def __init__(self, text: str, lexicon: Lexicon) -> None:
        self.text, self._lexicon = text, lexicon
        # The stop after an initial or in a number ends no sentence.
        self._found = [
            each
            for each in _TOKEN.finditer(text)
            if each[0] != "."
            or not re.fullmatch(
                r"(?:^|\W)[A-Z]\.(?s:.)|.\d\.\d", text[max(each.start() - 2, 0) : each.end() + 1]
            )
        ]
        self.typed = [
            fold(each[0]) if each[0][0].isalnum() else _SIGNS.get(each[0][0], each[0]) for each in self._found
        ]
        self.plain = [DIGITS.get(word, word) for word in map(lexicon.corrected, self.typed)]
        for at, each in enumerate(self._found):
            if _SHORT_YEAR.match(text, each.start()):
                self.plain[at] = f"{19 + (each[0] < '30')}{each[0]}"

    def span(self, first: int, stop: int) -> tuple[int, int]:
        return self._found[first].start(), self._found[stop - 1].end()

    def places(self, start: int, end: int) -> range:
        """Of the words in this part of the text."""
        first = bisect_right(self._found, start, key=re.Match.end)
        return range(first, bisect_right(self._found, end - 1, key=re.Match.start))

    def is_capitalised(self, at: int) -> bool:
        return (
            self._found[at][0][0].isupper()
            and not self.text.isupper()
            and not re.match(r"I\b", self._found[at][0])
        )

    def is_name(self, at: int) -> bool:
        """Whether its capital is not that of a sentence."""
        return (
            at > 0
            and self.is_capitalised(at)
            and (self.plain[at - 1] not in STOPS or self.plain[at - 1] == ",")
        )

    def cues(self, anchor: int | None) -> list[Cue]:
        """In order. Of two that overlap, the longer is kept."""
        taken: set[int] = set()
        kept = []
        for cue in sorted(self._candidates(anchor), key=lambda cue: cue.first - cue.stop):
            if taken.isdisjoint(places := range(cue.first, cue.stop)):
                taken.update(places)
                kept.append(cue)
        return sorted(kept, key=lambda cue: cue.first)

    def leftovers(self, taken: Sequence[Cue]) -> Iterator[range]:
        """Names, and runs of telling words, that no cue accounts for."""
        used = {at for cue in taken for at in range(cue.first, cue.stop)}

        def counts(at: int) -> bool:
            return (
                at < len(self.plain)
                and at not in used
                and (self.is_name(at) or self._lexicon.is_telling(self.plain[at]))
            )

        at = 0
        while at < len(self.plain):
            stop = at
            while counts(stop) or (
                stop > at and self.is_name(at) and self._bridges(stop) and counts(stop + 1)
            ):
                stop += 1
            stop += stop > at and self.is_name(at) and self._numbers_a_sequel(stop)
            if not known_words().issuperset(self.plain[at:stop]) or stop - at > 1:
                # The run may have opened with a common word: "about time travel", "Little Miss Muffet was…".
                is_cut = (
                    at > 0
                    and at - 1 not in used
                    and self.plain[at - 1].isalpha()
                    and self.plain[at - 1] not in FILLERS
                    and (
                        self.plain[max(at - 2, 0) : at - 1] == ["about"]
                        or (at == 1 and self.is_name(1) and self.plain[0] not in CLASS_OF and stop - at > 2)
                    )
                )
                yield range(at - is_cut, stop)
            at = stop + 1

    def _numbers_a_sequel(self, at: int) -> bool:
        return bool(re.fullmatch(r"[2-9](?: (?:\W|and|but|was|is))?", " ".join(self.typed[at : at + 2])))

    def _bridges(self, at: int) -> bool:
        return (
            at + 1 < len(self.plain)
            and self.plain[at] in (SMALL_WORDS | {"at"}) - {"and", "or", "with", "by"}
            and self.is_name(at + 1)
        )

    def _candidates(self, anchor: int | None) -> Iterator[Cue]:
        lexicon, joined = self._lexicon, " ".join(self.plain)
        starts = [0, *accumulate(len(word) + 1 for word in self.plain)]

        def cue(found: re.Match[str], meaning: Meaning) -> Cue:
            return Cue(
                bisect_right(starts, found.start()) - 1, bisect_right(starts, found.end() - 1), meaning
            )

        for found, age in ages(joined):
            aged = cue(found, Meaning("audience", audience_of(age)))
            if not found["name"] or (self.is_capitalised(aged.first) and found["name"] not in known_words()):
                yield aged
        for at in range(len(self.plain)):
            if person := lexicon.person(self.typed[at : at + LONGEST_PHRASE], self.is_name(at)):
                yield Cue(at, at + person[0], Meaning("person", (person[1],)))
            if phrase := lexicon.phrase(self.plain[at : at + LONGEST_PHRASE]):
                yield Cue(at, at + phrase[0], phrase[1])
        for found, years in periods(joined, lexicon.facets.newest_year, anchor):
            yield cue(found, Meaning("period", years))
        for found in LENGTH.finditer(joined):
            yield cue(found, Meaning("unchecked"))
        for at, word in enumerate(self.typed):
            name = lexicon.surname(word, at > 0 and self.plain[at - 1] in _CREDITS)
            # Beside another name, it is part of somebody or something that the catalogue lacks.
            if name and not self._is_strange_name(at - 1) and not self._is_strange_name(at + 1):
                yield Cue(at, at + 1, Meaning("person", (name,)))

    def _is_strange_name(self, at: int) -> bool:
        if not 0 <= at < len(self.plain) or not self.is_name(at):
            return False
        return self.typed[at] not in known_words() and not self._lexicon.phrase(self.plain[at : at + 2])
