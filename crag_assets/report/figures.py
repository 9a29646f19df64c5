"""The record of a figure, and helpers that choose the variants which it shows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from crag_assets.report.charts import BLUE, GREEN, GREY, ORANGE, PINK, PURPLE, Chart
from crag_assets.report.query import Row
from crag_assets.report.results import Results

MOST_BARS = 24
OUTCOMES = {
    "found": GREEN,
    "ranked too low": "#b5e0d3",
    "listed under another name": "#5cc3dd",
    "dropped by another step": "#c9b93a",
    "not listed": ORANGE,
    "dropped by reflection": PURPLE,
    "not retrieved": BLUE,
    "failed": PINK,
    "outside the catalogue": GREY,
}


class Matrix(NamedTuple):
    corner: str
    columns: list[str]
    rows: dict[str, dict[str, tuple[str, str, float]]]
    """For each row and column: a value, a remark, and how dark the cell is, from 0 to 1."""


@dataclass(frozen=True)
class Figure:
    title: str
    facts: list[str]
    """The conditions under which it was measured, such as the protocol and the model."""
    chart: Chart | None = None
    matrix: Matrix | None = None
    finding: str = ""
    """What it shows, in a sentence that stands above it."""
    note: str = ""


def best_first(results: Results, rows: Iterable[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: -results.standings[row["variant_id"], "recall@10"]["value"])


def left_out(shown: int, total: int) -> str:
    return f"It shows {shown} of {total} variants; the table has them all." if shown < total else ""


def shortlisted(results: Results, rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if row["variant_id"] in results.shortlist]


def ids_of(rows: Sequence[Row]) -> list[str]:
    return [row["variant_id"] for row in rows]


def share_cell(share: float, count: int) -> tuple[str, str, float]:
    return f"{share:.1%}", f"{count:,}", share
