"""A catalogue's names, in arrays that load at once and are searched in batches."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray
from rapidfuzz import process
from rapidfuzz.distance import OSA

from crag_assets.errors import CragError
from crag_assets.linking.names import NameKind

FORMAT = 1
LONGEST_NAME = 200
"""In letters. Nothing longer is indexed or looked up."""
_SIEVE_BITS = 23
_LETTERS_PER_TYPO = (4, 11, 19, 27, 35)
"""The lengths from which a name may be off by one more edit."""
_HASH_BASE = np.uint64(0x9E3779B97F4A7C15)

Ints = NDArray[np.int64]
Codes = NDArray[np.uint64]
"""Numbers that stand for keys, so that a whole batch is looked up in array operations."""


@dataclass(frozen=True, eq=False)
class NameIndex:
    """A key is a name in lower case, without spaces or marks. An entry ties a key to one item that it may mean.

    Items are numbered with the best known first. Keys run from the shortest, and a key's entries from the likeliest.
    """

    item_ids: list[str]
    titles: list[str]
    years: NDArray[np.int32]
    """0 where unknown."""
    fame: NDArray[np.float32]
    """The log of each item's share of all popularity."""
    imdb_numbers: Ints
    """-1 where unknown."""
    marks: NDArray[np.int32]
    """How many punctuation marks a writer may put inside each item's title."""
    rarities: dict[str, float]
    """Minus the log of each English word's frequency."""

    keys: list[str]
    lengths: NDArray[np.int32]
    letters: Codes
    word_counts: NDArray[np.int32]
    first_entry: NDArray[np.int32]
    """Key `k` has the entries from `first_entry[k]` up to `first_entry[k + 1]`."""
    hashes: Codes
    """Sorted, with the key of each in `hashed_keys`."""
    hashed_keys: NDArray[np.int32]

    entry_items: NDArray[np.int32]
    entry_kinds: NDArray[np.int8]
    entry_priors: NDArray[np.float32]
    """The item's fame, less how unlikely raw text is to mean it by this name."""

    def save(self, folder: Path) -> None:
        parts = {field.name: getattr(self, field.name) for field in fields(self)}
        texts = {name: part for name, part in parts.items() if isinstance(part, list | dict)}
        (folder / "names.json").write_bytes(msgspec.json.encode({"format": FORMAT, **texts}))
        for name in parts.keys() - texts.keys():
            np.save(folder / f"{name}.npy", parts[name])

    @classmethod
    def load(cls, folder: Path) -> NameIndex:
        parts = msgspec.json.decode((folder / "names.json").read_bytes())
        if parts.pop("format") != FORMAT:
            raise CragError(f"The linker in {folder} comes from a newer crag-assets. Upgrade to open it.")
        arrays = {field.name for field in fields(cls)} - parts.keys()
        return cls(**parts, **{name: np.load(folder / f"{name}.npy") for name in arrays})

    def lookup(self, keys: Sequence[str]) -> list[int]:
        """The number of each key, or -1."""
        numbers = np.full(len(keys), -1)
        places, found = self.lookup_hashes(fingerprints(keys)[0])
        numbers[places] = found
        return numbers.tolist()

    def lookup_hashes(self, hashes: Codes) -> tuple[Ints, NDArray[np.int32]]:
        """Which of the hashes are a key's, and those keys."""
        (likely,) = self._sieve[(hashes >> (64 - _SIEVE_BITS)).view(np.int64)].nonzero()
        if not len(likely):
            return likely, self.hashed_keys[:0]
        places = np.searchsorted(self.hashes, hashes[likely]) % len(self.hashes)
        hit = self.hashes[places] == hashes[likely]
        return likely[hit], self.hashed_keys[places[hit]]

    def near(
        self, keys: Sequence[str], max_typos: int, top: int | None = None
    ) -> list[list[tuple[int, int]]]:
        """For each key, every (key number, edits) within its allowance, among the `top` best-known items."""
        numbers, letters, bounds = self._spelt_out(top or len(self.item_ids))
        found, shortest = [], (_LETTERS_PER_TYPO[0], *_LETTERS_PER_TYPO)
        for key, own in zip(keys, letter_sets(keys), strict=True):
            size = len(key)
            edits = sum(size + 1 >= length for length in _LETTERS_PER_TYPO[:max_typos])
            start, stop = bounds[max(size - edits, 0)], bounds[size + edits + 1]
            close = numbers[start:stop][np.bitwise_count(letters[start:stop] ^ own) <= 2 * edits].tolist()
            names = [self.keys[number] for number in close]
            matches = process.extract(key, names, scorer=OSA.distance, score_cutoff=edits, limit=None)
            found.append([(close[at], off) for name, off, at in matches if len(name) >= shortest[off]])
        return found

    def _spelt_out(self, top: int) -> tuple[Ints, Codes, list[int]]:
        """The keys that a typo can be of, their letter sets, and where each length begins among them."""
        if top not in self._subsets:
            best = self.first_entry[:-1]
            numbers = np.flatnonzero(
                (self.entry_items[best] < top) & (self.entry_kinds[best] < NameKind.SHORT)
            )
            bounds = np.searchsorted(self.lengths[numbers], np.arange(LONGEST_NAME + 8)).tolist()
            self._subsets[top] = numbers, self.letters[numbers], bounds
        return self._subsets[top]

    @cached_property
    def by_imdb_number(self) -> dict[int, int]:
        items = np.flatnonzero(self.imdb_numbers >= 0)[::-1]
        return dict(zip(self.imdb_numbers[items].tolist(), items.tolist(), strict=True))

    @cached_property
    def _subsets(self) -> dict[int, tuple[Ints, Codes, list[int]]]:
        return {}

    @cached_property
    def _sieve(self) -> NDArray[np.bool_]:
        """Turns most hashes away with one read, where a binary search takes twenty."""
        sieve = np.zeros(1 << _SIEVE_BITS, bool)
        sieve[self.hashes >> np.uint64(64 - _SIEVE_BITS)] = True
        return sieve


def fingerprints(keys: Sequence[str]) -> tuple[Codes, Codes]:
    """Each key's polynomial hash, and its shift: hash(a + b) is hash(a) + shift(a) * hash(b)."""
    letters, lengths, starts = _letters(keys)
    powers = _HASH_BASE ** np.arange(lengths.max(initial=0) + 2, dtype=np.uint64)
    totals = np.zeros(len(letters) + 1, np.uint64)
    np.cumsum(letters * powers[np.arange(1, len(letters) + 1) - np.repeat(starts, lengths)], out=totals[1:])
    return totals[starts + lengths] - totals[starts], powers[lengths]


def letter_sets(keys: Sequence[str]) -> Codes:
    """A bit for each letter that a key holds, and one more if it holds it twice.

    One edit changes at most two bits, which rules out nearly every name before any distance is computed.
    """
    letters, lengths, starts = _letters(keys)
    bits = np.uint64(1) << (letters % np.uint64(32))
    once, twice = np.zeros((2, len(keys)), np.uint64)
    for place in range(lengths.max(initial=0)):
        long = np.flatnonzero(lengths > place)
        bit = bits[starts[long] + place]
        twice[long] |= once[long] & bit
        once[long] |= bit
    return once | twice << np.uint64(32)


def _letters(keys: Sequence[str]) -> tuple[Codes, Ints, Ints]:
    lengths = np.fromiter(map(len, keys), np.int64, len(keys))
    letters = np.frombuffer("".join(keys).encode("utf-32-le"), np.uint32).astype(np.uint64)
    return letters, lengths, np.cumsum(lengths) - lengths
