"""Rows as text, line by line. In every format a text stays text and a number stays a number."""

import csv
import io
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import chain, islice
from typing import Any

Rows = Iterable[Sequence[Any]]

_MEASURED_ROWS = 1000
"""Columns take their width and alignment from this many rows, so that the rest can be streamed."""
_WIDEST_PADDING = 90
_UNSAFE = "\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069"
"""What steers a terminal, or reverses the text around it."""
_CONTROL = re.compile(f"[{_UNSAFE}]|\r(?!\n)")
_BREAK = re.compile("[\t\n\r\u2028\u2029]+")
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_MARKDOWN = str.maketrans(
    {**{char: "\\" + char for char in "\\`*[]|~$"}, "<": "&lt;", ">": "&gt;", "&": "&amp;"}
)
_EMPHASIS_OR_LINK = re.compile(r"(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_LATEX = str.maketrans(
    {
        **{char: "\\" + char for char in "&%$#_{}"},
        # After a row's closing \\ these would be read as its arguments.
        **{char: "{" + char + "}" for char in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


class FormattedNumber(str):
    """A number that is already written out, such as `1,200` or `0.24 ± 0.01`. Tables align it as a number."""


def _printable(text: str) -> str:
    """With each control character spelt out, but for tabs and line ends."""
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def shown(value: Any) -> str:
    """One line for people to read, with fractions to four decimals."""
    if isinstance(value, float):
        return f"{value:.2e}" if 0 < abs(value) < 0.00005 else f"{value:.4f}"
    return _printable(_BREAK.sub(" ", _text(value)))


def markdown_text(value: Any) -> str:
    return _EMPHASIS_OR_LINK.sub(r"\\\g<0>", shown(value).translate(_MARKDOWN))


def latex_text(value: Any) -> str:
    return shown(value).translate(_LATEX)


def is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal | FormattedNumber) and not isinstance(value, bool)


def as_table(names: Sequence[str], rows: Rows) -> Iterator[str]:
    first, rest, numeric = _measure(names, rows)
    head = [[*map(shown, row)] for row in (names, *first)]
    widths = [min(_WIDEST_PADDING, max(map(len, column))) for column in zip(*head, strict=True)]
    head.insert(1, ["-" * width for width in widths])
    for cells in chain(head, ([*map(shown, row)] for row in rest)):
        padded = (
            cell.rjust(width) if right else cell.ljust(width)
            for cell, width, right in zip(cells, widths, numeric, strict=True)
        )
        yield "  ".join(padded).rstrip() + "\n"


def as_csv(names: Sequence[str], rows: Rows) -> Iterator[str]:
    """A text that a spreadsheet would run as a formula gets an apostrophe before it."""

    def cell(value: Any) -> Any:
        if value is None or type(value) in (int, float):
            return value
        text = _printable(_text(value))
        return "'" + text if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text

    line = io.StringIO()
    writer = csv.writer(line)
    for row in chain([names], rows):
        writer.writerow(map(cell, row))
        yield line.getvalue().removesuffix("\r\n") + "\n"
        line.seek(0)
        line.truncate()


def as_json(names: Sequence[str], rows: Rows) -> Iterator[str]:
    """A list with one object a row. A repeated column name gets its place as a suffix."""
    keys = [f"{name}_{place}" if name in names[:place] else name for place, name in enumerate(names)]
    yield "["
    for place, row in enumerate(rows):
        yield (",\n" if place else "") + _printable(_json(dict(zip(keys, row, strict=True))))
    yield "]\n"


def as_markdown(names: Sequence[str], rows: Rows) -> Iterator[str]:
    def line(row: Sequence[Any]) -> str:
        return f"| {' | '.join(map(markdown_text, row))} |\n"

    first, rest, numeric = _measure(names, rows)
    yield line(names)
    yield f"| {' | '.join('---:' if right else '---' for right in numeric)} |\n"
    yield from map(line, chain(first, rest))


def as_latex(names: Sequence[str], rows: Rows) -> Iterator[str]:
    """A `tabular` that needs no package."""

    def line(row: Sequence[Any]) -> str:
        return " & ".join(map(latex_text, row)) + " \\\\\n"

    first, rest, numeric = _measure(names, rows)
    columns = "".join("r" if right else "l" for right in numeric)
    yield f"\\begin{{tabular}}{{{columns}}}\n\\hline\n{line(names)}\\hline\n"
    yield from map(line, chain(first, rest))
    yield "\\hline\n\\end{tabular}\n"


FORMATS: dict[str, Callable[[Sequence[str], Rows], Iterator[str]]] = {
    "table": as_table,
    "csv": as_csv,
    "json": as_json,
    "markdown": as_markdown,
    "latex": as_latex,
}


def _measure(names: Sequence[str], rows: Rows) -> tuple[list[Sequence[Any]], Rows, list[bool]]:
    """The first rows, the rest, and which columns hold numbers."""
    rest = iter(rows)
    first = list(islice(rest, _MEASURED_ROWS))
    return first, rest, [any(is_number(row[place]) for row in first) for place in range(len(names))]


def _text(value: Any) -> str:
    if isinstance(value, list | tuple | dict | bool):
        return _json(value)
    return "" if value is None else str(value)


def _json(value: Any) -> str:
    return _encode(_plain(value))


_encode = json.JSONEncoder(ensure_ascii=False, default=str).encode


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_plain, value)]
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    return value
