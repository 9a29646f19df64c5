"""The names that people use for a title."""

import re
from collections.abc import Iterator, Mapping, Set
from enum import IntEnum
from itertools import islice, product

from crag_assets.linking.english import ARTICLES, SMALL_WORDS, UNLISTED
from crag_assets.sources.spelling import respelt, words_of


class NameKind(IntEnum):
    """How a name came from a title, the most literal first."""

    TITLE = 0
    ALIAS = 1
    RESPELT = 2
    BARE = 3
    MAIN = 4
    SUBTITLE = 5
    SHORT = 6
    INITIALS = 7


COST = (0.0, 1.0, 1.0, 1.5, 2.0, 2.0, 3.5, 3.5)
"""By kind: the log of how much less often an item goes by such a name than by its title."""

_IN_WORDS = "one two three four five six seven eight nine ten eleven twelve thirteen"
_IN_ROMAN = "i ii iii iv v vi vii viii ix x xi xii xiii"
_RESPELLINGS = {
    "and": ("n", ""),
    "n": ("and",),
    "vs": ("versus", "v"),
    "versus": ("vs",),
    "st": ("saint", "street"),
    "saint": ("st",),
    "bros": ("brothers",),
    "40": ("forty",),
}
for _digit, (_word, _roman) in enumerate(zip(_IN_WORDS.split(), _IN_ROMAN.split(), strict=True), 1):
    _RESPELLINGS |= {str(_digit): (_word, _roman), _word: (str(_digit), _roman), _roman: (str(_digit), _word)}
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth"
_SHORT_FORMS = {"doctor": "dr", "mister": "mr", "twenty": "20", "fifty": "50"}
_SHORT_FORMS |= {word: f"{digit}{word[-2:]}" for digit, word in enumerate(_ORDINALS.split(), 1)}
for _word, _short in _SHORT_FORMS.items():
    _RESPELLINGS |= {_word: (_short,), _short: (_word,)}
_RESPELLINGS["v"] += ("vs",)
_NUMERALS = {word for word, others in _RESPELLINGS.items() if word.isdigit() or others[0].isdigit()}
_PARTS = {"part": ("pt",), "vol": ("volume", "part"), "volume": ("vol",), "chapter": (), "episode": ("ep",)}
_RESPELT = _RESPELLINGS.keys() | _PARTS.keys()
_BREAK = re.compile(r": | [-–—] |,? or,? (?=[(A-Z]\S* \S+ \S)| or: |(?<=\.[A-Z]\.) (?=the )| \(|\.\.\. ")
_MOST_SPELLINGS = 18
_LEAST_RARITY = {NameKind.SUBTITLE: 11.0, NameKind.SHORT: UNLISTED, NameKind.INITIALS: 13.0}
"""A made-up name that is a more ordinary word than this is just that word."""

Name = tuple[list[str], NameKind]


def names_of(title: str, well_known: bool, series: Set[str], rarities: Mapping[str, float]) -> Iterator[Name]:
    """Every name of a title, as words. Only a well-known item is recognised by a few words or initials."""
    for words, kind in _parts(title, well_known, series):
        if len(words) == 1 and rarities.get(words[0], UNLISTED) < _LEAST_RARITY.get(kind, 0):
            continue
        for spelling in _spellings(words):
            form = kind if spelling is words else max(kind, NameKind.RESPELT)
            yield spelling, form
            if len(spelling) > 1 and spelling[0] in ARTICLES and not _is_numeral(spelling[1:]):
                yield spelling[1:], max(form, NameKind.BARE)


def series_of(title: str) -> str:
    """What comes before "and the", as in "Harry Potter and the Goblet of Fire"; else nothing."""
    head, found, _ = title.partition(" and the ")
    return head if found and " " in head.removeprefix("The ") else ""


def _is_numeral(words: list[str]) -> bool:
    return len(words) == 1 and words[0] in _NUMERALS


def _parts(title: str, well_known: bool, series: Set[str]) -> Iterator[Name]:
    whole = words_of(title)
    if not whole:
        return
    yield whole, NameKind.TITLE
    if not title.isascii():
        yield words_of(respelt(title)), NameKind.RESPELT
    pieces = title.split(" and the ", 1) if series_of(title) in series else _BREAK.split(title)
    parts = [words for piece in pieces if (words := words_of(piece))] if len(pieces) > 1 else [whole]
    if len(parts) > 1:
        yield parts[0], NameKind.MAIN
        if parts[-1][0] not in _PARTS and not parts[-1][0].isdigit() and parts[-1][-1] != "movie":
            yield parts[-1], NameKind.SUBTITLE
    if len(parts) > 2:
        yield parts[0] + parts[1], NameKind.MAIN
        yield parts[0] + parts[-1], NameKind.MAIN
    if well_known:
        yield from ((words, NameKind.SHORT) for words in _shortened(parts[0]))
        for words in [whole, *parts] if len(parts) > 1 else parts:
            yield from (([initials], NameKind.INITIALS) for initials in _initials(words))


def _shortened(words: list[str]) -> Iterator[list[str]]:
    """Short forms such as "Eternal Sunshine", "Benjamin Button", "Mr Ripley" and "Shawshank"."""
    for cut, word in enumerate(words):
        if word in {"of", "in", "and", "on", "at", "for", "from", "vs", "outside"}:
            head, tail = words[:cut], words[cut + 1 :]
            if sum(word not in SMALL_WORDS for word in head) > 1 and head[-1] not in SMALL_WORDS:
                yield head
            if len(tail) > 1 and SMALL_WORDS.isdisjoint(tail):
                yield tail
        if word in {"mr", "mrs", "ms", "miss", "dr"} and 0 < cut == len(words) - 2:
            yield words[cut:]
    if len(words) > 2 and words[0].isdigit():
        yield words[1:]
    if len(words) == 3 and words[0] == "the" and _NUMERALS.isdisjoint(words):
        yield from ([word] for word in words[1:])


def _initials(words: list[str]) -> Iterator[str]:
    for start in range(1 + (words[0] in ARTICLES)):
        initials = "".join(word if word.isdigit() else word[0] for word in words[start:])
        if len(words) - start > 2 or (len(words) - start == 2 and words[-1] in {"2", "3"}):
            yield initials


def _spellings(words: list[str]) -> Iterator[list[str]]:
    """The words themselves, then with numbers, "and" and "Part" written in other ways."""
    yield words
    if not _RESPELT.isdisjoint(words) and len(words) > 1:
        choices = [(word, *_others(words, place)) for place, word in enumerate(words)]
        for spelling in islice(product(*choices), 1, _MOST_SPELLINGS):
            yield list(filter(None, spelling))


def _others(words: list[str], place: int) -> tuple[str, ...]:
    word = words[place]
    if word in _PARTS:
        numbered = 0 < place < len(words) - 1 and words[place + 1] in _NUMERALS
        return ("", *_PARTS[word]) if numbered else ()
    if word in {"i", "v", "x", "and"} and (place == 0 or (word == "i" and words[place - 1] not in _PARTS)):
        return ()
    others = _RESPELLINGS.get(word, ())
    # Nobody writes "XII Angry Men", and "I" is nearly always the pronoun.
    return others[:1] if word in _NUMERALS and (place == 0 or "i" in others) else others
