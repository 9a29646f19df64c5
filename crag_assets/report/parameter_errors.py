"""Error messages that say which parameter of a named analysis matches nothing."""

import difflib
from collections.abc import Callable, Mapping
from typing import Any

from crag_assets.errors import CragError
from crag_assets.store.sql import quote

Select = Callable[[str], list[dict[str, Any]]]
"""Runs a query on the experiments in view."""

_VALUES = {
    **dict.fromkeys(
        "ab", "SELECT unnest([experiment, variant_id]) AS known FROM stages WHERE stage = 'mentions'"
    ),
    "baseline": "SELECT unnest([system, variant_id]) AS known FROM measures",
    "cutoff": "SELECT cutoff AS known FROM metrics",
    "k": "SELECT unnest([k::TEXT, 'all']) AS known FROM lineages WHERE k > 0",
    "measure": "SELECT measure AS known FROM measures",
    "slice": "SELECT slice AS known FROM metrics",
    "variants": "SELECT variant_id AS known FROM variants WHERE upstream['metrics'] = variant_id",
}
_MOST_LISTED = 12


def require_variants(select: Select, given: Mapping[str, Any]) -> None:
    """One misspelt name in a list would leave rows, and so go unnoticed."""
    if given.get("variants") is not None:
        _require(select, "variants", str(given["variants"]).split(","))


def explain_no_rows(select: Select, analysis: str, given: Mapping[str, Any]) -> CragError:
    for name in sorted(given.keys() & _VALUES.keys() - {"variants"}):
        _require(select, name, [str(given[name])])
    assigned = " and ".join(f"{name}={str(value)[:80]}" for name, value in given.items())
    cause = _why_not_scored(select, str(given["turn"])) if "turn" in given else "Try other values, or none."
    return CragError(f"{analysis} has no rows for {assigned}. {cause}")


def _require(select: Select, name: str, values: list[str]) -> None:
    rows = select(f"SELECT DISTINCT known FROM ({_VALUES[name]}) WHERE known IS NOT NULL ORDER BY known")
    known = [str(row["known"]) for row in rows]
    for value in values:
        if (value.lower() if name == "measure" else value) not in known:
            near = difflib.get_close_matches(value, known, _MOST_LISTED, 0)
            listed = ", ".join(known if len(known) <= _MOST_LISTED else near)
            hint = f"{'It can be' if len(near) == len(known) else 'The nearest are'}: {listed}."
            raise CragError(
                f"{name}={value[:80]} matches nothing. {hint if known else 'These results have no value for it.'}"
            )


def _why_not_scored(select: Select, turn_id: str) -> str:
    [turn] = select(f"""
        SELECT
            (SELECT min(split) FROM turns WHERE turn_id = {quote(turn_id)}) AS split,
            (SELECT list(DISTINCT split) FROM metrics) AS scored,
            EXISTS (FROM targets WHERE turn_id = {quote(turn_id)}) AS has_target
    """)
    cure = '`crag sql "SELECT DISTINCT subject_id FROM scores"` lists the ids that were scored.'
    if turn["split"] is None:
        return f"Nothing that it covers has that id. {cure}"
    if turn["split"] not in (turn["scored"] or []):
        use = {"train": " It serves training.", "validation": " It serves tuning."}.get(turn["split"], "")
        return f"That turn is in the {turn['split']} split, which is not scored.{use} {cure}"
    if turn["has_target"]:
        return f"That turn is outside the sample on which these variants were scored. {cure}"
    return f"That turn recommends no new item, so it is not scored. {cure}"
