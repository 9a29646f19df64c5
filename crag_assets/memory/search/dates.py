"""The days, months and years that an English question names."""

import re
from calendar import monthrange
from collections.abc import Iterable
from contextlib import suppress
from datetime import date

Period = tuple[date, date]
"""The first day and the last."""

_MONTHS = re.findall(
    r"\w+", "january february march april may june july august september october november december"
)
_SHORT = [month[:3] for month in _MONTHS]
_MONTH = "|".join([*_MONTHS, "sept", *_SHORT])
MOST_DATES = 16
"""Each costs a pass over all memories."""
_ORDINAL = r"(?:st|nd|rd|th)?\b"
_YEAR = r"(?:19|20)\d\d\b"
_DATE = re.compile(
    rf""" \s? \b (?P<lead>(?:in|on|as\ of|of|during|since|early|mid|late)\ )? (?:
        (?:(?P<day>\d\d?){_ORDINAL}\ (?:of\ )?)? (?P<month>{_MONTH})\b
            (?:\.?\ (?P<later_day>\d\d?){_ORDINAL})? (?:[.,]?\ ?(?:of\ )?(?P<year>{_YEAR}))?
        | (?P<iso_year>{_YEAR}) (?:-(?P<iso_month>\d\d)\b (?:-(?P<iso_day>\d\d)\b)?)?
    )""",
    re.I | re.A | re.X,
)


def take_dates(question: str, years: Iterable[int]) -> tuple[str, list[Period]]:
    """The question without its dates, and those. A date with no year falls in each of `years`.

    People say "yesterday", so a date's words would match nothing. A bare year stays, as it may be a title.
    """
    periods: list[Period] = []

    def take(found: re.Match[str]) -> str:
        day = found["day"] or found["later_day"] or found["iso_day"]
        year = found["year"] or found["iso_year"]
        if not (found["lead"] or day or year):  # "may" and "march" are also verbs, and "April" a person
            return found[0]
        month = (
            _SHORT.index(found["month"][:3].lower()) + 1 if found["month"] else int(found["iso_month"] or 0)
        )
        known = len(periods)
        for one in [int(year)] if year else years:
            with suppress(ValueError):
                periods.append(calendar_period(one, month, int(day or 0)))
        return "" if month and len(periods) > known else found[0]

    return _DATE.sub(take, question, count=MOST_DATES), periods


def calendar_period(year: int, month: int, day: int) -> Period:
    """A day, or with 0 for the day its month, or with 0 for both its year."""
    if day:
        return date(year, month, day), date(year, month, day)
    last = month or 12
    return date(year, month or 1, 1), date(year, last, monthrange(year, last)[1])
