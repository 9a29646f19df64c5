"""English dates that count from the day on which they are said, such as "last week". dateparser resolves them."""

import re
from datetime import date, datetime, time, timedelta
from functools import lru_cache

from crag_assets.memory.search.dates import MOST_DATES, Period, calendar_period

_VAGUE = {"couple of": 2, "couple": 2, "few": 3, "several": 4}
_COUNT = (
    rf"(?:a\ )?(?P<vague>{'|'.join(map(re.escape, _VAGUE))})"
    r"|\d{1,3}|an?|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
)
_WEEKDAY = "(?:mon|tues|wednes|thurs|fri|satur|sun)day"
_PHRASE = re.compile(
    rf""" \b(?:
        (?P<day>day\ before\ yesterday|yesterday|today|tomorrow|last\ night|this\ (?:morning|afternoon|evening))
        | (?:on|last)\ (?P<weekday>{_WEEKDAY})
        | (?P<which>last|this|next|(?:over|at|on|during)\ the(?=\ weekend))
            \ (?P<part>weekend|week|month|year)(?!\ (?:of|at)\b)
        | (?P<span>(?:last|past)\ )? (?:(?P<count>{_COUNT})\ )? (?P<unit>hour|day|week|fortnight|month|year)s?
            (?(span)(?!\ (?:of|at)\b)|\ (?:ago|back))
    )\b(?:['’]s\b)?""",
    re.I | re.A | re.X,
)
_DAYS = {"hour": 0, "day": 1, "week": 7, "fortnight": 14, "month": 30, "year": 365}


def take_relative_dates(text: str, today: date) -> tuple[str, list[Period]]:
    """The text without its relative dates, and the days that those mean."""
    periods: list[Period] = []

    def take(found: re.Match[str]) -> str:
        try:
            period = _period(
                {name: (words or "").lower() for name, words in found.groupdict().items()}, today
            )
        except (OverflowError, ValueError):  # before the year 1, or after 9999
            return found[0]
        periods.extend([period] if period else [])
        return "" if period else found[0]

    return _PHRASE.sub(take, text, count=MOST_DATES), periods


def _period(said: dict[str, str], today: date) -> Period | None:
    if said["day"] or said["weekday"]:
        day = _resolve(said["day"] or said["weekday"], today)
        return day, day
    if said["part"]:
        return _part("last" if said["which"].endswith("the") else said["which"], said["part"], today)
    if not (said["count"] or (said["span"] and said["unit"] != "day")):  # "years ago", "my last day"
        return None
    count = _VAGUE.get(said["vague"]) or said["count"] or 1
    day = _resolve(f"{count} {said['unit']} ago", today)
    if said["span"]:
        return day, today
    # "Three weeks ago" is good to half a week either way, and "a few weeks ago" to a week and a half.
    slack = timedelta(_DAYS[said["unit"]] * (3 if said["vague"] in ("few", "several") else 1) // 2)
    return day - slack, min(day + slack, today)


def _part(which: str, part: str, today: date) -> Period:
    day = _resolve(f"{which} {part.removesuffix('end')}", today)
    if part in ("month", "year"):
        return calendar_period(day.year, day.month if part == "month" else 0, 0)
    monday = day - timedelta(day.weekday())
    if part == "weekend":
        return monday + timedelta(5), monday + timedelta(6)
    # People mean the calendar's week, or about seven days away.
    slack = timedelta(0 if which == "this" else 3)
    first, last = min(monday, day - slack), max(monday + timedelta(6), day + slack)
    return first, (min(last, today - timedelta(2)) if which == "last" else last)  # not yesterday


@lru_cache(1 << 16)
def _resolve(phrase: str, today: date) -> date:
    from dateparser import parse

    settings = {"RELATIVE_BASE": datetime.combine(today, time(12)), "PREFER_DATES_FROM": "past"}
    if not (moment := parse(phrase, languages=["en"], settings=settings)):
        raise ValueError(phrase)
    return moment.date()
