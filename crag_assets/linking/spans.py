"""Runs of words that spell a name, exactly or nearly."""

from typing import NamedTuple

import numpy as np

from crag_assets.linking.english import CUES, JOINERS, UNLISTED
from crag_assets.linking.index import LONGEST_NAME, Ints, NameIndex
from crag_assets.linking.titles import is_typo
from crag_assets.linking.tokens import LINE, PAUSE, Tokens

_MOST_WORDS = 20
_MOST_MISSPELT_WORDS = 8
_SHORTEST_MISSPELT = 5
_KNOWN_WHEN_MISSPELT = 10_000
"""Among more items than these, nearly every unusual word is one edit from some title."""


class Spans(NamedTuple):
    """For each run: its first word, the word after its last, the key that it spells, and its number of typos."""

    first: Ints
    stop: Ints
    key: Ints
    edits: Ints

    def take(self, chosen: np.ndarray) -> "Spans":
        return Spans(*(part[chosen] for part in self))

    def join(self, other: "Spans") -> "Spans":
        return Spans(*map(np.concatenate, zip(self, other, strict=True)))


def exact_spans(tokens: Tokens, index: NameIndex) -> Spans:
    """Every run of words within a line that is a name, the shortest first."""
    first, same_line = np.arange(2, len(tokens) - 2), tokens.gaps < LINE
    hashes, shifts, found = tokens.hashes[first], tokens.shifts[first], []
    for size in range(1, _MOST_WORDS + 1):
        stop, (hit, keys) = first + size, index.lookup_hashes(hashes)
        found.append((first[hit], stop[hit], keys))
        if not len(goes_on := same_line[stop].nonzero()[0]):
            break
        first, stop, shifts = first[goes_on], stop[goes_on], shifts[goes_on]
        hashes = hashes[goes_on] + shifts * tokens.hashes[stop]
        shifts *= tokens.shifts[stop]
    first, stop, keys = map(np.concatenate, zip(*found, strict=True))
    return Spans(first, stop, keys.astype(np.int64), np.zeros_like(first))


def misspelt_spans(tokens: Tokens, index: NameIndex, known: Spans, max_typos: int) -> Spans:
    """Phrases and capitalised runs that hold an unknown word, and are a few edits from a well-known name."""
    explained = np.zeros(len(tokens) + 1, np.int64)
    np.add.at(explained, known.first, 1)
    np.add.at(explained, known.stop, -1)
    odd = (tokens.rarity == UNLISTED) & ~tokens.number & (np.cumsum(explained)[:-1] == 0)
    if not odd.any():
        return Spans(*np.zeros((4, 0), np.int64))
    breaks = tokens.gaps[:-1] >= PAUSE
    plain, joiner = tokens.lower & ~tokens.small, tokens.among(JOINERS)
    uncued = ~odd | breaks | ~np.roll(tokens.among(CUES), 1)
    runs = {
        run
        for outside in (np.zeros_like(plain), joiner, plain, tokens.lower, uncued)
        for run in _runs(breaks, outside, np.flatnonzero(odd & ~outside))
    }
    keyed = [
        (*run, key)
        for run in sorted(runs)
        if _SHORTEST_MISSPELT <= len(key := tokens.key(*run)) <= LONGEST_NAME
    ]
    keys = list({key: None for _, _, key in keyed})
    near = dict(zip(keys, index.near(keys, max_typos, _KNOWN_WHEN_MISSPELT), strict=True))
    found = [
        (first, stop, number, edits)
        for first, stop, key in keyed
        for number, edits in near[key]
        if edits and is_typo(key, index.keys[number])
    ]
    return Spans(*np.array(found, np.int64).reshape(-1, 4).T)


def _runs(breaks: np.ndarray, outside: np.ndarray, words: Ints) -> list[tuple[int, int]]:
    """The short runs around these words that cross no break, and hold no word that is `outside`."""
    bounds = np.flatnonzero(breaks | outside | np.roll(outside, 1))
    after = np.searchsorted(bounds, words, "right")
    first, stop = bounds[after - 1], bounds[after]
    short = stop - first <= _MOST_MISSPELT_WORDS
    return list(zip(first[short].tolist(), stop[short].tolist(), strict=True))
