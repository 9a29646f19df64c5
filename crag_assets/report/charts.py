"""Charts as SVG.

Horizontal positions are percentages, so a chart fills any width and its text keeps its size.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from markupsafe import Markup

BLUE, ORANGE, GREEN, PURPLE, PINK, GREY = "#3d7be0", "#e08a2e", "#1fa187", "#9168d8", "#d9587e", "#8a94a6"
_GAP = "\u2002"
_FAINT = {"stroke": "currentColor", "stroke_opacity": 0.12}
_SMALL = {"font_size": 11, "fill_opacity": 0.7}


class Point(NamedTuple):
    value: float
    low: float | None = None
    high: float | None = None

    @property
    def interval(self) -> str:
        return "" if self.low is None else f"{self.low:.3f} – {self.high:.3f}"


class Bars(NamedTuple):
    label: str
    points: Sequence[tuple[Point, str]]
    """Each with its colour."""
    remark: str = ""


class Chart(NamedTuple):
    body: Markup
    height: int
    left: int = 0
    """Room for labels that hang to the left of the body."""


def bars(rows: Sequence[Bars], written: Callable[[float], str] = "{:.3f}".format, top: float = 0) -> Chart:
    """Each row is a label over one bar or several, with whiskers for their intervals.

    The scale ends at `top`, or else at a round value past the longest.
    """
    top = top or _ticks(max(point.high or point.value for row in rows for point, _ in row.points))[-1]
    parts, y = [], 0
    for row in rows:
        alone = len(row.points) == 1
        remark = _tag("tspan", _GAP + row.remark, fill=PINK, font_size=12) if row.remark else ""
        values = [_tag("tspan", row.points[0][0].interval, class_="wide", **_SMALL)] if alone else []
        for point, colour in row.points:
            ink = "currentColor" if alone else colour
            values.append(_tag("tspan", _GAP + written(point.value), font_weight=600, fill=ink))
        parts.append(_tag("text", [row.label, remark], y=y + 14, font_size=13))
        parts.append(_tag("text", values, x="100%", y=y + 14, font_size=13, text_anchor="end"))
        y, thick = y + 21, 10 if alone else 7
        for point, colour in row.points:
            hint = _tag("title", f"{row.label}: {written(point.value)} {point.interval}")
            parts.append(_tag("rect", width="100%", y=y, height=thick, rx=3, fill_opacity=0.05))
            parts.append(
                _tag("rect", hint, width=_share(point.value / top), y=y, height=thick, rx=3, fill=colour)
            )
            if point.low is not None and point.high is not None:
                parts += _whisker(_share(point.low / top), _share(point.high / top), y + thick / 2)
            y += thick + 2
        y += 9
    parts.append(_tag("text", 0, y=y + 4, **_SMALL))
    parts.append(_tag("text", written(top), x="100%", y=y + 4, text_anchor="end", **_SMALL))
    return Chart(Markup().join(parts), y + 6)


def curves(series: Mapping[str, tuple[Mapping[int, Point], str]], axis: str) -> Chart:
    """Each named series has its points by x, and a colour. Whiskers are set side by side."""
    xs = sorted({x for points, _ in series.values() for x in points})
    ticks = _ticks(
        max(point.high or point.value for points, _ in series.values() for point in points.values())
    )
    floor = 190

    def across(x: int, nudge: float = 0) -> str:
        return _share(0.04 + 0.92 * (x - xs[0]) / (xs[-1] - xs[0] or 1) + nudge)

    def up(value: float) -> float:
        return round(floor - (floor - 10) * value / ticks[-1], 1)

    parts = [_tag("text", axis, x="50%", y=floor + 34, text_anchor="middle", **_SMALL)]
    for tick in ticks:
        parts.append(_line(0, up(tick), "100%", up(tick), **_FAINT))
        parts.append(_tag("text", f"{tick:g}", x=-6, y=up(tick) + 4, text_anchor="end", **_SMALL))
    for x in xs[:: math.ceil(len(xs) / 9)]:
        parts.append(_tag("text", x, x=across(x), y=floor + 17, text_anchor="middle", **_SMALL))
    for place, (name, (points, colour)) in enumerate(series.items()):
        nudge = 0.009 * (place - (len(series) - 1) / 2)
        placed = [(across(x, nudge), x, point) for x, point in sorted(points.items())]
        for (x1, _, first), (x2, _, second) in pairwise(placed):
            parts.append(_line(x1, up(first.value), x2, up(second.value), stroke=colour, stroke_width=2))
        for at, x, point in placed:
            if point.low is not None and point.high is not None:
                parts.append(_line(at, up(point.low), at, up(point.high), stroke=colour, stroke_opacity=0.45))
            hint = _tag("title", f"{name}, {axis} = {x}: {point.value:.3f} {point.interval}")
            parts.append(_tag("circle", hint, cx=at, cy=up(point.value), r=3.5, fill=colour))
    return Chart(Markup().join(parts), floor + 38, left=36)


def rank_map(shares: Mapping[tuple[int, int | None], float], size: int) -> Chart:
    """Rows are retrieval ranks and columns final ranks, up to `size`; the last column is for items left out.

    Opacity is the square root of the share, so that a dissolved diagonal still shows.
    """
    rows = min(size, max(row for row, _ in shares))
    step, width = min(22, 260 // rows), 1 / (size + 1.6)

    def left(column: int | None) -> float:
        return width * (column - 1 if column else size + 0.6)

    parts = [_tag("rect", width=_share(width * size), height=rows * step, fill_opacity=0.04, rx=2)]
    for (row, column), share in shares.items():
        if row <= rows and (column or 0) <= size:
            hint = _tag("title", f"{row} → {column or 'left out'}: {share:.1%}")
            box = {"x": _share(left(column)), "y": (row - 1) * step, "width": _share(width * 0.94)}
            shade = {"fill": BLUE if column else GREY, "fill_opacity": round(math.sqrt(share), 2)}
            parts.append(_tag("rect", hint, height=step - 1, rx=1.5, **box, **shade))
    below = {"y": rows * step + 15, "text_anchor": "middle", **_SMALL}
    for rank in (1, *range(5, size + 1, 5)):
        if rank < size - 1 or rank == 1:
            parts.append(_tag("text", rank, x=_share(left(rank) + width / 2), **below))
        if rank <= rows:
            parts.append(_tag("text", rank, x=-6, y=(rank - 0.5) * step + 3, text_anchor="end", **_SMALL))
    parts.append(_tag("text", "out", x=_share(left(None) + width / 2), **below))
    below["y"] = rows * step + 32
    parts.append(_tag("text", "retrieval rank ↓   final rank →", x="50%", **below))
    return Chart(Markup().join(parts), rows * step + 36, left=24)


def picture(chart: Chart, title: str, caption: str, legend: Mapping[str, str]) -> str:
    """A chart as a file of its own, on white."""
    width, margin, top = 720, 20, 66 + 20 * bool(legend)
    keys = [
        _tag("tspan", f"● {name}", fill=colour, dx=12 * bool(i))
        for i, (name, colour) in enumerate(legend.items())
    ]
    inner = {
        "x": margin + chart.left,
        "y": top,
        "width": width - 2 * margin - chart.left,
        "overflow": "visible",
    }
    parts = [
        _tag("rect", width="100%", height="100%", rx=8, fill="#fff"),
        _tag("text", title, x=margin, y=30, font_size=15, font_weight=600),
        _tag("text", caption, x=margin, y=49, **_SMALL),
        _tag("text", keys, x=margin, y=70, font_size=12),
        _tag("svg", chart.body, **inner),
    ]
    looks = {"color": "#1b2230", "fill": "currentColor", "font_family": "system-ui, sans-serif"}
    size = {"width": width, "height": top + chart.height + margin}
    return str(_tag("svg", parts, xmlns="http://www.w3.org/2000/svg", **size, **looks))


def _ticks(top: float) -> list[float]:
    """Round values from 0 to at least `top`."""
    top = top or 1
    scale = 10 ** math.floor(math.log10(top / 5))
    step = next(scale * each for each in (1, 2, 5, 10) if top / (scale * each) <= 5.001)
    return [round(step * count, 10) for count in range(math.ceil(top / step - 1e-9) + 1)]


def _whisker(low: str, high: str, y: float) -> list[Markup]:
    lines = [(low, y, high, y), *((x, y - 3, x, y + 3) for x in (low, high))]
    return [_line(*line, stroke="currentColor", stroke_opacity=0.75) for line in lines]


def _share(fraction: float) -> str:
    return f"{100 * fraction:.2f}%"


def _line(x1: object, y1: object, x2: object, y2: object, **looks: object) -> Markup:
    return _tag("line", x1=x1, y1=y1, x2=x2, y2=y2, **looks)


def _tag(name: str, content: object = "", **attributes: object) -> Markup:
    """Text and attribute values are escaped. `font_size` stands for `font-size`."""
    listed = Markup().join(
        Markup(' {}="{}"').format(key.strip("_").replace("_", "-"), value)
        for key, value in attributes.items()
    )
    inside: Iterable[object] = content if isinstance(content, list) else [content]
    return Markup("<{0}{1}>{2}</{0}>").format(name, listed, Markup().join(inside))  # type: ignore[arg-type]
