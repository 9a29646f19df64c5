"""What a user asks for, as one structure, and how each message changes it."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

Intent = Literal["request", "more", "question", "greeting", "thanks", "help", "restart"]
Audience = Literal["child", "teen"]
Part = Literal["genre", "person", "period", "audience"]
Stance = Literal["want", "love", "refuse", "hate", "lift"]
"""`love` and `hate` tell of a lasting taste, and `want` and `refuse` of this request. `lift` takes either back."""
Joint = Literal["instead", "and", "or"]
Years = tuple[int | None, int | None]
"""The first and the last year; None for an open end."""


class Statement(NamedTuple):
    """One thing that a message says of one part of the request."""

    stance: Stance
    part: Part
    value: Any
    """Names of which any one will do, `Years` or an `Audience`. None lifts the whole part."""
    joint: Joint = "instead"
    """How a wish combines with earlier ones of its part. A refusal with `and` spares the names that are wanted."""


@dataclass
class UserRequest:
    """All that the conversation has asked for. Every item of an answer meets it."""

    intent: Intent = "request"
    """What the last message is for."""
    items: dict[str, int] = field(default_factory=dict)
    """By id, the attitude to each item that was named, from -2 to 2."""
    genres: list[list[str]] = field(default_factory=list)
    """An item has at least one genre of each list. `people` works in the same way."""
    people: list[list[str]] = field(default_factory=list)
    period: Years | None = None
    audience: Audience | None = None
    excluded_genres: list[str] = field(default_factory=list)
    excluded_people: list[str] = field(default_factory=list)
    excluded_periods: list[Years] = field(default_factory=list)

    def amend(self, said: Statement) -> None:
        if said.part == "genre":
            self.genres, self.excluded_genres = _names(self.genres, self.excluded_genres, said)
        elif said.part == "person":
            self.people, self.excluded_people = _names(self.people, self.excluded_people, said)
        elif said.part == "period":
            self._amend_period(said)
        elif said.stance not in ("want", "love"):
            self.audience = None
        elif said.joint == "instead" or self.audience != "child":
            self.audience = said.value

    def wants(self, part: Part, value: Any) -> bool:
        """Whether a wish that was once made still stands."""
        if value is None:
            return False
        if part == "period":
            return bool(self.period and _overlap(self.period, value)) and value not in self.excluded_periods
        if part == "audience":
            return self.audience == value
        return any(
            name in names for names in (self.genres if part == "genre" else self.people) for name in value
        )

    def _amend_period(self, said: Statement) -> None:
        if said.stance == "lift":
            if said.value in self.excluded_periods:
                self.excluded_periods.remove(said.value)
            else:
                self.period, self.excluded_periods = None, []
            return
        first, last = years = said.value
        if said.stance in ("refuse", "hate"):
            if first and last:
                self.excluded_periods = [*dict.fromkeys([*self.excluded_periods, years])]
                self.period = None if self.period == years else self.period
                return
            years = (None, first - 1) if first else (last + 1, None)
        self.excluded_periods = [each for each in self.excluded_periods if not _holds(each, years)]
        if self.period and said.joint == "or":
            early, late = sorted([self.period, years], key=lambda each: each[0] or 0)
            if early[1] and late[0] and early[1] + 1 < late[0]:
                self.excluded_periods.append((early[1] + 1, late[0] - 1))
            years = early[0], early[1] and late[1] and max(early[1], late[1])
        elif self.period and (both := _overlap(self.period, years)):
            # "Before 2000" narrows "after 1990", but takes the place of "before 1980".
            is_other_end = [end is None for end in self.period] == [end is not None for end in years]
            years = both if is_other_end or said.joint == "and" else years
        self.period = years


def _names(
    wanted: list[list[str]], excluded: list[str], said: Statement
) -> tuple[list[list[str]], list[str]]:
    if said.value is None:
        return [], []
    names = list(said.value)
    excluded = [name for name in excluded if name not in names]
    if said.stance not in ("want", "love"):
        if said.stance != "lift" and said.joint == "and":
            names = [name for name in names if not any(name in group for group in wanted)]
        left = ([name for name in group if name not in names] for group in wanted)
        return list(filter(None, left)), excluded + names * (said.stance != "lift")
    if said.joint == "or" and wanted:
        return [*wanted[:-1], [*dict.fromkeys(wanted[-1] + names)]], excluded
    return [*(group for group in wanted if said.joint == "and" and group != names), names], excluded


def _overlap(one: Years, other: Years) -> Years | None:
    first = max(filter(None, (one[0], other[0])), default=None)
    last = min(filter(None, (one[1], other[1])), default=None)
    return None if first and last and first > last else (first, last)


def _holds(outer: Years, inner: Years) -> bool:
    return _overlap(outer, inner) == inner


def in_words(years: Years) -> str:
    first, last = years
    if first == last:
        return str(first)
    return f"up to {last}" if not first else f"{first} or later" if not last else f"{first} to {last}"
