"""Figures of what the steps did: where they lost targets, what they judged and listed, and what they cost."""

from collections.abc import Iterator

from crag_assets.report import charts, wording
from crag_assets.report.charts import BLUE, ORANGE, Bars, Point
from crag_assets.report.figures import (
    MOST_BARS,
    OUTCOMES,
    Figure,
    Matrix,
    best_first,
    ids_of,
    left_out,
    share_cell,
    shortlisted,
)
from crag_assets.report.results import Results, grouped
from crag_assets.report.wording import heading

_MAP_RANKS = 20


def miss_counts(results: Results) -> Iterator[Figure]:
    for rows in results.by_board(results["miss_counts"]):
        shares: dict[str, dict[str, float]] = {}
        for row in best_first(results, shortlisted(results, rows)):
            own = shares.setdefault(results.label(row["variant_id"]), {})
            own[row["outcome"]] = own.get(row["outcome"], 0) + row["share"]
        key = {
            name: colour for name, colour in OUTCOMES.items() if any(name in own for own in shares.values())
        }
        chart = charts.stacks(dict([*shares.items()][:MOST_BARS]), "Share of targets", key)
        note = left_out(min(len(shares), MOST_BARS), len({*ids_of(rows)}))
        yield Figure(
            "What became of the targets", results.facts("miss_counts", ids_of(rows)), chart, note=note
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
            results.facts("rank_confusion", [name]),
            charts.rank_map(counts, size, down, across),
            finding=f"Of {total:,} items in the prompts, {same:,} kept their rank, {total - same - lost:,} moved "
            f"and {lost:,} were left out.",
            note=f"“out” holds the items that were left out{f', or ranked below {size}' * (size == _MAP_RANKS)}.",
        )


def confusions(results: Results) -> Iterator[Figure]:
    main = {results.scored[name]["k"] for name in results.shortlist if results.scored[name]["is_main"]}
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
    for title, analysis, across, down, count, note in (
        (
            "Did reflection keep the right items?",
            *("reflection_confusion", "verdict", "truth", "items"),
            "The LLM judged whether each retrieved item suits the dialogue (columns). Only kept items reach its "
            "prompt. Rows say whether a person went on to recommend that item.",
        ),
        (
            "How were titles linked to items?",
            *("linking_confusion", "verdict", "matches", "mentions"),
            "Each title that the LLM read in a dialogue was looked up by its spelling and by its words (rows). "
            "Columns say which item it was then linked to.",
        ),
        (
            "Did the LLM read likes correctly?",
            *("attitude_confusion", "attitude", "label", "items"),
            "Rows are what the person said of an item on a form, afterwards. Columns are the attitude that the "
            "LLM read in their words.",
        ),
    ):
        rows = [
            row
            for row in results.without_later_repeats(results[analysis])
            if "k" not in row or row["k"] in main
        ]
        for (name,), own in grouped(rows, "variant_id").items():
            columns = {value: words.get(value, str(value)) for value in sorted({row[across] for row in own})}
            cells = {
                words.get(key, heading(str(key))): dict.fromkeys(columns.values(), share_cell(0, 0))
                | {columns[row[across]]: share_cell(row["share"], row[count]) for row in line}
                for (key,), line in grouped(own, down).items()
            }
            facts = results.stage_facts(
                analysis,
                [str(name)],
                wording.counted(sum(row[count] for row in own), count.removesuffix("s")),
            )
            matrix = Matrix("", [*columns.values()], cells)
            yield Figure(title, [*facts, results.label(str(name))], matrix=matrix, note=note)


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
        for rows in results.by_board(shortlisted(results, results[analysis])):
            drawn = [
                Bars(
                    results.label(row["variant_id"]),
                    [(Point(row[key]), colours[key]) for key in names],
                    " / ".join(f"{row[key]:.1%}" for key in names),
                )
                for row in rows[:MOST_BARS]
            ]
            people = rows[0].get("targets_in_head")
            note = "" if people is None else f"People's own replies take {people:.0%} from that tenth. "
            chart = charts.bars(drawn, axis, 1, {names[key]: colours[key] for key in names})
            yield Figure(
                title,
                results.facts(analysis, ids_of(rows)),
                chart,
                note=note + left_out(len(drawn), len(rows)),
            )


def attributes(results: Results) -> Iterator[Figure]:
    sizes = {row["variant_id"]: row["subjects"] for row in results["memory_attributes"]}
    commonest = results.without_later_repeats(results["memory_top_attributes"])
    for (name,), rows in grouped(commonest, "variant_id").items():
        drawn = [Bars(row["name"], [(Point(row["share"]), BLUE)], f"{row['share']:.0%}") for row in rows]
        facts = [
            *results.stage_facts("memory_top_attributes", [str(name)], f"{sizes[name]:,} annotated"),
            results.label(str(name)),
        ]
        yield Figure(
            f"Attributes of each {rows[0]['kind']}", facts, charts.bars(drawn, "Share that have it", 1)
        )


def cost(results: Results) -> Iterator[Figure]:
    for (model,), rows in grouped(results["cost"], "model").items():
        variants = [name for name, asked in results.llm_variants.items() if model in asked["models"]]
        facts = results.stage_facts(
            "cost", variants, wording.counted(sum(row["requests"] for row in rows), "request"), str(model)
        )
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
