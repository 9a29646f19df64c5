"""A batch of texts as one run of words, with what stands between them."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crag_assets.linking.english import SMALL_WORDS, UNLISTED
from crag_assets.linking.index import fingerprints
from crag_assets.sources.spelling import WORD, fold
from crag_assets.sources.titles import YEAR

JOINED, SPACE, PAUSE, STOP, QUOTE, LINE = range(6)
"""What separates two words: a hyphen; spaces; a comma, colon, dash or round bracket; a sentence's end;
quotation marks, emphasis or a link's brackets; a line break."""

_URL = re.compile(r"https?://[^\s)\]]*")
_AFTER_NUMBER = re.compile(r"\\?[.)].*")
_YEAR = re.compile(YEAR)
_PLURAL = re.compile(r"\w\w[^\Wisu]s$")
_PADDING = "\n0\n0\n"
"""Words at both ends, so that every real word has two neighbours on each side."""


class Tokens:
    """Arrays with one place per word. Gap `i` comes before word `i`."""

    def __init__(self, texts: Sequence[str], rarities: Mapping[str, float]) -> None:
        self.text = _PADDING + "\n".join(texts) + _PADDING
        self.text_starts = np.cumsum([len(_PADDING), *(len(text) + 1 for text in texts)])
        parts = WORD.split(_URL.sub(lambda url: "/" * len(url[0]), self.text).replace("_", "*"))
        ends = np.cumsum(np.fromiter(map(len, parts), np.int64, len(parts)))
        self.starts, self.ends = ends[:-1:2], ends[1::2]
        self.rows = np.searchsorted(self.text_starts, self.starts, "right") - 1
        """The text that each word is in."""

        vocabulary, self._words = _encode(parts[1::2])
        self._folded = list(map(fold, vocabulary))
        self.hashes, self.shifts = (part[self._words] for part in fingerprints(self._folded))
        self.rarity = self._spread([rarities.get(word, UNLISTED) for word in self._folded])
        self.capital = self._spread([word[0].isupper() for word in vocabulary])
        self.lower = self._spread([word[0].islower() for word in vocabulary])
        self.upper = self._spread(list(map(str.isupper, vocabulary)))
        self.number = self._spread(list(map(str.isdigit, vocabulary)))
        self.plural = self._spread([_PLURAL.search(word) is not None for word in vocabulary])
        self.years = self._spread([int(word) if _YEAR.fullmatch(word) else 0 for word in vocabulary])
        self._among: dict[frozenset[str], NDArray[np.bool_]] = {}
        self.small = self.among(SMALL_WORDS)

        gap_texts, gaps = _encode(parts[::2])
        self.gaps = np.array(list(map(_gap, gap_texts)), np.int8)[gaps]
        self.bracket = np.array(["(" in text or "[" in text for text in gap_texts])[gaps]
        self.hashed = np.array([text.endswith("#") for text in gap_texts])[gaps]
        self.comma = np.array([not set(",;/").isdisjoint(text) for text in gap_texts])[gaps]
        # The number of a list's entry is not part of the line.
        dotted = np.array([_AFTER_NUMBER.fullmatch(text) is not None for text in gap_texts])[gaps]
        listed = np.flatnonzero(
            self.number & (self.ends - self.starts < 3) & (self.gaps[:-1] == LINE) & dotted[1:]
        )
        self.gaps[listed + 1], self.rarity[listed] = LINE, 0

    def __len__(self) -> int:
        return len(self._words)

    def among(self, words: frozenset[str]) -> NDArray[np.bool_]:
        if words not in self._among:
            self._among[words] = self._spread(list(map(words.__contains__, self._folded)))
        return self._among[words]

    def key(self, first: int, stop: int) -> str:
        return "".join([self._folded[word] for word in self._words[first:stop].tolist()])

    def _spread(self, values: list[Any]) -> NDArray[Any]:
        return np.array(values)[self._words]


def _encode(parts: list[str]) -> tuple[list[str], NDArray[np.int64]]:
    numbers: dict[str, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(numbers.__getitem__, parts), np.int64, len(parts))
    return list(numbers), codes


@lru_cache(maxsize=4096)
def _gap(text: str) -> int:
    if "\n" in text or "\r" in text:
        return LINE
    if text in {"-", ".", "·"}:
        return JOINED
    if text.isspace():
        return SPACE
    if any(mark in text for mark in "\"“”«»*[]|‘’'"):
        return QUOTE
    return STOP if any(mark in text for mark in ".!?…") else PAUSE
