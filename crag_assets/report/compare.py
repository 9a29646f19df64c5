"""Paired tests between two experiments, on the turns that they share."""

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from crag_assets.errors import CragError
from crag_assets.evaluate.metrics import score_rows, summarise
from crag_assets.experiment.finished import finished_name
from crag_assets.report.comparability import Comparability
from crag_assets.report.query import Row, Warehouse, open_warehouse
from crag_assets.store.home import Home
from crag_assets.store.sql import quote
from crag_assets.store.tables.results import RESAMPLES

_MEASURED = """
    SELECT m.variant_id, m.system, m.task, m.protocol, m.extractor, m.turn_set, m.metric, m.cutoff, m.measure,
        m.is_headline, v.labels, v.upstream
    FROM measures m JOIN variants v USING (variant_id)
    WHERE m.slice = {1} AND if(
        {0} IN (SELECT variant_id FROM metrics) AND contains({0}, '/'),
        m.variant_id = {0}, starts_with(m.variant_id || '/', {0} || '/')
    )
    ORDER BY m.variant_id, m.metric, m.cutoff
"""
_SCORES = """
    SELECT subject_id, dialogue_id, value FROM scores
    WHERE variant_id = {0} AND metric = {1} AND cutoff IS NOT DISTINCT FROM $cutoff
        AND ({2} = 'all' OR list_contains(slices, {2}))
"""
_TESTS = """
    SELECT place, unnest(bootstrap_test(draws_less(a.draws, b.draws), a.dialogues)), a.dialogues
    FROM paired JOIN drawn a ON a.metric = variant_a JOIN drawn b ON b.metric = variant_b
"""


@dataclass(frozen=True, eq=False)
class _Measured:
    """One measure of one variant."""

    row: Row
    scores: pd.DataFrame
    """By `subject_id`."""

    @property
    def name(self) -> str:
        """The same for a system's rows on all turns and on a sample."""
        turn_set = (self.row["turn_set"] or "").partition(" ")[0]
        return re.sub(f"/{turn_set}(?=/|$)", "", self.row["variant_id"])


class _Pairing(NamedTuple):
    a: _Measured
    b: _Measured
    shared: pd.Index
    obstacle: str | None


def compare(
    home: Home, a: str | Path, b: str | Path, measure: str | None = None, part: str = "all"
) -> list[Row]:
    """One row per pair of variants and measure: A less B, over the slice `part` of the turns that both scored.

    A side is an experiment's name, its file, a `variant_id`, or the start of some, such as `rd/big` for
    `rd/big/sample_big`. A pair whose labels differ has no figures, and the cause in `not_compared`.
    If that holds for every pair, the cause is raised as a `CragError`.
    """
    first, second = _side_name(home, str(a)), _side_name(home, str(b))
    with open_warehouse(home) as opened:
        left, right = (_measured(opened, name, measure, part) for name in (first, second))
        pairings = _widest(opened, _counterparts(left, right, first, second))
        if all(each.obstacle for each in pairings):
            raise CragError(f"{first} and {second} cannot be compared: {pairings[0].obstacle}.")
        return _tested(opened, pairings)


def _side_name(home: Home, source: str) -> str:
    name, slash, rest = (source, "", "") if source.lower().endswith(".toml") else source.partition("/")
    return finished_name(home, name) + slash + rest


def _measured(opened: Warehouse, name: str, measure: str | None, part: str) -> list[_Measured]:
    def measures(part: str) -> list[Row]:
        return opened.rows(_MEASURED.format(quote(name), quote(part)))

    def scores(row: Row) -> pd.DataFrame:
        sql = _SCORES.format(*map(quote, (row["variant_id"], row["metric"], part)))
        return opened.connection.execute(sql, {"cutoff": row["cutoff"]}).df().set_index("subject_id")

    if not (rows := measures(part)):
        if measures("all"):
            raise CragError(f"{name} has no slice '{part}'. `crag sql slices` lists them.")
        raise CragError(f"'{name}' has no metrics. `crag sql leaderboard` lists the variants that have.")
    chosen = [row for row in rows if (row["measure"] == measure.lower() if measure else row["is_headline"])]
    if not chosen:
        known = ", ".join(dict.fromkeys(row["measure"] for row in rows))
        raise CragError(f"{name} has no measure '{measure}'. Name one of these with --measure: {known}.")
    whole = [
        f"{row['variant_id']}/" for row in chosen if not row["task"] and row["turn_set"].startswith("full")
    ]

    def is_repeated(row: Row) -> bool:
        """CRAG's systems are scored again on a sample from the same lists, which adds nothing here."""
        system, found, _ = f"{row['variant_id']}/".rpartition("/sample/")
        return bool(found) and any(name.startswith(f"{system}/") for name in whole)

    return [_Measured(row, scores(row)) for row in chosen if not is_repeated(row)]


def _counterparts(
    left: list[_Measured], right: list[_Measured], first: str, second: str
) -> list[tuple[_Measured, _Measured]]:
    """Each variant meets its namesake; failing that, the variants of its system; failing that, the systems that
    only the other side has; and failing that, all of the other side's."""
    pairs = [(a, b) for a, b in product(left, right) if a.name != b.name]
    if first == second or not pairs:
        raise CragError(f"{first} and {second} are the same results. Name two that differ.")
    for fact in ("task", "protocol", "measure"):
        if not (alike := [(a, b) for a, b in pairs if a.row[fact] == b.row[fact]]):
            ours, theirs = (
                ", ".join(dict.fromkeys(each.row[fact] or "CRAG's" for each in side))
                for side in zip(*pairs, strict=True)
            )
            raise CragError(
                f"{first} and {second} cannot be compared: they have no {fact} in common ({ours} against {theirs})."
            )
        pairs = alike
    matched = {each for a, b in pairs if a.row["system"] == b.row["system"] for each in (a, b)}

    def distance(a: _Measured, b: _Measured) -> int:
        if a.row["system"] == b.row["system"]:
            return a.name.partition("/")[2] != b.name.partition("/")[2]
        return 2 + (a in matched or b in matched)

    nearest: dict[_Measured, int] = {}
    for pair in pairs:
        for each in pair:
            nearest[each] = min(distance(*pair), nearest.get(each, 3))
    return [(a, b) for a, b in pairs if distance(a, b) in (nearest[a], nearest[b])]


def _widest(opened: Warehouse, pairs: list[tuple[_Measured, _Measured]]) -> list[_Pairing]:
    """A system that was scored on all turns and again on a sample meets each other system once."""
    comparability = Comparability(opened)
    found = defaultdict(list)
    for a, b in pairs:
        shared = a.scores.index.intersection(b.scores.index).sort_values()
        unshared = f"they share no turn or question ({len(a.scores):,} against {len(b.scores):,})"
        obstacle = next(comparability.obstacles(a.row, b.row), None if len(shared) else unshared)
        found[a.row["measure"], a.name, b.name].append(_Pairing(a, b, shared, obstacle))
    return [
        max(each, key=lambda one: (len(one.shared), not one.obstacle, len(one.a.scores) + len(one.b.scores)))
        for _, each in sorted(found.items())
    ]


def _tested(opened: Warehouse, pairings: list[_Pairing]) -> list[Row]:
    """Pairs on the same turns are resampled together, by the code that resamples an experiment's own scores."""
    rows, together = [], defaultdict(list)
    for place, (a, b, shared, obstacle) in enumerate(pairings):
        names = {
            "measure": a.row["measure"],
            "variant_a": a.row["variant_id"],
            "variant_b": b.row["variant_id"],
        }
        figures = dict.fromkeys(("value_a", "value_b", "difference", "ci_low", "ci_high", "p_value"))
        sizes = {"shared": len(shared), "n_a": len(a.scores), "n_b": len(b.scores), "dialogues": None}
        rows.append({**names, **figures, **sizes, "not_compared": obstacle})
        if not obstacle:
            together[names["measure"], tuple(shared)].append(place)
    for places in together.values():
        first, _, shared, _ = pairings[places[0]]
        sides = {each for place in places for each in pairings[place][:2]}
        values = {each.row["variant_id"]: each.scores.loc[shared, "value"] for each in sides}
        measures = {(variant_id, None): each for variant_id, each in values.items()}
        scores = score_rows(shared.tolist(), first.scores.loc[shared, "dialogue_id"].tolist(), measures)
        paired = [{"place": place, **rows[place]} for place in places]
        opened.connection.register("drawn", summarise(scores).side_tables[RESAMPLES])
        opened.connection.register("paired", pa.Table.from_pylist(paired))
        for test in opened.rows(_TESTS):
            row = rows[test.pop("place")]
            ours, theirs = (float(values[row[side]].mean()) for side in ("variant_a", "variant_b"))
            row.update(test, value_a=ours, value_b=theirs, difference=ours - theirs)
    return rows
