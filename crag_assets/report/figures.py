"""From the analyses' rows to figures."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from crag_assets.report import charts, wording
from crag_assets.report.charts import BLUE, GREEN, GREY, ORANGE, PINK, PURPLE, Bars, Chart, Point
from crag_assets.report.query import Row
from crag_assets.report.results import Results, grouped, size_of
from crag_assets.report.wording import heading

_MOST_BARS = 24
_MOST_CURVES = 12
_MAP_RANKS = 20
_UNJUDGED = ("recall", "evidence_recall", "f1")
_OUTCOMES = {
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
    chart: Chart | None = None
    matrix: Matrix | None = None
    finding: str = ""
    """What it shows, in a sentence that stands above it."""
    note: str = ""


def leaderboard(results: Results) -> Iterator[Figure]:
    headlines = [row for row in results.standings.values() if row["is_headline"]]
    for rows in results.by_board(headlines, "measure"):
        best, measure = rows[0], rows[0]["measure"]
        kept = [row for row in rows if row is best or row["variant_id"] in results.shortlist][:_MOST_BARS]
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
            results.facts(_ids(rows), size, judged=is_graded),
            charts.bars(
                drawn, heading(measure), top=1 if best["task"] and best["metric"] != "recall" else None
            ),
            finding=wording.verdict(rows, results.names),
            note=" ".join([wording.meaning(measure, is_graded), spread, _left_out(len(kept), len(rows))]),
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
                        BLUE if row["p_value"] < 0.05 else GREY,
                    )
                ],
                f"{row['difference']:+.3f}",
            )
            for row in tested[:_MOST_BARS]
        ]
        if drawn:
            clear = [row["difference"] for row in tested if row["p_value"] < 0.05]
            yield Figure(
                heading(str(measure)),
                [],
                charts.bars(drawn, f"Difference in {heading(str(measure))}"),
                finding=f"{results.name} is significantly ahead in {sum(gap > 0 for gap in clear)} of "
                f"{wording.counted(len(tested), 'pair')}, and behind in {sum(gap < 0 for gap in clear)}.",
                note=_left_out(len(drawn), len(rows)),
            )


def miss_counts(results: Results) -> Iterator[Figure]:
    for rows in results.by_board(results["miss_counts"]):
        shares: dict[str, dict[str, float]] = {}
        for row in _best_first(results, _shortlisted(results, rows)):
            own = shares.setdefault(results.label(row["variant_id"]), {})
            own[row["outcome"]] = own.get(row["outcome"], 0) + row["share"]
        key = {
            name: colour for name, colour in _OUTCOMES.items() if any(name in own for own in shares.values())
        }
        chart = charts.stacks(dict([*shares.items()][:_MOST_BARS]), "Share of targets", key)
        note = _left_out(min(len(shares), _MOST_BARS), len({*_ids(rows)}))
        yield Figure("What became of the targets", results.facts(_ids(rows)), chart, note=note)


def recall_by_cost(results: Results) -> Iterator[Figure]:
    for rows in results.by_board(results["recall_by_cost"]):
        if not any(row["requests"] for row in rows):
            continue
        asking = [row for row in rows if row["requests"]]
        if all(row["cost_usd"] for row in asking):
            unit, axis, note = "cost_usd", "Cost in US dollars", ""
        else:
            unit = "tokens" if all(row["tokens"] for row in asking) else "requests"
            axis, note = heading(unit), f"A model's price is unknown or zero, so {unit} stand in for money. "
        series = grouped(_best_first(results, _with_line(results, rows)), "line")
        lines = {
            str(name): sorted(((row[unit], _point(row)) for row in line), key=lambda each: each[0])
            for (name,), line in [*series.items()][:_MOST_CURVES]
        }
        note += "A line joins a system's values of K. " * any(len(line) > 1 for line in lines.values())
        measure = heading(rows[0]["measure"])
        size = size_of(results.scored[rows[0]["variant_id"]], rows[0]["n"])
        chart = charts.curves(lines, f"{axis}, for {size}", measure)
        note += _left_out(sum(map(len, lines.values())), len(rows))
        yield Figure(f"{measure} against cost", results.facts(_ids(rows)), chart, note=note)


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
            facts = results.facts(row["variant_id"] for line in lines.values() for row in line)
            yield Figure(
                f"{measure} by K",
                facts,
                chart,
                Matrix("K", columns, cells),
                note=_left_out(_MOST_CURVES, len(series)),
            )


def recency(results: Results) -> Iterator[Figure]:
    if rows := results["recency"]:
        names = {"older": f"up to {rows[0]['year']}", "recent": f"after {rows[0]['year']}"}
        yield from _two_slices(results, rows, "Recall@10 by year of release", names)


def with_mentions(results: Results) -> Iterator[Figure]:
    names = {"with_mentions": "an item was named", "no_mentions": "none was"}
    return _two_slices(results, results["with_mentions"], "Recall@10 with and without mentions", names)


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
            yield Figure(title, results.facts(_ids(rows)), matrix=Matrix("", [*sizes.values()], cells))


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
                columns[row["grade"]]: _share(row["share"], row["outputs"]) for row in own
            }
            for (name,), own in grouped(rows, "variant_id").items()
        }
        yield Figure(
            heading(rows[0]["measure"]),
            results.facts(_ids(rows)),
            matrix=Matrix("", [*columns.values()], cells),
        )


def rank_maps(results: Results) -> Iterator[Figure]:
    for rows in results.by_board(results["rank_confusion"], "variant_id", "reranked"):
        name, counts = (
            rows[0]["variant_id"],
            {(row["retrieval_rank"], row["final_rank"]): row["items"] for row in rows},
        )
        size = min(_MAP_RANKS, max(max(row, column or 0) for row, column in counts))
        reflected = "reflections" in results.scored[name]["upstream"]
        down = "Rank in the prompt" + ",\nafter reflection" * reflected
        across = "Rank after the rerank" if rows[0]["reranked"] else "Rank in the LLM's list"
        total, lost = sum(counts.values()), sum(count for (_, rank), count in counts.items() if not rank)
        same = sum(count for (row, column), count in counts.items() if row == column)
        yield Figure(
            f"{results.label(name)}: {'reranked' if rows[0]['reranked'] else 'not reranked'}",
            results.facts([name]),
            charts.rank_map(counts, size, down, across),
            finding=f"Of {total:,} items in the prompts, {same:,} kept their rank, {total - same - lost:,} moved "
            f"and {lost:,} were left out.",
            note=f"“out” holds the items that were left out{f', or ranked below {size}' * (size == _MAP_RANKS)}.",
        )


def confusions(results: Results) -> Iterator[Figure]:
    main = {results.scored[name]["k"] for name in results.shortlist if results.scored[name]["is_main"]}
    reflected = [row for row in results["reflection_confusion"] if row["k"] in main]
    words: dict[object, str] = {
        "target": "Really recommended",
        "not a target": "Any other item",
        "passed over": "no verdict, so dropped",
        "same item": "Both found the same item",
        "different items": "They found different items",
        "char only": "Only spelling found one",
        "word only": "Only words found one",
        "neither": "Neither found one",
        "both": "the item of both",
        "char": "the item by spelling",
        "word": "the item by words",
        "none": "no item",
        **dict(
            zip(
                range(-2, 3),
                ("very negative", "negative", "neutral", "positive", "very positive"),
                strict=True,
            )
        ),
    }
    for title, rows, across, down, count, note in (
        (
            "Did reflection keep the right items?",
            *(reflected, "verdict", "truth", "items"),
            "The LLM judged whether each retrieved item suits the dialogue (columns). Only kept items reach its "
            "prompt. Rows say whether a person went on to recommend that item.",
        ),
        (
            "How were titles linked to items?",
            *(results["linking_confusion"], "verdict", "matches", "mentions"),
            "Each title that the LLM read in a dialogue was looked up by its spelling and by its words (rows). "
            "Columns say which item it was then linked to.",
        ),
        (
            "Did the LLM read likes correctly?",
            *(results["attitude_confusion"], "attitude", "label", "items"),
            "Rows are what the person said of an item on a form, afterwards. Columns are the attitude that the "
            "LLM read in their words.",
        ),
    ):
        for (name,), own in grouped(rows, "variant_id").items():
            columns = {value: words.get(value, str(value)) for value in sorted({row[across] for row in own})}
            cells = {
                words.get(key, heading(str(key))): dict.fromkeys(columns.values(), _share(0, 0))
                | {columns[row[across]]: _share(row["share"], row[count]) for row in line}
                for (key,), line in grouped(own, down).items()
            }
            facts = results.stage_facts([str(name)], f"{sum(row[count] for row in own):,} {count}")
            matrix = Matrix("", [*columns.values()], cells)
            yield Figure(title, [*facts, f"variant {name}"], matrix=matrix, note=note)


def habits(results: Results) -> Iterator[Figure]:
    for analysis, title, axis, names in (
        (
            "copying",
            "Retrieved items in the final list",
            "Share of the items in the prompt",
            {"copied": "anywhere", "in_place": "at the same rank"},
        ),
        (
            "invented_titles",
            "Titles outside the catalogue",
            "Share of the listed titles",
            {"outside_catalog": "a known item", "unmatched": "no known item"},
        ),
        (
            "popularity_bias",
            "Popularity and coverage, top 10",
            "Share",
            {
                "in_head": "of the lists, from the most liked tenth",
                "coverage": "of the catalogue, ever shown",
            },
        ),
    ):
        colours = dict(zip(names, (BLUE, ORANGE), strict=True))
        for rows in results.by_board(_shortlisted(results, results[analysis])):
            drawn = [
                Bars(
                    results.label(row["variant_id"]),
                    [(Point(row[key]), colours[key]) for key in names],
                    " / ".join(f"{row[key]:.1%}" for key in names),
                )
                for row in rows[:_MOST_BARS]
            ]
            people = rows[0].get("targets_in_head")
            note = "" if people is None else f"People's own replies take {people:.0%} from that tenth. "
            chart = charts.bars(drawn, axis, 1, {names[key]: colours[key] for key in names})
            yield Figure(
                title, results.facts(_ids(rows)), chart, note=note + _left_out(len(drawn), len(rows))
            )


def attributes(results: Results) -> Iterator[Figure]:
    sizes = {row["variant_id"]: row["subjects"] for row in results["memory_attributes"]}
    for (name,), rows in grouped(results["memory_top_attributes"], "variant_id").items():
        drawn = [Bars(row["name"], [(Point(row["share"]), BLUE)], f"{row['share']:.0%}") for row in rows]
        facts = [*results.stage_facts([str(name)], f"{sizes[name]:,} annotated"), f"variant {name}"]
        yield Figure(
            f"Attributes of each {rows[0]['kind']}", facts, charts.bars(drawn, "Share that have it", 1)
        )


def cost(results: Results) -> Iterator[Figure]:
    for (model,), rows in grouped(results["cost"], "model").items():
        askers = [name for name, asked in results.askers.items() if model in asked["models"]]
        facts = results.stage_facts(askers, f"{sum(row['requests'] for row in rows):,} requests", str(model))
        drawn = [
            Bars(
                heading(wording.STAGES.get(row["stage"]) or row["stage"])
                + (f", {wording.dollars(row['cost_usd'])}" if row["cost_usd"] else ""),
                [(Point(row["prompt_tokens"]), BLUE), (Point(row["completion_tokens"]), ORANGE)],
                f"{row['prompt_tokens']:,} / {row['completion_tokens']:,}",
            )
            for row in rows
        ]
        yield Figure(
            "Tokens by stage", facts, charts.bars(drawn, "Tokens", key={"read": BLUE, "written": ORANGE})
        )


def _two_slices(results: Results, rows: list[Row], title: str, names: Mapping[str, str]) -> Iterator[Figure]:
    colours = dict(zip(names, (BLUE, ORANGE), strict=True))
    for board in results.by_board(_shortlisted(results, rows)):
        drawn = [
            Bars(
                results.label(str(name)),
                [(_point(row), colours[row["slice"]]) for row in own],
                " / ".join(f"{row['value']:.3f}" for row in own),
            )
            for (name,), own in grouped(_best_first(results, board), "variant_id").items()
        ]
        key = {f"{names[row['slice']]} ({row['n']:,})": colours[row["slice"]] for row in board}
        chart = charts.bars(drawn[:_MOST_BARS], "Recall@10", key=key)
        yield Figure(title, results.facts(_ids(board)), chart, note=_left_out(_MOST_BARS, len(drawn)))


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


def _best_first(results: Results, rows: Iterable[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: -results.standings[row["variant_id"], "recall@10"]["value"])


def _left_out(shown: int, total: int) -> str:
    return f"It shows {shown} of {total} variants; the table has them all." if shown < total else ""


def _shortlisted(results: Results, rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if row["variant_id"] in results.shortlist]


def _ids(rows: Sequence[Row]) -> list[str]:
    return [row["variant_id"] for row in rows]


def _point(row: Row) -> Point:
    return Point(row["value"], row["ci_low"], row["ci_high"])


def _share(share: float, count: int) -> tuple[str, str, float]:
    return f"{share:.1%}", f"{count:,}", share
