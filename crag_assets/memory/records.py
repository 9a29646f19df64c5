"""What goes into a `Memory`, and what comes out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from crag_assets.errors import CragError

Value = str | int | float
Attributes = Mapping[str, Value | Sequence[Value]]
Moment = datetime | date | str
Kind = Literal["turn", "entity"]
Pairs = tuple[tuple[str, str], ...]

LONGEST_TEXT = 100_000


@dataclass(frozen=True, slots=True)
class Record:
    """One memory."""

    id: str
    text: str
    kind: Kind
    time: datetime
    speaker: str | None = None
    session: str | None = None
    pairs: Pairs = ()
    """Its attributes' names and values, in order. A name may repeat."""
    annotation: Literal["ok", "failed", "refused"] | None = None
    """How the model's annotation went; None if it was not asked."""
    score: float | None = None
    """In a search's results: higher is better. Scores of different searches do not compare."""

    @property
    def attributes(self) -> dict[str, str]:
        """The values of a repeated name are joined by `; `."""
        joined: dict[str, str] = {}
        for name, value in self.pairs:
            joined[name] = f"{joined[name]}; {value}" if name in joined else value
        return joined


def _pairs(attributes: Any) -> Any:
    if not isinstance(attributes, Mapping):
        raise ValueError("give a dict of names and values")
    return [
        (name, str(value) if isinstance(value, int | float) else value)
        for name, values in attributes.items()
        for value in (values if isinstance(values, list | tuple) else [values])
    ]


def _moment(given: Any, of_day: time = time.min) -> Any:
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


_Text = Annotated[str, Field(max_length=LONGEST_TEXT), AfterValidator(_not_blank)]
_Name = Annotated[str, Field(max_length=10_000)]
_Pairs = Annotated[tuple[tuple[_Name, _Name], ...], Field(max_length=1000), BeforeValidator(_pairs)]
_Time = Annotated[datetime, BeforeValidator(_moment)]
_Until = Annotated[datetime, BeforeValidator(lambda given: _moment(given, time.max))]


class _Arguments(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, defer_build=True)


class NewMemory(_Arguments):
    text: _Text
    kind: Kind = "turn"
    speaker: _Name | None = None
    session: _Name | None = None
    time: _Time | None = None
    attributes: _Pairs | None = None


class Filter(_Arguments):
    speaker: _Name | None = None
    attributes: _Pairs | None = None
    since: _Time | None = None
    until: _Until | None = None


class Search(_Arguments):
    query: _Text
    k: int = Field(ge=1, le=10_000)


Model = TypeVar("Model", bound=BaseModel)


def checked(model: type[Model], values: Any, place: str) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        where = ": ".join([place, *map(str, first["loc"][:1])])
        raise CragError(f"{where}: {first['msg'].removeprefix('Value error, ')}.") from None
