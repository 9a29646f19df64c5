"""Word-level matching: stems, and a BM25 index that grows one text at a time."""

import re
import threading
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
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
_WORD = re.compile(r"[^\W_]+")
_local = threading.local()


def stems(text: str) -> list[str]:
    """The stems of the words that carry meaning."""
    if not hasattr(_local, "stemmer"):
        _local.stemmer = Stemmer.Stemmer("english")
    return _local.stemmer.stemWords(
        [word for word in _WORD.findall(text.casefold()) if word not in STOP_WORDS]
    )


def idf(holders: Any, texts: int) -> Any:
    """Lucene's, which is never negative."""
    return np.log1p((texts - holders + 0.5) / (holders + 0.5))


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

    def match(self, query: str) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """The IDF of each of the query's stems, and their (stems, texts) saturated counts."""
        wanted = list(dict.fromkeys(stems(query)))[:MOST_TERMS]
        lengths = np.asarray(self._lengths)
        holders, counts = np.zeros(len(wanted), np.float32), np.zeros((len(wanted), len(lengths)), np.float32)
        for term, stem in enumerate(wanted):
            if stem in self._holders:
                rows, often = np.asarray(self._holders[stem]).reshape(-1, 2).T
                norm = K1 * (1 - B) + lengths[rows] * (K1 * B * len(lengths) / self._total)
                holders[term], counts[term, rows] = len(rows), often * (K1 + 1) / (often + norm)
        return idf(holders, len(lengths)), counts
