"""A user's table once it is read: its cells as text, numbers, times or lists, and errors that name the line."""

import ast
import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from crag_assets.errors import CragError
from crag_assets.sources import headers as words
from crag_assets.store.schema import FLOAT, INT, LONG, TEXT, TEXTS, TIME

_NO_VALUE = ["na", "n/a", "#n/a", "nan", "nat", "null", "none", "-", "?", "unknown"]
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?$"
_EARLIEST_UNIX_TIME = datetime(1980, 1, 1, tzinfo=UTC).timestamp()
_YEAR_SECONDS = 366 * 86_400
_DATE = r"\d{4}[-/.]\d\d?[-/.]\d|\d\d?[-/.]\d\d?[-/.]\d\d|\d\d?:\d\d|[A-Za-z]{3} \d\d?,? \d{4}|\d [A-Za-z]{3,9} \d{4}"
_DATE_IN_DIGITS = r"^(1\d{9}(\d{3})*(\.\d+)?|(19|20)\d\d[01]\d[0-3]\d(\d\d){0,3})$"
_JUDGED_VALUES = 1000


@dataclass(frozen=True)
class Sheet:
    """Each method gives one column by its standard name, as all nulls when the file has no such column."""

    columns: Mapping[str, pa.Array]
    headers: Mapping[str, str]
    """The file's own name for each column."""
    place: Callable[[int], str]
    """The file and line of a row."""
    continental: bool = False
    """Whether it was saved with semicolons, as spreadsheets do where a point separates thousands."""
    source: str = ""
    unread: Mapping[str, pa.Array] = field(default_factory=dict)
    """The file's other columns by header, except those of prose."""
    setting: str = ""
    """The setting in which a user names columns."""
    settled: Collection[str] = ()
    """The standard names to which that setting gives a column, or none."""
    usual: Mapping[str, str] = field(default_factory=dict)
    """For each standard name, the other names that it goes by."""
    summary_rows: int = 0
    """How many rows of totals were left out at the end."""

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def error(self, row: int, cause: str) -> CragError:
        return CragError(f"{self.place(row)}: {cause}")

    def refuse(self, name: str, faulty: pa.Array, cause: str) -> None:
        """Raise for the first row in which `faulty` is true."""
        if (row := pc.index(faulty, True).as_py()) >= 0:
            value = self.text(name)[row].as_py()
            shown = "" if value is None else f"{value[:60]!r} "
            raise self.error(row, f"{self.headers[name]} {shown}{cause}")

    def refuse_ambiguous(self, name: str, could_be: Callable[["Sheet", str], bool]) -> None:
        """Raise if an unread column could be the one called `name`, unless a setting says which column that is."""
        rivals = [] if name in self.settled else [one for one in self.unread if could_be(self, one)]
        if not rivals:
            return
        listed, other = " or ".join(map(repr, rivals)), self.headers.get(name, "")
        cause = f"no column is known as the {name}, but {listed} could be it"
        if name in self:
            cause = f"either {other!r} or {listed} could be the {name}"
        raise CragError(
            f'{self.source}: {cause}. Set {self.setting}.{name} = "{rivals[0]}", or = "{other}" to leave it unread.'
        )

    def other(self, header: str) -> "Sheet":
        """An unread column as a sheet of its own, so that the methods here can read it under its header."""
        return replace(self, columns={header: self.unread[header]}, headers={header: header})

    def cells(self, header: str) -> pa.Array:
        """An unread column as text."""
        return self.other(header).text(header)

    def is_usual(self, name: str, header: str) -> bool:
        return words.header_key(header) in map(words.header_key, (name, *self.usual[name].split()))

    def distinct(self, header: str) -> pa.Array:
        """Some of an unread column's distinct values, as text."""
        some = replace(self, columns={header: pc.unique(self.unread[header])[:_JUDGED_VALUES]})
        return some._given(header).drop_null()

    def distinct_numbers(self, header: str) -> list[float]:
        """Some of an unread column's distinct values, as numbers. It is empty unless most of them are numbers."""
        text = _as_numerals(self.distinct(header))
        numbers = text.filter(pc.match_substring_regex(text, _NUMBER))
        return numbers.cast(FLOAT).to_pylist() if len(numbers) > len(text) / 2 else []

    def holds_times(self, header: str) -> bool:
        """Whether an unread column could say when its row happened."""
        values = self.distinct(header)
        if not len(values) or words.has_word(
            header, words.ID, frozenset({"birth", "signup", "release", "published"})
        ):
            return False
        dated = pc.match_substring_regex(values, f"^.{{0,12}}({_DATE})|{_DATE_IN_DIGITS}").true_count
        counted = words.has_word(header, words.TIME) and not words.has_word(
            header, words.FACT - {"event", "ms"}
        )
        return bool(dated > len(values) / 2 or (counted and self.distinct_numbers(header)))

    def described(self) -> str:
        """The columns that were read, for the line in which a run says so."""
        names: dict[str, str] = {}
        for name, header in self.headers.items():
            names.setdefault(header, name)
        read = (
            one if words.header_key(one) == words.header_key(name) else f"{one} as {name}"
            for one, name in names.items()
        )
        return ", ".join(read) + (", without the totals at the end" if self.summary_rows else "")

    def text(self, name: str, required: bool = False) -> pa.Array:
        """Only an empty cell, or a database's `\\N`, is null: `NA` and `None` are titles."""
        if name not in self:
            return pa.nulls(len(self), TEXT)
        values = self.columns[name]
        if pa.types.is_floating(values.type):
            values = _null_where(values, pc.is_nan(values))
            with suppress(pa.ArrowInvalid):  # pandas turns whole ids into floats when one is missing
                values = values.cast(LONG)
        if _are_digits(values := values.cast(TEXT)):
            return values
        values = pc.utf8_trim_whitespace(values)
        values = _null_where(values, pc.is_in(values, pa.array(["", "\\N"])))
        if required:
            self.refuse(name, values.is_null(), "is empty. Fill it in or remove the row.")
        return values

    def ids(self, name: str, required: bool = False) -> pa.Array:
        """Goodreads writes `="0441"` to keep a zero, and pandas writes every id like `7.0` if one is missing."""
        ids = self.text(name, required)
        if _are_digits(ids):
            return ids
        if pc.starts_with(ids, '="').true_count:
            ids = pc.replace_substring_regex(ids, r'^="(.*)"$', r"\1")
            return replace(self, columns={name: ids}).text(name, required)
        if pc.all(pc.ends_with(ids, ".0")).as_py():
            return pc.replace_substring_regex(ids, r"^(\d+)\.0$", r"\1")
        return ids

    def numbers(self, name: str) -> pa.Array:
        """Yes and no, or true and false, are 1 and 0."""
        if self.continental:
            self._refuse_thousands(name)
        with suppress(KeyError, pa.ArrowInvalid, pa.ArrowNotImplementedError):
            values = self.columns[name].cast(FLOAT)
            if pc.all(pc.is_finite(values)).as_py():
                return values
        text = _as_numerals(self._given(name))
        cure = "is not a plain number. Write it like 1234.5, with no unit or thousands separator."
        self.refuse(name, pc.invert(pc.match_substring_regex(text, _NUMBER)), cure)
        return text.cast(FLOAT)

    def years(self, name: str) -> pa.Array:
        """From a year, or from a date that holds one in four digits."""
        text = self._given(name)
        if self.headers.get(name, "").endswith(":token"):  # To RecBole a year is any word.
            text = _null_where(text, pc.invert(pc.match_substring_regex(text, r"\d")))
        pattern = (
            r"^(?:[^\d]*\d{1,2}[^\d]+(?:\d{1,2}[^\d]+)?|[A-Za-z]+ )(?P<late>\d{4})\b|^(?P<year>-?\d{1,4})\b"
        )
        parts = pc.extract_regex(text, pattern)
        years = pc.binary_join_element_wise(*parts.flatten(), "")
        whole = pc.match_substring_regex(text, r"^-?\d{1,4}(\.0+)?$|\b\d{4}\b")
        faulty = pc.and_(text.is_valid(), pc.or_kleene(years.is_null(), pc.invert(whole)))
        self.refuse(name, faulty, "is not a year. Write it like 1999, or leave it empty.")
        years = years.cast(INT)
        return _null_where(years, pc.equal(years, 0))

    def times(self, name: str) -> pa.Array:
        """From Unix time in seconds or a finer unit, or ISO 8601. A time with no zone is in UTC."""
        kind = self.columns[name].type if name in self else pa.null()
        if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
            return self.columns[name].cast(TIME, safe=False)
        text = self._given(name)
        cure = "is not a clear time. Write it like 2024-01-31 or 2024-01-31T18:30:00Z, or as Unix seconds."
        if self.setting:
            cure += f' To go without times, set {self.setting}.{name} = "".'
        if _are_unix_times(text):
            seconds = text.cast(FLOAT)
            while (finer := pc.greater(seconds, 1e11)).true_count:
                seconds = pc.if_else(finer, pc.divide(seconds, 1000), seconds)
            # Taken for Unix time, a date in digits, such as 202401011230, is in the 1970s or years ahead.
            latest = datetime.now(UTC).timestamp() + _YEAR_SECONDS
            self.refuse(
                name, pc.or_(pc.less(seconds, _EARLIEST_UNIX_TIME), pc.greater(seconds, latest)), cure
            )
            return pc.round(pc.multiply(seconds, 1e6)).cast(LONG).cast(TIME)
        for kind in (TIME, pa.timestamp("us")):
            with suppress(pa.ArrowInvalid):
                return text.cast(kind).cast(TIME)
        return pa.array(self.parsed(name, parse_time, cure, text), TIME)

    def lists(
        self, name: str, separators: str = "|", split: Callable[[str], list[str]] | None = None
    ) -> pa.Array:
        """From real lists, lists written as JSON or Python, or text.

        A cell of text is split at the first of the separators that it holds, or else with `split`.
        """
        distinct = self.text(name).fill_null("").dictionary_encode()
        lists = [_parts(cell, separators, split) for cell in distinct.dictionary.to_pylist()]
        return pa.array(lists, TEXTS).take(distinct.indices)

    def parsed(
        self, name: str, parse: Callable[[str], Any], cause: str, text: pa.Array | None = None
    ) -> list[Any]:
        """Each filled cell put through `parse`, which raises ValueError or LookupError for a faulty one."""
        text = self.text(name) if text is None else text
        values = []
        for cell in text.to_pylist():
            try:
                values.append(None if cell is None else parse(cell))
            except (ValueError, LookupError, RecursionError):
                self.refuse(name, pc.equal(text, cell), cause)
        return values

    def _refuse_thousands(self, name: str) -> None:
        text = self.text(name)
        grouped = pc.match_substring_regex(text, r"^[1-9]\d{0,2}\.\d{3}$")
        if grouped.true_count == pc.match_substring(text, ".").true_count:
            self.refuse(name, grouped, "may be thousands or a fraction. Write it like 1234 or 1.2340.")

    def _given(self, name: str) -> pa.Array:
        text = self.text(name)
        if _are_digits(text):
            return text
        return _null_where(text, pc.is_in(pc.ascii_lower(text), pa.array(_NO_VALUE)))


def rows_of(*columns: pa.Array) -> Iterator[tuple[Any, ...]]:
    return zip(*(column.to_pylist() for column in columns), strict=True)


def _are_digits(text: pa.Array) -> bool:
    """Such a column needs no cleaning, and the largest tables hold little else."""
    return not text.null_count and pc.ascii_is_decimal(text).false_count == 0


def _null_where(values: pa.Array, mask: pa.Array) -> pa.Array:
    return pc.if_else(mask, pa.scalar(None, values.type), values) if mask.true_count else values


def _are_unix_times(text: pa.Array) -> bool:
    """Whether each cell is 9 to 19 digits, perhaps with a fraction. Most need no pattern, which is slow."""
    lengths = pc.binary_length(text)
    is_plain = pc.and_(
        pc.ascii_is_decimal(text), pc.and_(pc.greater_equal(lengths, 9), pc.less_equal(lengths, 19))
    )
    return pc.all(
        pc.match_substring_regex(text.filter(pc.invert(is_plain)), r"^\d{9,19}(\.\d*)?$"), min_count=0
    ).as_py()


def _as_numerals(text: pa.Array) -> pa.Array:
    # A comma before three digits might separate thousands; before any other count it is a decimal comma.
    text = pc.replace_substring_regex(text, r"^([+-]?\d+),(\d{1,2}|\d{4,})$", r"\1.\2")
    for pattern, digit in (("(?i)^(true|yes)$", "1"), ("(?i)^(false|no)$", "0")):
        text = pc.replace_substring_regex(text, pattern, digit)
    return text


def parse_time(cell: str) -> datetime:
    """Reads ISO 8601, also with slashes in the date. A time with no zone is in UTC."""
    if re.fullmatch(r"\d{9,}", cell):  # Python would take the ninth digit for the mark before the hour.
        raise ValueError(cell)
    time = datetime.fromisoformat(re.sub(r"^(\d{4})/(\d\d)/", r"\1-\2-", cell.removesuffix(" UTC")))
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _parts(cell: str, separators: str, split: Callable[[str], list[str]] | None) -> list[str]:
    parts = _written_list(cell) if cell.startswith("[") else None
    if parts is None:
        mark = next((mark for mark in separators if mark in cell), None)
        parts = cell.split(mark) if mark else split(cell) if split else [cell]
    named = (part.get("name") if isinstance(part, dict) else part for part in parts)
    return [text for part in named if part is not None and (text := str(part).strip())]


def _written_list(cell: str) -> list[Any] | None:
    """None for text that merely starts with a bracket, as the title `[REC]` does."""
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return list(parse(cell))
    return None
