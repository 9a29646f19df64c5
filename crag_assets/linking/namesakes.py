"""The one rule that picks among the items that go by a name, for lists, raw text and chat alike."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime
from types import MappingProxyType
from typing import NamedTuple

import msgspec
from rapidfuzz.distance import OSA

from crag_assets.linking.index import NameIndex
from crag_assets.linking.names import COST, NameKind

_LITERAL = 3.0
"""The log of how much better known an item must be to win over one with the very title."""
_SAME_YEAR = 2.0
_TYPO = 4.5
_AWAITED = 5_000
"""So many of the best-known items are talked of, by their full titles, in the year before they come out."""
_EPOCH = 1970
"""A time in this year is a counter that was read as seconds."""


class Clues(NamedTuple):
    """What is known around a title."""

    written_at: datetime | None = None
    shown: Collection[str] = ()
    """The items that the writer had just been shown."""
    likes: Mapping[str, float] = MappingProxyType({})
    """For each item that may be recommended, its likes in training."""

    @property
    def year(self) -> int | None:
        return self.written_at.year if self.written_at and self.written_at.year > _EPOCH else None


NO_CLUES = Clues()


class Namesake(msgspec.Struct, gc=False):
    """An item that a title may mean, judged by its words alone."""

    item: int
    entry: int
    fit: float
    """The log of how well the words suit it."""
    is_own_title: bool
    stated_year: int
    """The writer's, which fits the item's; 0 if there is none."""
    is_certain: bool
    """Whether this is its very title, with its very year or with the sign that it opens with, as "#Alive"."""


def namesakes(
    index: NameIndex,
    key: int,
    text: str,
    year: int | None,
    tolerance: int,
    edits: int = 0,
    loose: float = 0,
    casual: bool = False,
) -> Iterator[Namesake]:
    """The items of this name whose year fits. `loose` is the cost of the words that were left out of `text`.

    A `casual` writer drops articles and marks, so "Descent" says little against The Descent.
    """
    text, exact = text.casefold(), not edits and not loose
    for entry in range(index.first_entry[key], index.first_entry[key + 1]):
        item, kind = int(index.entry_items[entry]), int(index.entry_kinds[entry])
        gap = abs(int(index.years[item]) - year) if year and index.years[item] else None
        if (gap is not None and gap > tolerance) or (loose and kind > NameKind.BARE):
            continue
        literal = not loose and OSA.distance(index.titles[item].casefold(), text, score_cutoff=edits) <= edits
        fit = _LITERAL * (literal and not casual) + _SAME_YEAR * (gap == 0) - COST[kind] * (1 + bool(edits))
        is_certain = exact and literal and (gap == 0 or not text[0].isalnum())
        is_own_title = exact and kind <= NameKind.RESPELT
        yield Namesake(item, entry, fit - loose - _TYPO * edits, is_own_title, year or 0, is_certain)


def pick(index: NameIndex, options: Sequence[Namesake], clues: Clues) -> Namesake | None:
    """The stated year decides; then having existed, having been shown, likes, and last popularity."""
    ids, now = index.item_ids, clues.year
    if len(options) == 1 and (not now or index.years[options[0].item] <= now):
        return options[0]

    def years_ahead(one: Namesake) -> int:
        if not now or ids[one.item] in clues.shown:
            return 0
        return max(0, int(index.years[one.item]) - max(now, one.stated_year))

    def by_fame(one: Namesake) -> tuple[bool, float, int]:
        return one.is_certain, float(index.fame[one.item]) + one.fit, -one.item

    def by_clues(one: Namesake) -> tuple[object, ...]:
        likes = clues.likes.get(ids[one.item])
        standing = -math.inf if likes is None else math.log1p(likes) + one.fit
        return one.is_certain, -years_ahead(one), ids[one.item] in clues.shown, standing, by_fame(one)

    options = [one for one in options if years_ahead(one) <= (one.is_own_title and one.item < _AWAITED)]
    if len(options) < 2:
        return options[0] if options else None
    # Clues choose among true namesakes only: "Star Wars" is not whichever episode was retrieved.
    title = index.titles[max(options, key=by_fame).item]
    return max((one for one in options if one.is_own_title or index.titles[one.item] == title), key=by_clues)
