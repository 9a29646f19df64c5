"""Word-level matching in any script: stems, and a BM25 index that grows one text at a time."""

import re
import threading
import unicodedata
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import regex
import Stemmer
from numpy.typing import NDArray

K1, B = 1.2, 0.75
MOST_TERMS = 128
"""A query's later words are left out, since each takes an array as long as the index."""
_COMMON = """
a about after all also am an and any are as at be been before being both but by can could d did do does
doing during for from had has have having he her hers him his how i if in into is it its just ll m many me
much my of on or our re s she so some such t than that the their them then there these they this those to
too us ve very was we were what when where which while who whom whose why will with would you your
"""
STOP_WORDS = frozenset(_COMMON.split())
_EMPHASIS = frozenset(
    {"really", "very", "just", "so", "also", "absolutely", "definitely", "truly", "totally", "do"}
)
_ASCII_WORD = re.compile(r"[a-z0-9]+")
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_WORD = regex.compile(
    rf"(?V1)([[{_UNSPACED}]&&[\p{{L}}\p{{M}}]]+)|([\p{{Latin}}\p{{N}}]+)|([\p{{L}}\p{{M}}--[\p{{Latin}}{_UNSPACED}]]+)"
)
_ACCENTS = regex.compile(r"(?<=[\p{Latin}\p{Greek}\p{Arabic}\p{Hebrew}])\p{M}+")
_HAN = regex.compile(r"\p{Han}")
_OTHER_SCRIPT = regex.compile(r"(?V1)[\p{L}--\p{Latin}]")
_local = threading.local()


def stems(text: str) -> list[str]:
    """The stems of the words that carry meaning, and runs of characters for scripts other than Latin."""
    if not hasattr(_local, "stemmer"):
        _local.stemmer = Stemmer.Stemmer("english")
    words, runs = (_ASCII_WORD.findall(text.lower()), []) if text.isascii() else _words_and_runs(text)
    return _local.stemmer.stemWords([word for word in words if word not in STOP_WORDS]) + runs


def _words_and_runs(text: str) -> tuple[list[str], list[str]]:
    """Runs of characters need no dictionary to find a word in unspaced text, or under another ending."""
    plain = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold()))
    words, runs = [], []
    for unspaced, latin, other in _WORD.findall(plain):
        if latin:
            words.append(latin)
        elif other:
            runs += _runs(f"<{other}>", 4)
        else:
            runs += _runs(unspaced, 2) + (_HAN.findall(unspaced) if len(unspaced) > 1 else [])
    return words, runs


def _runs(word: str, length: int) -> list[str]:
    return [word[start : start + length] for start in range(max(1, len(word) - length + 1))]


def wording(text: str) -> str:
    """Equal for texts that differ only in letter case, spacing, full stops and words of emphasis."""
    words = (word.rstrip(".,!;。！") for word in text.casefold().replace("’", "'").split())
    return " ".join(word for word in words if word and word not in _EMPHASIS)


def is_in_other_script(text: str) -> bool:
    """Whether most of what carries its meaning is written in a script other than Latin."""
    found = stems(text)
    return 2 * sum(_OTHER_SCRIPT.search(stem) is not None for stem in found) > len(found)


def idf(holders: Any, texts: int) -> Any:
    """Lucene's, which is never negative."""
    return np.log1p((texts - holders + 0.5) / (holders + 0.5))


class WordMatches(NamedTuple):
    """Where each of a query's stems occurs."""

    rarity: NDArray[np.float32]
    """(stems,): the inverse document frequency."""
    holders: NDArray[np.float32]
    """(stems,): how many texts hold it."""
    counts: NDArray[np.float32]
    """(stems, texts): how often it occurs, saturated and corrected for the text's length."""


class Bm25Index:
    """Okapi BM25. Weights are worked out at search time, so adding a text changes no other."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._holders: dict[str, array[int]] = defaultdict(lambda: array("i"))
        """For each stem: a row that holds it, how often, the next such row, and so on."""
        self._lengths = array("i")
        self._total = 0
        for text in texts:
            self.add(text)

    def add(self, text: str) -> int:
        """Say how many of its stems no earlier text had."""
        found, row, known = stems(text), len(self._lengths), len(self._holders)
        for stem, count in Counter(found).items():
            self._holders[stem].extend((row, count))
        self._lengths.append(len(found))
        self._total += len(found)
        return len(self._holders) - known

    def match(self, query: str) -> WordMatches:
        wanted = list(dict.fromkeys(stems(query)))[:MOST_TERMS]
        lengths = np.asarray(self._lengths)
        holders, counts = np.zeros(len(wanted), np.float32), np.zeros((len(wanted), len(lengths)), np.float32)
        for term, stem in enumerate(wanted):
            if stem in self._holders:
                rows, often = np.asarray(self._holders[stem]).reshape(-1, 2).T
                norm = K1 * (1 - B) + lengths[rows] * (K1 * B * len(lengths) / self._total)
                holders[term], counts[term, rows] = len(rows), often * (K1 + 1) / (often + norm)
        return WordMatches(idf(holders, len(lengths)), holders, counts)
