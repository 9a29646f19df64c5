"""Periods, ages and lengths, in a message's words joined by spaces, with its numbers in digits."""

import re
from collections.abc import Iterator

from crag_assets.serving.request import Years

_UNITS = (
    "two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen"
)
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
DIGITS = {word: str(number) for number, word in enumerate([*_UNITS.split(), "eighteen", "nineteen"], 2)}
DIGITS |= {word: f"{number}0" for number, word in enumerate(_TENS, 2)}
DIGITS |= {f"{word[:-1]}ies": f"{number}0s" for number, word in enumerate(_TENS, 2)}
DIGITS |= {"noughties": "2000s", "aughts": "2000s", "twentieth": "20th", "nineteenth": "19th"}
"""What is written for each word of number. "One" is mostly a pronoun."""

_POINT = (
    r"(?:(?:early|mid|late) )?(?:(?:1[5-9]|20)\d0 ?s|(?:19 )?\d0 ?s|(?:1[5-9]|20)\d\d|19 [2-9]0(?: \d)?"
    r"|(?:1\dth|20th|21st|20 first|this|last) century|this millennium)"
)
_BOUNDS = {
    "before": r"before|pre|prior to|(?:older|earlier) than|predating",
    "until": r"until|till|up (?:to|until|through)|at most",
    "after": r"after|post|(?:newer|later|younger|more recent) than|past|beyond",
    "since": r"since|starting(?: from| in| with)?|at least|as of",
}
_PERIOD = re.compile(
    rf"\b(?:(?:{'|'.join(f'(?P<{name}>{words})' for name, words in _BOUNDS.items())}) (?:the )?(?:year )?)?"
    rf"(?:(?P<between>between) (?:the )?)?(?P<first>{_POINT})\b"
    rf"(?: (?:to |through |thru |until |till |(?(between)and |(?!)))?(?:the )?(?P<last>{_POINT}"
    r"|(?<=\d{4} )\d\d(?! \w))\b)?"
    r"(?P<later> (?:(?:or|and) (?:later|newer|after|up|above|beyond|more recent|on|onwards?)|onwards?"
    r"|forwards?|upwards?|on(?! \w)|(?:to|until|till) (?:the )?(?:now|today|present)|at the earliest)\b| \+)?"
    r"(?P<earlier> (?:(?:or|and) (?:earlier|older|before|prior|below|back)|at the latest)\b)?"
)
_LATELY = re.compile(
    r"\b(?:(?:last|past|(?:less|no more) than|under|within) (?P<count>\d+|few|couple(?: of)?) years(?: old)?"
    r"|(?:last|past|this) decade)\b"
)
_VAGUE = re.compile(
    r"\b(?:(?P<newer>newer|more recent|more modern)|(?P<older>older(?! (?:brother|sister|kids?|son|daughter|people)))"
    r"|(?P<new>recent|modern|latest|newest|contemporary|new (?:releases?|movies?|films?|books?|ones? only)"
    r"|came out recently|(?:released|made) recently|recently (?:released|made))"
    r"|old school|old|classics?|oldies?|vintage|retro)\b"
)
_SOMEBODY = (
    r"(?:son|daughter|kids?|child(?:ren)?|boys?|girls?|niece|nephew|twins|grand\w+|brother|sister|s?he|they"
    r"|eldest|oldest|youngest|lad|cousin)"
)
ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")
_IS = r"(?:is|are|turns|turned|just turned|will be)"
_AGE = re.compile(
    r"\b(?:(?P<months>\d+) months? olds?"
    r"|(?P<years>(?:[2-9]0 )?\d{1,2}|one)(?: (?:and|or|to) \d{1,2})? ?"
    r"(?:(?:years?|yrs?) ?(?:olds?|of age)|yos?|y [/.] o)"
    r"|(?:age[ds]? (?:of )?|(?<=for )(?:the )?under )(?P<aged>\d{1,2})s?(?! (?:min|hour|hr|page|dollar))"
    rf"|(?P<grade>\d{{1,2}}(?:st|nd|rd|th)|{'|'.join(ORDINALS)}) grade(?:rs?)?"
    rf"|(?:{_SOMEBODY} (?:{_IS} )?in )?(?<!this )(?<!last )(?<!next )(?P<school>year|grade) (?P<form>1[0-3]|\d|one)s?"
    rf"|(?:{_SOMEBODY} (?:{_IS}|,|of|under)|s?hes|theyre|whos|who is|im|i am|(?<=, )(?:all|both)|(?P<name>\w+) {_IS})"
    r" (?:only |just |almost |about |nearly |turning |all |both )?"
    r"(?P<said>(?:[2-9]0 )?\d{1,2})(?: years? olds?)?(?(name)(?= [.,;!]| and | but | so |$)))\b"
)
LENGTH = re.compile(
    r"\b(?:(?:under|over|(?:not? )?(?:less|more|shorter|longer) than|at most|about) )?"
    r"(?:\d+|(?:half )?an|one|a couple of|a few)(?: and a half)? ?"
    r"(?:minutes?|mins?|hours?|hrs?|h(?:\d\d)?|pages)(?: and a half)?\b|\brun(?:ning)? ?time\b"
)
RECENT_YEARS = 5
_FIRST_SCHOOL_AGE = 5


def periods(text: str, newest: int, anchor: int | None) -> Iterator[tuple[re.Match[str], Years]]:
    """Time is counted back from the catalogue's `newest` year. "Newer" and "older" start from the `anchor`."""
    for found in _PERIOD.finditer(text):
        if not text.endswith(("my ", "his ", "her ", "our ", "their "), 0, found.start()):
            yield found, _bounded(found)
    for found in _LATELY.finditer(text):
        count = found["count"] or "10"
        yield found, (max(1, newest - (int(count[:4]) if count.isdecimal() else 3)), None)
    for found in _VAGUE.finditer(text):
        if found["newer"] or found["new"]:
            yield found, (anchor + 1 if anchor and found["newer"] else newest - RECENT_YEARS, None)
        else:
            yield found, (None, anchor - 1 if anchor and found["older"] else min(1979, newest - 25))


def ages(text: str) -> Iterator[tuple[re.Match[str], int]]:
    for found in _AGE.finditer(text):
        number = (found["years"] or found["aged"] or found["said"] or "1").replace("one", "1")
        if grade := found["grade"]:
            yield (
                found,
                _FIRST_SCHOOL_AGE + (ORDINALS.index(grade) + 1 if grade in ORDINALS else int(grade[:-2])),
            )
        elif form := found["form"]:
            # Britain's year 1 is America's kindergarten.
            yield found, _FIRST_SCHOOL_AGE + int(form.replace("one", "1")) - (found["school"] == "year")
        else:
            yield found, sum(map(int, number.split()))


def _bounded(found: re.Match[str]) -> Years:
    first, last = _span(found["first"])
    if end := found["last"]:
        other = _span(found["first"][:2] + end if len(end) == 2 else end)
        first, last = min(first, other[0]), max(last, other[1])
    if found["before"] or found["after"]:
        return (None, first - 1) if found["before"] else (last + 1, None)
    if found["until"] or found["earlier"]:
        return None, last
    return first, None if found["since"] or found["later"] or last == 2099 else last


def _span(point: str) -> tuple[int, int]:
    numbers = re.findall(r"\d+", point)
    if "century" in point or "millennium" in point:
        first = 2000 if "this" in point or "first" in point else 100 * (int([*numbers, 20][0]) - 1)
        return first, first + 99
    year = sum(map(int, numbers[1:])) + 1900 if len(numbers) > 1 else int(numbers[0])
    if not point.endswith("s"):
        return year, year
    year += 0 if year > 100 else 2000 if year < 30 else 1900
    start, end = {"early": (0, 4), "mid": (3, 7), "late": (5, 9)}.get(point.split()[0], (0, 9))
    return year + start, year + end
