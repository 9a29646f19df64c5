"""What a request asks for outright: genres, an audience and a period. It needs no training."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from crag_assets.retrievers.ranker.words import NOT, phrase

_YOUNG = ("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", *map(str, range(2, 11)))
_AGES = frozenset(f"{age} {unit}" for age in _YOUNG for unit in ("year", "yr"))
_NARROWING = tuple(f"{NOT}{word} " for word in ("romantic", "animated", "historical", "comedic"))
_OLD_AS_AGE = frozenset(["year old", "yr old"])


class _GenreWords(NamedTuple):
    genres: str
    """As catalogues spell them. Any one will do."""
    synonyms: str = ""
    hints: str = ""
    """Narrower or looser words. To want no zombies is not to refuse all horror."""
    unfit: str = ""


_GENRE_WORDS = (
    _GenreWords(
        "comedy,humor", "funny,comedic", "funnier,laugh,hilarious,humor,humour,humorous,silly,goofy,witty"
    ),
    _GenreWords(
        "horror",
        "scary,frightening",
        "scarier,scare,creepy,spooky,terrifying,slasher,gore,gory,zombie,haunted",
    ),
    _GenreWords("romance", "romantic,love story", "date night,chick flick"),
    _GenreWords("romance,comedy", "", "romcom,rom com"),
    _GenreWords(
        "sci-fi,science fiction", "sci fi,science fiction,scifi", "space,alien,futuristic,robot,time travel"
    ),
    _GenreWords("thriller,suspense", "suspense", "suspenseful,tense,thrilling,gripping"),
    _GenreWords("mystery", "whodunit,whodunnit", "detective,twist"),
    _GenreWords("crime", "", "gangster,mafia,mob,heist,cop"),
    _GenreWords("animation", "cartoon,animated", "anime,pixar"),
    _GenreWords("action", "", "explosion,fight,martial art,kung fu,superhero,adrenaline"),
    _GenreWords("fantasy", "", "magic,magical,wizard,dragon,fairy tale"),
    _GenreWords("drama", "", "sad,cry,tearjerker,emotional,dramatic,serious", "comedy,action"),
    _GenreWords("musical,music", "", "singing,dancing"),
    _GenreWords("western", "cowboy,wild west"),
    _GenreWords("war", "", "wwii,ww2,military,soldier"),
    _GenreWords("documentary,nonfiction", "nonfiction,non fiction,docu"),
    _GenreWords("biography,memoir", "biopic", "true story"),
    _GenreWords("history,historical,historical fiction", "historical", "period piece"),
    _GenreWords("film-noir", "noir"),
    _GenreWords("action,crime,horror,war", "", "violent,violence,bloody"),
    _GenreWords(
        "comedy",
        "",
        "lighthearted,light hearted,feel good,uplifting,cheerful,cheer",
        "horror,crime,thriller,war",
    ),
    _GenreWords(
        "children,family,kids,picture book",
        "",
        "kid,child,children,toddler,preschooler,family friendly,whole family,family movie,family film,disney",
        "horror,thriller,crime,war,film-noir",
    ),
)
_DECADES = {"thirty": 1930, "forty": 1940, "fifty": 1950, "sixty": 1960, "seventy": 1970, "eighty": 1980}
_DECADE = re.compile(r"(19|20)?(\d0)s")
_BOUND = re.compile(r"(before|pre|after|since|post|from|in|of) ((?:19|20)\d\d)")
_NEW = ("recent", "newer", "latest", "newest", "modern", "something new", "new release")
_OLD = ("classic", "older", "oldie", "vintage", "old")

Period = tuple[int, int]
"""First and last year."""


class Wishes:
    def __init__(self, genres: Sequence[str], newest_year: int) -> None:
        columns = defaultdict(set)
        for column, genre in enumerate(genres):
            columns[phrase(genre)].add(column)

        def among(names: str) -> set[int]:
            return {column for name in names.split(",") for column in columns.get(phrase(name), ())}

        none: set[int] = set()
        # Each cue's genres: wanted, unfit and refused.
        self._cues = {name: (named, none, none) for name, named in columns.items()}
        self._cues |= {NOT + name: (none, none, named) for name, named in columns.items()}
        for kind in _GENRE_WORDS:
            fitting = among(kind.genres)
            for cue in filter(None, map(phrase, f"{kind.synonyms},{kind.hints}".split(","))):
                self._cues[cue] = fitting | among(cue), among(kind.unfit), none
                is_synonym = cue in kind.synonyms.split(",")
                self._cues[NOT + cue] = (none, none, fitting) if is_synonym else (none, fitting, among(cue))
        self._periods = {
            **{word: (start, start + 9) for word, start in {**_DECADES, "ninety": 1990}.items()},
            **dict.fromkeys(_NEW, (newest_year - 5, 9999)),
            **dict.fromkeys(_OLD, (0, min(1979, newest_year - 25))),
        }

    def genres(self, terms: Sequence[str]) -> tuple[set[int], set[int], set[int]]:
        """The genres that are wanted, those that ill suit what is wanted, and those that are refused."""
        # "No romantic comedies" leaves the other comedies.
        narrowed = {NOT + term.partition(" ")[2] for term in terms if term.startswith(_NARROWING)}
        cues = (self._cues.keys() & terms) - narrowed
        if not _AGES.isdisjoint(terms) and not _OLD_AS_AGE.isdisjoint(terms):
            cues.add("child")
        wanted, unfit, refused = (set[int]().union(*(self._cues[cue][n] for cue in cues)) for n in range(3))
        return wanted - refused, unfit - wanted, refused

    def period(self, terms: Sequence[str]) -> Period | None:
        """The span of all the periods that are asked for. Dates outrank words such as `classic`."""
        dated = [span for term in terms if term[-1] in "s0123456789" and (span := _dated(term))]
        is_age = not _OLD_AS_AGE.isdisjoint(terms)
        spans = dated or [
            self._periods[term] for term in terms if term in self._periods and not (is_age and term == "old")
        ]
        return (min(first for first, _ in spans), max(last for _, last in spans)) if spans else None


def _dated(term: str) -> Period | None:
    if decade := _DECADE.fullmatch(term):
        century = decade[1] or ("20" if decade[2] < "30" else "19")
        return int(century + decade[2]), int(century + decade[2]) + 9
    if bound := _BOUND.fullmatch(term):
        year = int(bound[2])
        if bound[1] in ("before", "pre"):
            return 0, year - 1
        return (year, 9999) if bound[1] in ("after", "since", "post") else (year, year)
    return None
