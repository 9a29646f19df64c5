"""Which of a user's memories pass a filter."""

import math
import operator
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, time
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field, model_validator

from crag_assets.memory.arguments import Arguments, Name, OneValue, Time, Values, moment
from crag_assets.memory.attributes import Value, as_text
from crag_assets.memory.records import Record

Conditions = Mapping[str, Value | Sequence[Value] | Mapping[str, Value | Iterable[Value]]]
Mask = NDArray[np.bool_]
Scale = Callable[[Any], float]
"""Puts values in order: as numbers, or as times."""

_BOUNDS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
_OPERATORS = ("eq", "ne", "in", "nin", *_BOUNDS)


def _seconds(given: Any) -> float:
    return moment(given).timestamp()


def _bound(of_day: time) -> BeforeValidator:
    """A bare date stands for this time of its day."""

    def read(given: Any) -> tuple[Scale, float]:
        if isinstance(given, int | float | np.number):
            return float, float(given)
        if not isinstance(given, date | str):
            raise ValueError("a range ends at a number or a date")
        return _seconds, moment(given, of_day).timestamp()

    return BeforeValidator(read)


class Condition(Arguments):
    """On one attribute. A bare value or list is `eq`, which needs every value that it lists."""

    eq: Values | None = None
    ne: Values | None = None
    any_of: list[OneValue] = Field([], alias="in")
    nin: list[OneValue] = Field([])
    gt: Annotated[Any, _bound(time.max)] = None
    gte: Annotated[Any, _bound(time.min)] = None
    lt: Annotated[Any, _bound(time.min)] = None
    lte: Annotated[Any, _bound(time.max)] = None

    @model_validator(mode="before")
    @classmethod
    def _operators(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return {"eq": given}
        if not given or given.keys() - {*_OPERATORS}:
            raise ValueError(f"give a value, or a dict with keys among {', '.join(_OPERATORS)}")
        return given


class Filter(Arguments):
    speaker: Name | None = None
    session: Name | None = None
    agent: Name | None = None
    attributes: dict[Name, Condition] | None = Field(None, max_length=1000)
    since: Time | None = None
    until: Annotated[Time, BeforeValidator(lambda given: moment(given, time.max))] | None = None

    @property
    def passes_all(self) -> bool:
        named = self.speaker, self.session, self.agent, self.since, self.until
        return not self.attributes and all(one is None for one in named)


class _ValueIndex:
    """The rows that have each value of one attribute."""

    def __init__(self) -> None:
        self.rows_of: dict[str, list[int]] = defaultdict(list)
        self._rows, self._texts = array("q"), list[str]()
        self._scaled: dict[Scale, array[float]] = defaultdict(lambda: array("d"))

    def add(self, row: int, text: str) -> None:
        self.rows_of[text.casefold()].append(row)
        self._rows.append(row)
        self._texts.append(text)

    def within(self, bounds: Mapping[str, tuple[Scale, float]]) -> NDArray[np.int64]:
        inside = np.ones(len(self._rows), bool)
        for name, (scale, bound) in bounds.items():
            scaled = self._scaled[scale]
            scaled.extend(_or_nan(scale, text) for text in self._texts[len(scaled) :])
            inside &= _BOUNDS[name](np.array(scaled), bound)
        return np.array(self._rows, np.int64)[inside]


class FilterIndex:
    """Values are compared as text in any letter case, so a filter of 2 finds "2" too."""

    def __init__(self) -> None:
        self._seconds = array("d")
        self._scopes: dict[tuple[str, str], list[int]] = defaultdict(list)
        self._attributes: dict[str, _ValueIndex] = defaultdict(_ValueIndex)

    def __len__(self) -> int:
        return len(self._seconds)

    def add(self, records: Iterable[Record]) -> None:
        for row, record in enumerate(records, len(self)):
            for scope in _scopes(record):
                self._scopes[scope].append(row)
            for name, text in record.pairs:
                self._attributes[name.casefold()].add(row, text)
            self._seconds.append(record.time.timestamp())

    def passing(self, wanted: Filter) -> Mask:
        seconds = np.array(self._seconds)
        passing = seconds >= (wanted.since.timestamp() if wanted.since else -np.inf)
        passing &= seconds <= (wanted.until.timestamp() if wanted.until else np.inf)
        for scope in _scopes(wanted):
            passing &= self._mask(self._scopes.get(scope, []))
        for name, condition in (wanted.attributes or {}).items():
            passing &= self._meeting(self._attributes.get(name.casefold()) or _ValueIndex(), condition)
        return passing

    def _meeting(self, index: _ValueIndex, condition: Condition) -> Mask:
        def any_of(values: Sequence[Any]) -> Mask:
            texts = {text for value in values for text in _spellings(value)}
            return self._mask([row for text in texts for row in index.rows_of.get(text, ())])

        def equal(given: Any) -> Mask:
            if given is None:
                return ~self._mask(index.within({}))
            met = np.full(len(self), given != [])
            for value in given if isinstance(given, list) else [given]:
                met &= any_of([value])
            return met

        stated, met = condition.model_fields_set, ~any_of(condition.nin)
        if "eq" in stated:
            met &= equal(condition.eq)
        if "ne" in stated:
            met &= ~equal(condition.ne)
        if "any_of" in stated:
            met &= any_of(condition.any_of)
        if bounds := {name: getattr(condition, name) for name in stated & _BOUNDS.keys()}:
            met &= self._mask(index.within(bounds))
        return met

    def _mask(self, rows: Any) -> Mask:
        mask = np.zeros(len(self), bool)
        mask[rows] = True
        return mask


def _scopes(of: Record | Filter) -> list[tuple[str, str]]:
    named = ("speaker", of.speaker and of.speaker.casefold()), ("session", of.session), ("agent", of.agent)
    return [(scope, name) for scope, name in named if name is not None]


def _spellings(value: Value) -> list[str]:
    """2 and 2.0 are one number."""
    if isinstance(value, int | float) and not isinstance(value, bool) and value % 1 == 0:
        return [str(value), str(int(value)), f"{int(value)}.0"]
    return [] if value is None else [as_text(value).casefold()]


def _or_nan(scale: Scale, text: str) -> float:
    try:
        return scale(text)
    except ValueError:
        return math.nan
