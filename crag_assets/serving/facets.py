"""What the catalogue can check of its items: their genres, people and years, as masks over all of them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crag_assets.serving.artefacts import Artefacts
from crag_assets.serving.request import Audience, Part, Statement, UserRequest, Years, in_words
from crag_assets.sources.spelling import word_set, words_of

Mask = NDArray[np.bool_]
"""One value for each item that may be recommended, the most liked first."""

_FOR_CHILDREN = word_set("children childrens child family kids kid juvenile picture")
_FOR_ADULTS = word_set("horror adult erotic erotica porn pornography hentai ecchi slasher gore nsfw")
_UNFIT = {"teen": _FOR_ADULTS, "child": _FOR_ADULTS | word_set("thriller crime war noir")}
"""For each audience, the words that mark a genre as unsuitable when they are in its name."""
_MISLEADING = ("young adult", "family saga", "family drama", "motion picture")


class Constraint(NamedTuple):
    """One wish or exclusion of a request, with a mask of the items that meet it."""

    part: Part
    value: Any
    name: str
    is_wish: bool
    """False for an exclusion."""
    met: Mask

    @property
    def statement(self) -> Statement:
        return Statement("want" if self.is_wish else "refuse", self.part, self.value)


class Facets:
    def __init__(self, artefacts: Artefacts) -> None:
        self._items = artefacts.items
        self.ids = [*artefacts.titles]
        self.row_of = {item_id: row for row, item_id in enumerate(self.ids)}
        self.years = np.array(self._items.column("year", self.ids), np.float32)
        """An unknown year is NaN, which meets no condition."""
        self.newest_year = int(np.nan_to_num(self.years).max(initial=0))
        self.genres = self._rows_by_name("genres")
        self._of_genre = lru_cache(256)(lambda name: self._marked([self.genres[name]]))
        self.childrens_genres = self._genres_named(_FOR_CHILDREN)

    @cached_property
    def people(self) -> dict[str, list[int]]:
        return self._rows_by_name("people")

    def unfit_genres(self, audience: Audience) -> list[str]:
        return self._genres_named(_UNFIT[audience])

    def mask(self, item_ids: Iterable[str]) -> Mask:
        return self._marked([[self.row_of[each] for each in item_ids if each in self.row_of]])

    def constraints(self, request: UserRequest) -> list[Constraint]:
        """The request's constraints. An item whose genres, people or year are unknown meets none that is about them."""
        return list(self._constraints(request))

    def _constraints(self, request: UserRequest) -> Iterator[Constraint]:
        for names in request.genres:
            yield Constraint("genre", names, " or ".join(names), True, self._of_genres(names))
        if years := request.period:
            yield Constraint("period", years, in_words(years), True, self._within(years))
        for names in request.people:
            yield Constraint("person", names, " or ".join(names), True, self._of_people(names))
        if audience := request.audience:
            name = "for a child" if audience == "child" else "for a teenager"
            yield Constraint("audience", audience, name, True, self._suits[audience])
        for name in request.excluded_genres:
            yield Constraint("genre", [name], name, False, self._has_genres & ~self._of_genres([name]))
        for years in request.excluded_periods:
            yield Constraint("period", years, in_words(years), False, (self.years > 0) & ~self._within(years))
        for name in request.excluded_people:
            yield Constraint("person", [name], name, False, self._has_people & ~self._of_people([name]))

    @cached_property
    def _suits(self) -> dict[Audience, Mask]:
        """Only a children's genre shows that an item is for children: there are cartoons for adults."""
        young = self._of_genres(self.childrens_genres)
        return {
            "child": young & ~self._of_genres(self.unfit_genres("child")),
            "teen": self._has_genres & ~self._of_genres(self.unfit_genres("teen")),
        }

    @cached_property
    def _has_genres(self) -> Mask:
        return self._of_genres(self.genres)

    @cached_property
    def _has_people(self) -> Mask:
        return np.array([*map(bool, self._items.column("people", self.ids))], bool)

    def _of_genres(self, names: Iterable[str]) -> Mask:
        return reduce(np.logical_or, (self._of_genre(name) for name in names), self._marked([]))

    def _of_people(self, names: Iterable[str]) -> Mask:
        return self._marked(self.people[name] for name in names)

    def _within(self, years: Years) -> Mask:
        return (self.years >= (years[0] or -np.inf)) & (self.years <= (years[1] or np.inf))

    @cached_property
    def _genre_words(self) -> dict[str, list[str]]:
        return {name: words_of(name) for name in self.genres}

    def _genres_named(self, words: frozenset[str]) -> list[str]:
        named = (name for name, own in self._genre_words.items() if not words.isdisjoint(own))
        return [name for name in named if " ".join(self._genre_words[name][:2]) not in _MISLEADING]

    def _marked(self, rows: Iterable[Any]) -> Mask:
        mask = np.zeros(len(self.ids), bool)
        for some in rows:
            mask[some] = True
        return mask

    def _rows_by_name(self, column: str) -> dict[str, list[int]]:
        rows = defaultdict(list)
        for row, names in enumerate(self._items.column(column, self.ids)):
            for name in names or ():
                rows[name].append(row)
        return dict(rows)
