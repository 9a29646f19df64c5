"""From a title as someone wrote it to the items that it may mean."""

import math
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace
from rapidfuzz.distance import OSA

from crag_assets.linking.config import LinkerConfig
from crag_assets.linking.index import LONGEST_NAME, NameIndex
from crag_assets.linking.namesakes import Namesake, namesakes
from crag_assets.sources.spelling import key_of, words_of
from crag_assets.sources.titles import reading_order, split_year

_STRAY_LETTER = 2.5
"""Any one wrong letter is far less likely than a letter left out or swapped."""
_LOOSE = 2.5
_SHORTEST_WRONG_WORD = 8
_DIGITS = re.compile(r"\d+")
_NUMERAL = re.compile(r"(?<=[a-z]{3})(?:i{2,3}|iv|vi{1,3}|ix|two|three|four|five|six)$")
_ASIDE = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
_LEAD_IN = re.compile(r"^(?:the|an?|(?:disney|marvel|pixar|netflix)['’]s) ", re.IGNORECASE)
_TAG = re.compile(
    r"\W+(?:(?:part|vol\.?|volume|chapter) (?:1|i|one)|1|the movie|movie|film)$"
    r"|: an? .*(?:movie|story|mystery|novel)$|(?<= \d): .*",
    re.IGNORECASE,
)
"""An ending that names no other item: "Rocky 1", "Glass Onion: A Knives Out Mystery"."""
_SERIES = re.compile(r".+?(?:: |(?<=\S) and the (?=.* of ))(?=\S+ \S+ \S)")


class ParsedTitle(NamedTuple):
    text: str
    year: int | None
    cost: float = 0.0
    """Above 0 for a reading that leaves some of the title out."""


def title_namesakes(
    index: NameIndex, config: LinkerConfig, titles: Iterable[str]
) -> dict[str, list[Namesake]]:
    """The items that each title may mean. Only a title that is no known name is read loosely, or as misspelt."""
    found: dict[str, list[Namesake]] = {title: [] for title in titles}
    readings = {title: list(_readings(title)) for title in found if len(title) <= LONGEST_NAME}
    texts = list({reading.text for options in readings.values() for reading in options})
    keys = {text: key_of(text)[:LONGEST_NAME] for text in texts}
    numbers = dict(zip(texts, index.lookup(list(keys.values())), strict=True))

    def named(key: int, reading: ParsedTitle, edits: int = 0) -> list[Namesake]:
        text, year, loose = reading
        return list(namesakes(index, key, text, year, config.year_tolerance, edits, loose))

    unknown: list[tuple[str, ParsedTitle, list[ParsedTitle]]] = []
    for title, options in readings.items():
        known = [reading for reading in options if numbers[reading.text] >= 0]
        literal = [named(numbers[reading.text], reading) for reading in known if not reading.cost]
        found[title] = next(filter(None, literal), [])
        # A known title of another year is a missing remake, not a typo.
        if not literal:
            plain = dict.fromkeys(reading for reading in options if not reading.cost)
            unknown += [(title, reading, known) for reading in plain]

    near = index.near([keys[reading.text] for _, reading, _ in unknown], config.max_typos)
    for (title, reading, loose), names in zip(unknown, near, strict=True):
        if not found[title]:
            key = keys[reading.text]
            most = _most_edits(index, reading.text, key) if names else 0
            numeral = key[-1] if reading.text.lower().endswith((" v", " x")) else ""
            found[title] = [one for each in loose for one in named(numbers[each.text], each)] + [
                replace(one, fit=one.fit - _STRAY_LETTER * _has_stray_letter(key, index.keys[name]))
                for name, edits in names
                if edits <= most and is_typo(key, index.keys[name]) and _ends_in(index.keys[name], numeral)
                for one in named(name, reading, edits)
            ]
    return found


def is_typo(written: str, name: str) -> bool:
    """Another number makes another instalment, however few edits it takes."""
    if "".join(_DIGITS.findall(written)) != "".join(_DIGITS.findall(name)):
        return False
    ours, theirs = _NUMERAL.findall(written), _NUMERAL.findall(name)
    if ours == theirs or (ours and theirs):
        return ours == theirs
    # "Matrix" and "Hawaii" only look numbered: leaving their ending out brings the two no closer.
    return OSA.distance(written, name) <= OSA.distance(_NUMERAL.sub("", written), _NUMERAL.sub("", name))


def _ends_in(name: str, numeral: str) -> bool:
    """A numeral of one letter shows only by the space before it, which keys lack."""
    return not numeral or (name.endswith(numeral) and not _NUMERAL.search(name))


def _has_stray_letter(written: str, name: str) -> bool:
    return len(written) >= len(name) and sorted(written) != sorted(name)


def _most_edits(index: NameIndex, text: str, key: str) -> int:
    """Ordinary words that differ from a title are more often another title: "Aliens", "Breaking Bad"."""
    # Word lists hold nearly every short string, so a short word must be more common to count.
    if all(index.rarities.get(word, math.inf) < 6 + 2 * len(word) for word in words_of(text)):
        return int(len(key) >= _SHORTEST_WRONG_WORD and " " in text)
    return len(key)


def _readings(title: str) -> Iterator[ParsedTitle]:
    text, year = split_year(title, "among words")
    text = reading_order(text)
    yield ParsedTitle(text, year)
    if year is None:
        text, year = split_year(text, "bare")
        if year:
            yield ParsedTitle(reading_order(text), year)
    if aside := _ASIDE.search(text):
        text = reading_order(_ASIDE.sub("", text).strip())
        yield ParsedTitle(text, year)
        if " " in aside[1]:
            yield ParsedTitle(
                reading_order(aside[1].removeprefix("a.k.a. ").removeprefix("aka ")), year, _LOOSE
            )
    for pattern in _LEAD_IN, _TAG:
        if (rest := pattern.sub("", text)) != text:
            yield ParsedTitle(rest, year, _LOOSE)
    if series := _SERIES.match(text):
        yield ParsedTitle(text[series.end() :], year, 2 * _LOOSE)
