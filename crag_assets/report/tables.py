"""An analysis laid out for reading: a table for each board, with names for ids, and what never varies said once."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from crag_assets.report import wording
from crag_assets.report.figures import Matrix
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


class Cell(NamedTuple):
    text: str
    is_best: bool = False
    is_behind: bool = False
    """Whether it is significantly below the best."""


class TidyTable(NamedTuple):
    facts: list[str]
    headings: list[str]
    numeric: list[bool]
    rows: list[list[Cell]]
    note: str


def tidy_tables(results: Results, analysis: str, rows: list[Row]) -> Iterator[TidyTable]:
    for board in results.by_board(rows):
        ids = [row["variant_id"] for row in board if row.get("variant_id") in results.scored]
        hidden = _NEVER_SHOWN | (_IN_NAME_OR_FACTS if ids else set())
        columns = [
            key for key in board[0] if key not in hidden and any(row[key] is not None for row in board)
        ]
        columns.sort(key=lambda key: key != "variant_id")
        cells = {key: [_cell(results, analysis, row, key) for row in board] for key in columns}
        headings = {key: _HEADINGS.get(key) or wording.heading(key) for key in columns}
        if not ids and "variant_id" in headings:
            headings["variant_id"] = "Variant"
        facts = results.facts(ids) if ids else []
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
            _note([cell for column in cells.values() for cell in column]),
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
        is_behind = standing["p_value"] is not None and standing["p_value"] < 0.05
        return Cell(wording.with_spread(standing), is_ranked and standing["is_best"], is_ranked and is_behind)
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


def _note(cells: list[Cell]) -> str:
    notes = {
        "Bold is the best.": any(cell.is_best for cell in cells),
        "† is significantly below the best (paired bootstrap, p < 0.05, not corrected for the number of tests).": any(
            cell.is_behind for cell in cells
        ),
        "± is the standard deviation over repeats.": any(" ± " in cell.text for cell in cells),
    }
    return " ".join(note for note, applies in notes.items() if applies)
