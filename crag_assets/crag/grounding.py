"""Checks that a title which a model extracted really occurs in the utterance.

Small models copy the titles of their prompt's examples, which would otherwise become mentions.
"""

import re
from collections.abc import Mapping

from rapidfuzz import fuzz

from crag_assets.crag.few_shot import cleaned
from crag_assets.linking.english import SMALL_WORDS
from crag_assets.linking.index import LONGEST_NAME
from crag_assets.linking.names import NameKind, names_of, series_of
from crag_assets.sources.spelling import key_of, words_of
from crag_assets.sources.titles import YEAR, split_year

_RUNNING_TIME = re.compile(r"\d+ ?mins?\.?")
_LEAST_SIMILARITY = 82
_SHORTEST_MISSPELT = 6


class Grounding:
    """One utterance, prepared for looking titles up in it."""

    def __init__(self, text: str, rarities: Mapping[str, float]) -> None:
        self._text, self._rarities = cleaned(text), rarities
        words = words_of(self._text)
        self._key = "".join(words)
        self._bounds, length = {0}, 0
        for word in words:
            length += len(word)
            self._bounds |= {length, length - word.endswith("s")}

    def grounded(self, title: str) -> str | None:
        """Return the title if the utterance contains one of its names or a misspelling of one, and otherwise None.

        The year is taken from the utterance, since a model may leave it out, and a small one makes years up.
        """
        name, year = split_year(title[:LONGEST_NAME], "among words")
        if _RUNNING_TIME.fullmatch(name):
            return None
        for words, kind in names_of(name, True, {series_of(name)} - {""}, self._rarities):
            key = "".join(words)
            if kind != NameKind.TITLE and SMALL_WORDS.issuperset(words):
                continue
            if self._holds(key) or (kind <= NameKind.SUBTITLE and self._nearly_holds(key)):
                stated = year if year and str(year) in self._text else self._year_after(name)
                return f"{name} ({stated})" if stated else name
        return None

    def _holds(self, key: str) -> bool:
        """Check whether the key spans whole words of the utterance. A final `s` may be left over."""
        start = self._key.find(key)
        while start >= 0 and not (start in self._bounds and start + len(key) in self._bounds):
            start = self._key.find(key, start + 1)
        return start >= 0

    def _nearly_holds(self, key: str) -> bool:
        similarity = fuzz.partial_ratio if len(key) < len(self._key) else fuzz.ratio
        return len(key) >= _SHORTEST_MISSPELT and similarity(key, self._key) >= _LEAST_SIMILARITY

    def _year_after(self, name: str) -> int | None:
        key = key_of(name)
        for year in re.finditer(rf"[(\[]({YEAR})\b", self._text):
            if key_of(self._text[max(0, year.start() - len(name) - 20) : year.start()]).endswith(key):
                return int(year[1])
        return None
