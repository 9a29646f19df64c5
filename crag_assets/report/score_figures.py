"""Figures of how well the systems scored."""

from collections.abc import Iterator, Mapping, Sequence

from crag_assets.report import charts, wording
from crag_assets.report.charts import BLUE, GREY, ORANGE, Bars, Point
from crag_assets.report.figures import (
    MOST_BARS,
    Figure,
    Matrix,
    best_first,
    ids_of,
    left_out,
    share_cell,
    shortlisted,
)
from crag_assets.report.query import Row
from crag_assets.report.results import Results, grouped, size_of
from crag_assets.report.wording import heading

_MOST_CURVES = 12
_UNJUDGED = ("recall", "evidence_recall", "f1")


def leaderboard(results: Results) -> Iterator[Figure]:
    headlines = [row for row in results.standings.values() if row["is_headline"]]
    for rows in results.by_board(headlines, "measure"):
        best, measure = rows[0], rows[0]["measure"]
        kept = [
            row for row in rows if row is best or row["variant_id"] in (*results.shortlist, row["baseline"])
        ][:MOST_BARS]
        drawn = [
            Bars(
                results.label(row["variant_id"]) + f" ({row['failed']:,} failed)" * bool(row["failed"]),
                [(_point(row), BLUE if row["is_best"] else GREY)],
                wording.with_spread(row),
            )
            for row in kept
        ]
        is_graded = bool(best["task"]) and best["metric"] not in _UNJUDGED
        size = size_of(results.scored[best["variant_id"]], best["n"])
        repeats = max(row["repeats"] or 1 for row in rows)
        spread = f"± is the standard deviation over {repeats} repeats." * (repeats > 1)
        yield Figure(
            heading(measure),
            results.facts("leaderboard", ids_of(rows), size, judged=is_graded),
            charts.bars(
                drawn, heading(measure), top=1 if best["task"] and best["metric"] != "recall" else None
            ),
            finding=wording.verdict(rows, results.names) + wording.against_baseline(rows, results.names),
            note=" ".join([wording.meaning(measure, is_graded), spread, left_out(len(kept), len(rows))]),
        )


def comparison(results: Results) -> Iterator[Figure]:
    for (measure,), rows in grouped(results["comparison"], "measure").items():
        tested = [row for row in rows if not row["not_compared"]]
        drawn = [
            Bars(
                f"{row['system_a']} less {row['system_b']}, n = {row['shared']:,}",
                [
                    (
                        Point(row["difference"], row["ci_low"], row["ci_high"]),
                        BLUE if row["p_value"] < results.significance_level else GREY,
                    )
                ],
                f"{row['difference']:+.3f}",
            )
            for row in tested[:MOST_BARS]
        ]
        if drawn:
            clear = [row["difference"] for row in tested if row["p_value"] < results.significance_level]
            yield Figure(
                heading(str(measure)),
                [],
                charts.bars(drawn, f"Difference in {heading(str(measure))}"),
                finding=f"{results.name} is significantly ahead in {sum(gap > 0 for gap in clear)} of "
                f"{wording.counted(len(tested), 'pair')}, and behind in {sum(gap < 0 for gap in clear)}.",
                note=left_out(len(drawn), len(rows)),
            )


def recall_by_cost(results: Results) -> Iterator[Figure]:
    for rows in results.by_board(results["recall_by_cost"]):
        if not any(row["requests"] for row in rows):
            continue
        unknown = [results.label(row["variant_id"]) for row in rows if row["requests"] is None]
        rows = [row for row in rows if row["requests"] is not None]
        asking = [row for row in rows if row["requests"]]
        if all(row["cost_usd"] for row in asking):
            unit, axis, note = "cost_usd", "Cost in US dollars", ""
        else:
            unit = "tokens" if all(row["tokens"] for row in asking) else "requests"
            axis, note = heading(unit), f"A model's price is unknown or zero, so {unit} stand in for money. "
        series = grouped(best_first(results, _with_line(results, rows)), "line")
        lines = {
            str(name): sorted(((row[unit], _point(row)) for row in line), key=lambda each: each[0])
            for (name,), line in [*series.items()][:_MOST_CURVES]
        }
        note += "A line joins a system's values of K. " * any(len(line) > 1 for line in lines.values())
        measure = heading(rows[0]["measure"])
        size = size_of(results.scored[rows[0]["variant_id"]], rows[0]["n"])
        chart = charts.curves(lines, f"{axis}, for {size}", measure)
        if unknown:
            note += f"Left out, since the lists were made elsewhere at an unknown cost: {wording.listed(unknown)}. "
        if any("blends" in results.scored[name]["upstream"] for name in ids_of(rows)):
            note += "A blend's cost includes the validation turns that taught its weights. "
        note += left_out(sum(map(len, lines.values())), len(rows))
        yield Figure(
            f"{measure} against cost", results.facts("recall_by_cost", ids_of(rows)), chart, note=note
        )


def recall_by_k(results: Results) -> Iterator[Figure]:
    for rows in results.by_board(results["recall_by_k"], "model", "cutoff"):
        rows, lines = _with_line(results, rows), {}
        for (name,), line in grouped((row for row in rows if row["k"]), "line").items():
            start = [row for row in rows if row["k"] == 0 and _starts(row, line[0])]
            if len(points := sorted(start + line, key=lambda row: row["k"])) > 1:
                lines[str(name)] = points
        if lines:
            measure = f"Recall@{rows[0]['cutoff']}"
            series = {name: [(row["k"], _point(row)) for row in line] for name, line in lines.items()}
            chart = charts.curves(
                dict([*series.items()][:_MOST_CURVES]), "K, the items retrieved", measure, True
            )
            cells = {
                name: {str(k): (f"{at.value:.3f}", "", 0.0) for k, at in line}
                for name, line in series.items()
            }
            columns = sorted({k for line in cells.values() for k in line}, key=int)
            facts = results.facts(
                "recall_by_k", (row["variant_id"] for line in lines.values() for row in line)
            )
            yield Figure(
                f"{measure} by K",
                facts,
                chart,
                Matrix("K", columns, cells),
                note=left_out(_MOST_CURVES, len(series)),
            )


def recency(results: Results) -> Iterator[Figure]:
    if rows := results["recency"]:
        names = {"older": f"up to {rows[0]['year']}", "recent": f"after {rows[0]['year']}"}
        yield from _two_slices(results, "recency", "Recall@10 by year of release", names)


def with_mentions(results: Results) -> Iterator[Figure]:
    names = {"with_mentions": "an item was named", "no_mentions": "none was"}
    return _two_slices(results, "with_mentions", "Recall@10 with and without mentions", names)


def categories(results: Results) -> Iterator[Figure]:
    for rows in results.by_board(results["slices"], "measure"):
        sizes = {row["slice"]: f"{row['slice'].replace('_', ' ')} ({row['n']:,})" for row in rows}
        if len(sizes) > 1:
            cells = {
                results.label(str(name)): {
                    sizes[row["slice"]]: (f"{row['value']:.3f}", "", row["value"]) for row in own
                }
                for (name,), own in grouped(rows, "variant_id").items()
            }
            title = f"{heading(rows[0]['measure'])} by category"
            yield Figure(
                title, results.facts("slices", ids_of(rows)), matrix=Matrix("", [*sizes.values()], cells)
            )


def grades(results: Results) -> Iterator[Figure]:
    named = {
        "persuasiveness": ("unpersuasive", "partly persuasive", "highly persuasive"),
        "relatedness": ("not comparable", "comparable", "a match"),
        "genre_match": ("no", "yes"),
    }
    for rows in results.by_board(results["grades"], "measure"):
        highest, words = max(row["grade"] or 0 for row in rows), named.get(rows[0]["measure"], ())
        columns: dict[int | None, str] = {
            grade: f"{grade}: {words[grade - 1]}" if len(words) == highest else f"grade {grade}"
            for grade in range(1, highest + 1)
        }
        if any(row["grade"] is None for row in rows):
            columns[None] = "no grade"
        cells = {
            results.label(str(name)): {
                columns[row["grade"]]: share_cell(row["share"], row["outputs"]) for row in own
            }
            for (name,), own in grouped(rows, "variant_id").items()
        }
        yield Figure(
            heading(rows[0]["measure"]),
            results.facts("grades", ids_of(rows)),
            matrix=Matrix("", [*columns.values()], cells),
        )


def _two_slices(results: Results, analysis: str, title: str, names: Mapping[str, str]) -> Iterator[Figure]:
    colours = dict(zip(names, (BLUE, ORANGE), strict=True))
    for board in results.by_board(shortlisted(results, results[analysis])):
        drawn = [
            Bars(
                results.label(str(name)),
                [(_point(row), colours[row["slice"]]) for row in own],
                " / ".join(f"{row['value']:.3f}" for row in own),
            )
            for (name,), own in grouped(best_first(results, board), "variant_id").items()
        ]
        key = {f"{names[row['slice']]} ({row['n']:,})": colours[row["slice"]] for row in board}
        chart = charts.bars(drawn[:MOST_BARS], "Recall@10", key=key)
        yield Figure(
            title, results.facts(analysis, ids_of(board)), chart, note=left_out(MOST_BARS, len(drawn))
        )


def _with_line(results: Results, rows: Sequence[Row]) -> list[Row]:
    """Each row with the name that it shares with the variants that differ from it in K alone."""
    names = wording.variant_names(
        results.boards[results.scored[rows[0]["variant_id"]]["board"],], with_k=False
    )
    return [{**row, "line": names[row["variant_id"]]} for row in rows]


def _starts(at_zero: Row, row: Row) -> bool:
    """At K = 0 the settings of retrieval do not apply, so one such variant starts several lines."""
    own, others = (set(each["swept"].split(", ") if each["swept"] else ()) for each in (at_zero, row))
    return at_zero["system"] == row["system"] and own <= others


def _point(row: Row) -> Point:
    return Point(row["value"], row["ci_low"], row["ci_high"])
