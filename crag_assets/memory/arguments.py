"""The checking of what is passed to a `Memory`."""

from collections.abc import Callable
from datetime import UTC, date, datetime, time
from typing import Annotated, Any, Self, TypeVar

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    WrapValidator,
    model_validator,
)

from crag_assets.errors import CragError
from crag_assets.memory.records import AnnotationStatus, Kind

Moment = datetime | date | str

LONGEST_TEXT = 100_000
MOST_VALUES = 1000


def moment(given: Any, of_day: time = time.min) -> datetime:
    """Only ISO 8601 is read, so that "2024" is not taken for a count of seconds."""
    if isinstance(given, str):
        text = given.strip()
        try:
            given = (date if len(text) <= len("2024-01-31") else datetime).fromisoformat(text)
        except ValueError:
            raise ValueError("write it like 2024-01-31 or 2024-01-31T18:30") from None
    if isinstance(given, datetime):
        # A plain datetime, since a subclass such as pandas's cannot be stored.
        return datetime.combine(given.date(), given.time(), given.tzinfo or UTC)
    if isinstance(given, date):
        return datetime.combine(given, of_day, UTC)
    raise ValueError("give a datetime, a date, or a text like 2024-01-31")


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("it is blank")
    return text


def _value(given: Any, as_name: Callable[[Any], str]) -> Any:
    if isinstance(given, np.number | np.bool_):
        return given.item()
    if given is None or isinstance(given, int | float):
        return given
    if isinstance(given, datetime):
        return datetime.combine(given.date(), given.timetz())
    if isinstance(given, date):
        return date.fromordinal(given.toordinal())
    if isinstance(given, dict | list):
        raise ValueError("a value is a text, a number, True, False or a date, or one flat list of those")
    return as_name(given)


def _one_or_list(given: Any, as_list: Callable[[Any], list[Any]]) -> Any:
    return as_list(given) if isinstance(given, list | tuple | set | frozenset) else as_list([given])[0]


def _few(attributes: dict[str, Any]) -> dict[str, Any]:
    if sum(len(one) or 1 if isinstance(one, list) else 1 for one in attributes.values()) > MOST_VALUES:
        raise ValueError(f"there may be at most {MOST_VALUES} values")
    return attributes


Name = Annotated[str, Field(max_length=10_000)]
OneValue = Annotated[Name, WrapValidator(_value)]
"""Text, or a value of another type that passes as it is."""
Values = Annotated[list[OneValue], WrapValidator(_one_or_list)]
"""A list, or a single value that stays one."""
Time = Annotated[datetime, BeforeValidator(lambda given: moment(given))]
_AnyText = Annotated[str, Field(max_length=LONGEST_TEXT)]
_Text = Annotated[_AnyText, AfterValidator(_not_blank)]
_Attributes = Annotated[dict[Name, Values], AfterValidator(_few)]


class Arguments(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, defer_build=True)


class NewMemory(Arguments):
    text: _AnyText
    kind: Kind = "turn"
    speaker: Name | None = None
    role: Name | None = None
    session: Name | None = None
    agent: Name | None = None
    time: Time | None = None
    attributes: _Attributes | None = None
    annotation: AnnotationStatus | None = None

    @model_validator(mode="after")
    def _only_a_message_may_be_blank(self) -> Self:
        if self.role is None and not self.text.strip():
            raise ValueError("text: it is blank")
        return self


class Update(Arguments):
    text: _Text | None = None
    time: Time | None = None
    attributes: _Attributes | None = None


class Search(Arguments):
    query: _Text
    k: int = Field(ge=1, le=10_000)
    threshold: float = Field(ge=0, le=1)
    now: Time | None


Model = TypeVar("Model", bound=BaseModel)


def checked(model: type[Model], values: Any, place: str) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        where = ": ".join([place, *(part for part in first["loc"][:3] if isinstance(part, str))])
        raise CragError(f"{where}: {first['msg'].removeprefix('Value error, ')}.") from None


def checked_user(user: str) -> str:
    if not isinstance(user, str):
        raise CragError(f"A user's id is a string, not {type(user).__name__}.")
    return user


def checked_id(memory_id: str, place: str) -> str:
    """Ids are ASCII, so any other text names no memory."""
    if not isinstance(memory_id, str):
        raise CragError(f"{place} takes a memory's id, such as record.id, not {type(memory_id).__name__}.")
    return memory_id if memory_id.isascii() else ""
