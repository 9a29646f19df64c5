"""Items that belong together by their titles: namesakes, and the parts of a series."""

import re
from collections import defaultdict
from functools import cached_property, lru_cache
from itertools import chain

from crag_assets.linking.english import ARTICLES, UNLISTED
from crag_assets.linking.finder import Found
from crag_assets.retrievers.ranker.words import singular
from crag_assets.serving.artefacts import Artefacts
from crag_assets.sources.spelling import word_set, words_of

_SUBTITLE = re.compile(r": | [-–—] | \(| and the (?=\S+ )")
_NUMBERING = word_set("part vol volume chapter episode ii iii iv v vi vii viii ix x two three")
_DISTINCTIVE = 18.0
"""A name whose words' rarities add up to this marks a series, wherever it stands in a title."""
_FAR_BETTER_KNOWN = 4
_OBSCURE = 20


class Relatives:
    def __init__(self, artefacts: Artefacts) -> None:
        self._artefacts = artefacts
        self.series = lru_cache(4096)(self._series)
        self.namesakes = lru_cache(4096)(self._namesakes)

    def best_known(self, named: Found, text: str) -> Found:
        """People drop articles, so with no year "Godfather" is The Godfather and not its obscure namesake."""
        likes, item = self._artefacts.likes, self._artefacts.items[named.item_id]
        best = max(self.namesakes(named.item_id), key=likes.__getitem__, default=None)
        if not best or named.method != "text" or re.match(r"\W{0,3}\d{4}", text[named.end :]):
            return named
        is_dated = str(item.year) in named.raw_title
        is_outshone = likes[best] > _FAR_BETTER_KNOWN * likes.get(named.item_id, 0)
        return named._replace(item_id=best) if is_outshone and not is_dated else named

    def of_year(self, item_id: str, year: int) -> str | None:
        """The best-known item of that year, among this item and its namesakes."""
        dated = (
            each for each in (item_id, *self.namesakes(item_id)) if self._artefacts.items[each].year == year
        )
        return max(dated, key=lambda each: self._artefacts.likes.get(each, 0), default=None)

    def edition(self, item_id: str, is_latest: bool) -> str:
        """The original or the latest remake, of those namesakes that are not obscure."""
        items, likes = self._artefacts.items, self._artefacts.likes
        years = {each: items[each].year or 0 for each in (item_id, *self.namesakes(item_id))}
        least = max(likes.get(each, 0) for each in years) / _OBSCURE
        known = (each for each, year in years.items() if year and likes.get(each, 0) >= least)
        return (max if is_latest else min)(known, key=years.__getitem__, default=item_id)

    def strays(self, item_id: str) -> list[str]:
        """The item's less liked namesakes. People mark those by mistake, so they only seem to go with it."""
        likes = self._artefacts.likes
        return [each for each in self.namesakes(item_id) if likes[each] <= likes.get(item_id, 0)]

    def _namesakes(self, item_id: str) -> list[str]:
        own = self._artefacts.items[item_id].title
        name = _bare(own)
        near = min((self._by_word.get(word, []) for word in _words(own)), key=len, default=[])
        return [each for each in near if each != item_id and _bare(self._titles[each]) == name]

    def _series(self, item_id: str) -> list[str]:
        """Sequels, prequels and remakes: those of the same main title, or whose title holds a distinctive one."""
        items, rarities = self._artefacts.items, self._artefacts.linker.index.rarities
        item = items[item_id]
        name = _main(item.title)

        def is_distinctive(inner: str) -> bool:
            words = inner.split()
            return (
                sum(rarities.get(word, UNLISTED) for word in words) * (1 + (len(words) == 1) / 2)
                >= _DISTINCTIVE
            )

        def is_related(other: str) -> bool:
            own = _main(self._titles[other])
            inner, outer = (own, name) if len(own) < len(name) else (name, own)
            if inner not in outer or (inner != outer and not is_distinctive(inner)):
                return False
            genres = items[other].genres
            return not genres or not item.genres or not set(genres).isdisjoint(item.genres)

        near = dict.fromkeys(chain.from_iterable(self._by_word.get(word, ()) for word in name.split()[:3]))
        return [other for other in near if other != item_id and is_related(other)]

    @cached_property
    def _titles(self) -> dict[str, str]:
        ids = [*self._artefacts.titles]
        return dict(zip(ids, self._artefacts.items.column("title", ids), strict=True))

    @cached_property
    def _by_word(self) -> dict[str, list[str]]:
        ids = defaultdict(list)
        for item_id, title in self._titles.items():
            for word in {*map(singular, words_of(title))} - ARTICLES:
                ids[word].append(item_id)
        return dict(ids)


def _words(title: str) -> list[str]:
    return [singular(word) for word in words_of(title) if word not in ARTICLES]


@lru_cache(1 << 16)
def _bare(title: str) -> list[str]:
    words = words_of(title)
    return words[words[0] in ARTICLES :] if words else words


@lru_cache(1 << 16)
def _main(title: str) -> str:
    """A title without subtitle and number, with a space at each end, so that `in` finds only whole words."""
    words = _words(_SUBTITLE.split(title)[0])
    while len(words) > 1 and (words[-1] in _NUMBERING or words[-1].isdigit()):
        words = words[:-1]
    return f" {' '.join(words)} "
