"""Lays out an analysis for reading: one table for each board, with names for ids and constant columns as a caption."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from crag_assets.report import wording
from crag_assets.report.figures import OUTCOMES, Matrix
from crag_assets.report.formats import is_number, shown
from crag_assets.report.query import Row
from crag_assets.report.results import Results

_IN_NAME_OR_FACTS = {
    "system",
    "model",
    "mode",
    "k",
    "ending",
    "l2_penalty",
    "swept",
    "protocol",
    "turn_set",
    "repeats",
}
_NEVER_SHOWN = {"experiment", "board", "place", "ci_high", "spread", "variant_a", "variant_b"}
_MAY_BE_SAID_ONCE = {"n", "dialogues", "year", "cutoff", "failed", "shared", "n_a", "n_b"}
_HEADINGS = {
    "variant_id": "System",
    "ci_low": "95% interval",
    "p_value": "p",
    "cost_usd": "Cost ($)",
    "retrieval_rank": "Rank in the prompt",
    "n": "n",
    **{f"{name}_{side}": f"{name} {side.upper()}" for name in ("value", "n") for side in "ab"},
    "system_a": "A",
    "system_b": "B",
}
_IN_A_PAPER = ("Recall@5", "Recall@10", "Recall@20", "NDCG@10")
_SPREAD = "± is the standard deviation over repeats."
_MOST_SYSTEMS_ACROSS = 4


class Cell(NamedTuple):
    text: str
    is_best: bool = False
    is_marked: bool = False
    """Whether it differs significantly from the baseline, or without one from the best."""


class TidyTable(NamedTuple):
    facts: list[str]
    headings: list[str]
    numeric: list[bool]
    rows: list[list[Cell]]
    note: str


def tidy_tables(results: Results, analysis: str, rows: list[Row]) -> Iterator[TidyTable]:
    for board in results.by_board(rows):
        ids = [row["variant_id"] for row in board if row.get("variant_id") in results.scored]
        if analysis == "miss_counts":
            yield matrix_table(_outcomes(results, board), results.facts(analysis, ids))
            continue
        hidden = _NEVER_SHOWN | (_IN_NAME_OR_FACTS if ids else set())
        columns = [
            key for key in board[0] if key not in hidden and any(row[key] is not None for row in board)
        ]
        columns.sort(key=lambda key: key != "variant_id")
        cells = {key: [_cell(results, analysis, row, key) for row in board] for key in columns}
        headings = {key: _HEADINGS.get(key) or wording.heading(key) for key in columns}
        if not ids and "variant_id" in headings:
            headings["variant_id"] = "Variant"
        facts = results.facts(analysis, ids) if ids else _of_stages(results, analysis, board)
        for key in columns[1:-1] + [key for key in columns[-1:] if key in _MAY_BE_SAID_ONCE]:
            may_go = key in _MAY_BE_SAID_ONCE or key in ("measure", "baseline", "dataset", "extractor")
            if may_go and len({*cells[key]}) == 1:
                text = cells.pop(key)[0].text
                if key == "measure" and "value" in headings:
                    headings["value"] = text
                elif (key, text) != ("failed", "0") and not (key == "n" and ids):
                    facts.append(f"{headings[key]}: {text}")
        yield TidyTable(
            facts,
            [headings[key] for key in cells],
            [any(is_number(row[key]) for row in board) for key in cells],
            [[*row] for row in zip(*cells.values(), strict=True)],
            _note(results, ids, [cell for column in cells.values() for cell in column]),
        )


def abridged(tidy: TidyTable) -> TidyTable:
    """A table of all measures as a paper prints it: the usual cut-offs, and means without their spreads."""
    cut = [text for text in tidy.headings if re.fullmatch(r"(Recall|NDCG)@\d+", text)]
    dropped = {*cut} - {*_IN_A_PAPER} if len(cut) > len(_IN_A_PAPER) else set()
    kept = [at for at, text in enumerate(tidy.headings) if text not in dropped]
    return TidyTable(
        tidy.facts,
        [tidy.headings[at] for at in kept],
        [tidy.numeric[at] for at in kept],
        [
            [row[0], *(row[at]._replace(text=row[at].text.partition(" ± ")[0]) for at in kept[1:])]
            for row in tidy.rows
        ],
        tidy.note.removesuffix(_SPREAD).strip(),
    )


def _of_stages(results: Results, analysis: str, rows: list[Row]) -> list[str]:
    """Rows that name no variant, as in `cost`, are of the whole experiment. A comparison is of two."""
    ids = [row["variant_id"] for row in rows if "variant_id" in row] or [*results.scored]
    return [] if analysis == "comparison" else results.repeats_fact(analysis, ids)


def _outcomes(results: Results, rows: list[Row]) -> Matrix:
    """Shares by system and outcome. A few systems go across, since they take less room than the outcomes."""
    shares: dict[tuple[str, str], float] = {}
    for row in sorted(rows, key=lambda row: [*OUTCOMES].index(row["outcome"])):
        outcome = wording.heading(row["outcome"]).replace("another step", row["stage"] or "")
        key = shown(results.label(row["variant_id"])), shown(outcome)
        shares[key] = shares.get(key, 0) + row["share"]
    systems = [*dict.fromkeys(shown(results.label(row["variant_id"])) for row in rows)]
    outcomes = [*dict.fromkeys(outcome for _, outcome in shares)]

    def cell(system: str, outcome: str) -> tuple[str, str, float]:
        return f"{shares.get((system, outcome), 0):.1%}", "", 0

    if len(systems) <= _MOST_SYSTEMS_ACROSS:
        return Matrix(
            "Targets", systems, {each: {name: cell(name, each) for name in systems} for each in outcomes}
        )
    return Matrix(
        "System", outcomes, {name: {each: cell(name, each) for each in outcomes} for name in systems}
    )


def matrix_table(matrix: Matrix, facts: list[str]) -> TidyTable:
    rows = [
        [Cell(name), *(Cell(cells[column][0] if column in cells else "") for column in matrix.columns)]
        for name, cells in matrix.rows.items()
    ]
    return TidyTable(
        facts, [matrix.corner, *matrix.columns], [False] + [True] * len(matrix.columns), rows, ""
    )


def _cell(results: Results, analysis: str, row: Row, key: str) -> Cell:
    value, name = row[key], row.get("variant_id", "")
    measure = row["measure"] if (analysis, key) == ("leaderboard", "value") else key
    if analysis in ("leaderboard", "all_measures") and (standing := results.standings.get((name, measure))):
        is_ranked = not measure.startswith("memories") and len(results.boards[standing["board"],]) > 1
        is_marked = standing["differs" if standing["baseline"] else "is_behind"]
        return Cell(wording.with_spread(standing), is_ranked and standing["is_best"], is_ranked and is_marked)
    return Cell("" if value is None else _text(results, row, key, value))


def _text(results: Results, row: Row, key: str, value: Any) -> str:
    if key in ("variant_id", "baseline"):
        return shown(results.label(value))
    if key == "ci_low":
        return f"{value:.3f} to {row['ci_high']:.3f}"
    if key == "p_value":
        return wording.p_value(value, row["dialogues"])
    if key == "measure":
        return shown(wording.heading(value))
    if key == "evidence":
        return shown(results.with_names(value))
    if key == "value":
        return wording.with_spread({"spread": None, **row})
    if key == "share":
        return f"{value:.1%}"
    if isinstance(value, float):
        return f"{value:.{4 if key == 'cost_usd' else 3}f}"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:,}" if isinstance(value, int) and key != "year" else shown(value)


def _note(results: Results, ids: list[str], cells: list[Cell]) -> str:
    baseline = next(
        (name for name in ids if results.baseline in (name, results.scored[name]["system"])), None
    )
    against = (
        f"differs significantly from {shown(results.label(baseline))}"
        if baseline
        else "is significantly below the best"
    )
    test = f"paired bootstrap, p < {results.significance_level:g}, not corrected for the number of tests"
    is_ranked = any(cell.is_best for cell in cells)
    notes = {
        "Bold is the best.": is_ranked,
        f"† {against} ({test}).": any(cell.is_marked for cell in cells) or (is_ranked and baseline),
        _SPREAD: any(" ± " in cell.text for cell in cells),
    }
    return " ".join(note for note, applies in notes.items() if applies)
