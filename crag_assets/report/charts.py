"""Charts as wide as a paper's column. The page, Dagster and the export all show these same drawings.

Sizes are in points. Margins are set here, since matplotlib's layout engines would draw each chart twice.
"""

import io
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import cycle
from typing import Any, Literal, NamedTuple, cast

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, PowerNorm
from matplotlib.figure import Figure as Chart
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from crag_assets.report.formats import shown

BLUE, ORANGE, GREEN, PURPLE, PINK, GREY = "#5b93ea", "#eea14b", "#3dbb9f", "#ab8be4", "#e87c9b", "#a7afbd"
COLOURS = (BLUE, ORANGE, GREEN, PINK, PURPLE, "#c9b93a", "#5cc3dd", GREY)
_MARKERS = "osD^vPX<>*hp"
_INK = "#1b2230"
"""The page's style sheet swaps this colour for its own in the dark theme."""
_WIDTH, _LINE, _LETTERS_A_LINE = 240, 9.5, 54
_STYLE = {
    "font.size": 7.5,
    "text.parse_math": False,
    "text.hinting": "no_hinting",
    **dict.fromkeys(("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"), _INK),
    **dict.fromkeys(("axes.linewidth", "xtick.major.width", "ytick.major.width"), 0.5),
    **dict.fromkeys(("axes.spines.top", "axes.spines.right"), False),
    "axes.facecolor": "none",
    "axes.axisbelow": True,
    "grid.alpha": 0.25,
    "grid.linewidth": 0.5,
    "svg.fonttype": "none",
    "svg.hashsalt": "crag",
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
}


class Point(NamedTuple):
    value: float
    low: float | None = None
    high: float | None = None


class Bars(NamedTuple):
    label: str
    points: Sequence[tuple[Point, str]]
    """Each with its colour."""
    written: str
    """The values, as they stand at the right of the label."""


@contextmanager
def _styled() -> Iterator[None]:
    """A user's own matplotlib settings, such as TeX for all text, do not reach these charts."""
    defaults = {name: value for name, value in mpl.rcParamsDefault.items() if name != "backend"}
    with mpl.rc_context(defaults | _STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


@_styled()
def render(chart: Chart, form: Literal["svg", "pdf"], transparent: bool = False) -> bytes:
    file = io.BytesIO()
    undated = {"Date" if form == "svg" else "CreationDate": None, "Creator": None}
    chart.savefig(file, format=form, metadata=undated, transparent=transparent)
    return file.getvalue()


@_styled()
def bars(
    rows: Sequence[Bars], axis: str, top: float | None = None, key: Mapping[str, str] | None = None
) -> Chart:
    """Each row is a label over one bar or several, with whiskers. The scale ends at `top`, or past the longest."""
    axes, starts = _labelled_rows([(row.label, row.written, 7 * len(row.points)) for row in rows], axis, key)
    placed = [
        (start + 7 * place + 3, point, colour)
        for row, start in zip(rows, starts, strict=True)
        for place, (point, colour) in enumerate(row.points)
    ]
    ys, points, colours = zip(*placed, strict=True)
    axes.barh(ys, [point.value for point in points], 6, color=colours)
    if ranged := [(y, point.low, point.high) for y, point, _ in placed if point.low is not None]:
        middles, lows, highs = zip(*ranged, strict=True)
        axes.set_xlabel(f"{axes.get_xlabel()}, with 95% interval")
        axes.hlines(middles, lows, highs, _INK, linewidth=0.7)
        axes.plot(
            lows + highs, middles * 2, "|", color=_INK, markersize=4, markeredgewidth=0.7, clip_on=False
        )
    ends = [0, *(end for point in points for end in point if end is not None)]
    axes.set_xlim(1.05 * min(ends), top or (1.05 * max(ends) if any(ends) else 1))
    if min(ends) < 0:
        axes.vlines([0] * len(ys), [y - 5 for y in ys], [y + 5 for y in ys], _INK, linewidth=0.5)
    axes.xaxis.set_major_formatter("{x:.0%}" if axis.startswith("Share") else lambda x, _: _short(x))
    return cast(Chart, axes.figure)


@_styled()
def stacks(rows: Mapping[str, Mapping[str, float]], axis: str, key: Mapping[str, str]) -> Chart:
    """Each row is a label over shares that add up to 1. `key` gives the parts' order and colours."""
    axes, starts = _labelled_rows([(label, "", 10) for label in rows], axis, key)
    for shares, start in zip(rows.values(), starts, strict=True):
        spans, left = [], 0.0
        for share in (shares.get(part, 0) for part in key):
            spans.append((left, share))
            if share >= 0.075:
                axes.text(
                    left + share / 2, start + 5.4, f"{share:.0%}", c="k", size=6, ha="center", va="center"
                )
            left += share
        axes.broken_barh(spans, (start, 10), facecolors=[*key.values()], edgecolor="w", linewidth=0.4)
    axes.set_xlim(0, 1)
    axes.xaxis.set_major_formatter("{x:.0%}")
    return cast(Chart, axes.figure)


@_styled()
def curves(
    series: Mapping[str, Sequence[tuple[float, Point]]], across: str, up: str, dodge: bool = False
) -> Chart:
    """Each series has a marker of its own. With `dodge`, series are set side by side so that none hides another."""
    xs = sorted({x for points in series.values() for x, _ in points})
    axes, handles = _canvas(125, [*series], left=38), []
    for place, (points, colour, marker) in enumerate(zip(series.values(), cycle(COLOURS), cycle(_MARKERS))):
        nudge = dodge * (place - (len(series) - 1) / 2) * (xs[-1] - xs[0]) * min(0.018, 0.08 / len(series))
        looks: dict[str, Any] = {"color": colour, "marker": marker, "markersize": 5, "mfc": "none", "lw": 1}
        handles += axes.plot([x + nudge for x, _ in points], [point.value for _, point in points], **looks)
        if ranged := [(x + nudge, point.low, point.high) for x, point in points if point.low is not None]:
            places, lows, highs = zip(*ranged, strict=True)
            axes.vlines(places, lows, highs, colour, linewidth=0.6)
    axes.set(xlabel=across, ylabel=up)
    axes.xaxis.set_major_formatter(lambda x, _: _short(x))
    axes.locator_params(nbins=5)
    if dodge and len(xs) <= 10:
        axes.set_xticks(xs)
    axes.grid(axis="y")
    _add_key(axes, handles, [*series])
    return cast(Chart, axes.figure)


@_styled()
def rank_map(counts: Mapping[tuple[int, int | None], int], size: int, down: str, across: str) -> Chart:
    """Counts by two ranks, up to `size`. A last column holds those with no second rank, or one beyond `size`."""
    grid = [[0] * (size + 1) for _ in range(min(size, max(row for row, _ in counts)))]
    for (row, column), count in counts.items():
        if row <= size:
            grid[row - 1][min(column or size + 1, size + 1) - 1] += count
    axes = _canvas(min(150, max(90, 14 * len(grid))), [], left=38, right=48)
    shades = LinearSegmentedColormap.from_list("", ["#f3f6fb", BLUE, "#0b2a63"], 24)
    edges = [[rank + 0.5 for rank in range(length + 1)] for length in (size + 1, len(grid))]
    # The square root lets a dissolved diagonal show beside a full column of items that were left out.
    mesh = axes.pcolormesh(*edges, grid, cmap=shades, norm=PowerNorm(0.5, 0, max(map(max, grid)) or 1))
    ranks = [1, *range(5, size + 1, 5)] if size > 8 else [*range(1, size + 1)]
    columns = [rank for rank in ranks if rank < 0.9 * size or size <= 8]
    axes.set_xticks([*columns, size + 1], [*map(str, columns), "out"])
    axes.set_yticks([rank for rank in ranks if rank <= len(grid)])
    axes.set(xlabel=across, ylabel=down, ylim=(len(grid) + 0.5, 0.5))
    axes.axvline(size + 0.5, color=GREY, linewidth=0.8)
    scale = axes.inset_axes((1.04, 0, 0.04, 1))
    axes.figure.colorbar(
        mesh, scale, label="Items", ticks=MaxNLocator(4, integer=True), format=lambda x, _: _short(x)
    )
    return cast(Chart, axes.figure)


def _labelled_rows(
    rows: Sequence[tuple[str, str, float]], axis: str, key: Mapping[str, str] | None
) -> tuple[Axes, list[float]]:
    """Writes each row's label and value, leaves the given room below them, and says where each room starts."""
    labels = [_wrapped(label, _LETTERS_A_LINE - len(value) - 2) for label, value, _ in rows]
    starts, y = [], 0.0
    for label, (_, _, room) in zip(labels, rows, strict=True):
        starts.append(y := y + _LINE * (1 + label.count("\n")) + 2)
        y += room + 4
    axes = _canvas(y, [*(key or ())], left=9, right=13)
    line = {"transform": axes.get_yaxis_transform(), "va": "bottom"}
    for label, (_, value, _), start in zip(labels, rows, starts, strict=True):
        axes.text(0, start - 1, label, **line)  # type: ignore[arg-type]
        axes.text(1, start - 1, value, ha="right", weight="bold", **line)  # type: ignore[arg-type]
    axes.set(ylim=(y, 0), yticks=[], xlabel=shown(axis))
    axes.locator_params("x", nbins=4)
    axes.spines["left"].set_visible(False)
    if key:
        _add_key(axes, [Patch(color=colour) for colour in key.values()], [*key])
    return axes, starts


def _canvas(height: float, keys: Sequence[str], left: float, right: float = 6) -> Axes:
    """Axes of that height, with room above them for a key."""
    columns = _key_columns(keys)
    lines = sum(1 + _wrapped(text).count("\n") for text in keys)
    whole = 29 + height + 4 + (11 * -(-lines // columns) + 4 if keys else 0)
    chart = Chart((_WIDTH / 72, whole / 72))
    return chart.add_axes((left / _WIDTH, 29 / whole, 1 - (left + right) / _WIDTH, height / whole))


def _add_key(axes: Axes, handles: Sequence[Any], keys: Sequence[str]) -> None:
    spacing = {
        "handlelength": 1.3,
        "handletextpad": 0.5,
        "columnspacing": 1,
        "labelspacing": 0.35,
        "borderaxespad": 0,
    }
    axes.figure.legend(
        handles, [*map(_wrapped, keys)], loc="upper left", ncols=_key_columns(keys), frameon=False, **spacing
    )


def _key_columns(keys: Sequence[str]) -> int:
    return max(1, (_LETTERS_A_LINE + 4) // (5 + max(map(len, keys), default=0)))


def _wrapped(text: str, letters: int = _LETTERS_A_LINE - 4) -> str:
    return textwrap.fill(shown(text), letters)


def _short(number: float) -> str:
    size, unit = next(((size, unit) for size, unit in ((1e6, "M"), (1e3, "k")) if number >= size), (1, ""))
    return f"{number / size:g}{unit}"
