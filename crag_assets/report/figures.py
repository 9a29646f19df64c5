"""From the analyses' rows to figures."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from crag_assets.report import charts
from crag_assets.report.charts import BLUE, GREEN, GREY, ORANGE, PINK, PURPLE, Bars, Chart, Point
from crag_assets.report.query import Row
from crag_assets.report.results import Results, grouped, size_of

_MOST_BARS = 14
_MAP_RANKS = 20
_COLOURS = {
    "crag_nr12": ORANGE,
    "crag_nr2": GREEN,
    "crag": BLUE,
    "crag_": PINK,
    "meminsight": BLUE,
    "naive_rag": PURPLE,
    "zero_shot": PURPLE,
    "self_reflection": PURPLE,
    "ranker": PINK,
    "hybrid": PINK,
}
_UNJUDGED = ("recall@10", "evidence_recall@5", "f1")


class Matrix(NamedTuple):
    corner: str
    columns: list[str]
    rows: dict[str, dict[str, tuple[float, str]]]
    """For each row and column: a share from 0 to 1, and a remark."""


@dataclass(frozen=True)
class Figure:
    title: str
    facts: list[str]
    chart: Chart | None = None
    matrix: Matrix | None = None
    legend: Mapping[str, str] = field(default_factory=dict)
    note: str = ""


def leaderboards(results: Results) -> Iterator[Figure]:
    for (_, measure), rows in _by_board(results, results["leaderboard"], "measure").items():
        shown = [row for row in rows if row is rows[0] or row["variant_id"] in results.shortlist][:_MOST_BARS]
        drawn = [
            Bars(
                results.label(row["variant_id"]),
                [(_point(row), _colour(row["system"]))],
                f"{row['failed']:,} failed" if row["failed"] else "",
            )
            for row in shown
        ]
        first = results.scored[rows[0]["variant_id"]]
        facts = results.facts(_ids(rows), size_of(first, rows[0]["n"]), judged=measure not in _UNJUDGED)
        yield Figure(
            measure_name(str(measure)), facts, charts.bars(drawn), note=_left_out(len(shown), len(rows))
        )


def recall_by_k(results: Results) -> Iterator[Figure]:
    for rows in _by_board(results, results["recall_by_k"], "model").values():
        retrieving = [row for row in rows if row["k"]]
        penalties = sorted({row["l2_penalty"] for row in retrieving} - {None}) or [None]
        ways = [(ending, penalty) for (ending,) in grouped(retrieving, "ending") for penalty in penalties]
        for ending, penalty in ways:
            way = [
                row
                for row in rows
                if row["ending"] in (ending, None) and row["l2_penalty"] in (penalty, None)
            ]
            for (cutoff,), panel in grouped(way, "cutoff").items():
                series = {
                    str(system): ({row["k"]: _point(row) for row in line}, _colour(str(system)))
                    for (system,), line in grouped(panel, "system").items()
                    if len(line) > 1
                }
                if series:
                    setting = [f"ending {ending}", *([f"λ {penalty:g}"] if penalty else [])]
                    yield Figure(
                        f"Recall@{cutoff} by K",
                        results.facts(_ids(panel)) + setting,
                        charts.curves(series, "K"),
                        legend={name: colour for name, (_, colour) in series.items()},
                    )


def recency(results: Results) -> Iterator[Figure]:
    rows = results["recency"]
    if rows:
        names = {"older": f"up to {rows[0]['year']}", "recent": f"after {rows[0]['year']}"}
        yield from _two_slices(results, rows, "Recall@10 by year of release", names)


def mentions(results: Results) -> Iterator[Figure]:
    names = {"with_mentions": "an item was named", "no_mentions": "none was"}
    return _two_slices(results, results["with_mentions"], "Recall@10 with and without mentions", names)


def categories(results: Results) -> Iterator[Figure]:
    for (_, measure), rows in _by_board(results, results["slices"], "measure").items():
        sizes = {row["slice"]: f"{row['slice'].replace('_', ' ')} ({row['n']:,})" for row in rows}
        if len(sizes) > 1:
            cells = {
                results.label(str(name)): {sizes[row["slice"]]: (row["value"], "") for row in own}
                for (name,), own in grouped(rows, "variant_id").items()
            }
            title = f"{measure_name(str(measure))} by category"
            yield Figure(title, results.facts(_ids(rows)), matrix=Matrix("", [*sizes.values()], cells))


def rank_maps(results: Results) -> Iterator[Figure]:
    def order(rows: list[Row]) -> tuple[str, str, str, bool]:
        """Keeps a list's maps with and without reranking side by side."""
        variant = results.scored[rows[0]["variant_id"]]
        return variant["board"], variant["model"], variant["ending"] or "", rows[0]["reranked"]

    groups = _by_board(results, results["rank_confusion"], "variant_id", "reranked").values()
    for rows in sorted(groups, key=order):
        shares = {(row["retrieval_rank"], row["final_rank"]): row["share"] for row in rows}
        size = min(_MAP_RANKS, max(max(row, column or 0) for row, column in shares))
        name = results.label(rows[0]["variant_id"])
        way = "reranked" if rows[0]["reranked"] else "not reranked"
        yield Figure(f"{name}, {way}", results.facts(_ids(rows)), charts.rank_map(shares, size))


def confusions(results: Results) -> Iterator[Figure]:
    main = {results.scored[name]["k"] for name in results.shortlist if results.scored[name]["is_main"]}
    reflected = [row for row in results["reflection_confusion"] if row["k"] in main]
    for title, rows, across, down, count in (
        ("Reflection against the truth", reflected, "verdict", "truth", "items"),
        (
            "The two matches against the linker",
            results["linking_confusion"],
            "verdict",
            "matches",
            "mentions",
        ),
        ("Attitude against ReDial's label", results["attitude_confusion"], "attitude", "label", "items"),
    ):
        for (name,), own in grouped(rows, "variant_id").items():
            cells = {
                str(key): {str(row[across]): (row["share"], f"{row[count]:,}") for row in line}
                for (key,), line in grouped(own, down).items()
            }
            columns = [str(value) for value in sorted({row[across] for row in own})]
            facts = results.stage_facts([str(name)], f"{sum(row[count] for row in own):,} {count}")
            facts.append(f"stage {name}")
            yield Figure(title, facts, matrix=Matrix(f"{down} ↓ {across} →", columns, cells))


def habits(results: Results) -> Iterator[Figure]:
    for analysis, title, names in (
        (
            "copying",
            "Retrieved items in the final list",
            {"copied": "anywhere", "in_place": "at the same rank"},
        ),
        (
            "invented_titles",
            "Titles outside the catalogue",
            {"outside_catalog": "a known item", "unmatched": "no known item"},
        ),
        (
            "popularity_bias",
            "Popularity and coverage, top 10",
            {"in_head": "from the most liked tenth", "coverage": "of the catalogue shown"},
        ),
    ):
        colours = dict(zip(names, (BLUE, ORANGE), strict=True))
        legend = {names[key]: colours[key] for key in names}
        for rows in _by_board(results, _shortlisted(results, results[analysis])).values():
            drawn = [
                Bars(results.label(row["variant_id"]), [(Point(row[key]), colours[key]) for key in names])
                for row in rows[:_MOST_BARS]
            ]
            people = rows[0].get("targets_in_head")
            note = "" if people is None else f"People's own replies take {people:.0%} from that tenth. "
            note += _left_out(len(drawn), len(rows))
            chart = charts.bars(drawn, "{:.1%}".format, top=1)
            yield Figure(title, results.facts(_ids(rows)), chart, legend=legend, note=note)


def attributes(results: Results) -> Iterator[Figure]:
    sizes = {row["variant_id"]: row["subjects"] for row in results["memory_attributes"]}
    for (name,), rows in grouped(results["memory_top_attributes"], "variant_id").items():
        chart = charts.bars(
            [Bars(row["name"], [(Point(row["share"]), BLUE)]) for row in rows], "{:.0%}".format, top=1
        )
        facts = results.stage_facts([str(name)], f"{sizes[name]:,} annotated")
        yield Figure(results.label(str(name)), facts, chart)


def cost(results: Results) -> Iterator[Figure]:
    for (model,), rows in grouped(results["cost"], "model").items():
        requests = f"{sum(row['requests'] for row in rows):,} requests"
        askers = [name for name, asked in results.askers.items() if model in asked["models"]]
        facts = results.stage_facts(askers, requests, str(model))
        tokens = [
            Bars(
                row["stage"], [(Point(row["prompt_tokens"]), BLUE), (Point(row["completion_tokens"]), ORANGE)]
            )
            for row in rows
        ]
        legend = {"read": BLUE, "written": ORANGE}
        yield Figure("Tokens by stage", facts, charts.bars(tokens, "{:,.0f}".format), legend=legend)
        if all(row["cost_usd"] is not None for row in rows) and any(row["cost_usd"] for row in rows):
            money = [Bars(row["stage"], [(Point(row["cost_usd"]), GREEN)]) for row in rows]
            yield Figure("Money by stage", facts, charts.bars(money, dollars))


def measure_name(measure: str) -> str:
    return measure.replace("_", " ").capitalize().replace("f1", "F1")


def dollars(amount: float) -> str:
    return f"${amount:,.4f}" if 0 < amount < 1 else f"${amount:,.2f}"


def _two_slices(results: Results, rows: list[Row], title: str, names: Mapping[str, str]) -> Iterator[Figure]:
    colours = dict(zip(names, (BLUE, ORANGE), strict=True))
    for board in _by_board(results, _shortlisted(results, rows)).values():
        drawn = [
            Bars(results.label(str(name)), [(_point(row), colours[row["slice"]]) for row in own])
            for (name,), own in grouped(board, "variant_id").items()
        ]
        legend = {f"{names[row['slice']]} ({row['n']:,})": colours[row["slice"]] for row in board}
        chart, note = charts.bars(drawn[:_MOST_BARS]), _left_out(_MOST_BARS, len(drawn))
        yield Figure(title, results.facts(_ids(board)), chart, legend=legend, note=note)


def _by_board(results: Results, rows: Iterable[Row], *columns: str) -> dict[tuple[object, ...], list[Row]]:
    """Only variants that may be compared share a figure."""
    boards = [*dict.fromkeys(row["board"] for row in results.scored.values())]
    placed = [{**row, "board": boards.index(results.scored[row["variant_id"]]["board"])} for row in rows]
    return grouped(sorted(placed, key=lambda row: row["board"]), "board", *columns)


def _left_out(shown: int, total: int) -> str:
    return f"{shown} of {total} variants; the tables have the rest." if shown < total else ""


def _shortlisted(results: Results, rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if row["variant_id"] in results.shortlist]


def _ids(rows: Sequence[Row]) -> list[str]:
    return [row["variant_id"] for row in rows]


def _point(row: Row) -> Point:
    return Point(row["value"], row["ci_low"], row["ci_high"])


def _colour(system: str) -> str:
    """A system's own colour, or else its family's."""
    family = (colour for name, colour in reversed(_COLOURS.items()) if system.startswith(name))
    return _COLOURS.get(system) or next(family, GREY)
