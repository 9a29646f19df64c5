"""One experiment's analyses, each run once, and the conditions that are printed beside each figure and table.

A board is a group of variants that were scored on the same turns by the same rules, and so may be compared.
"""

import json
import re
from collections.abc import Iterable
from functools import cached_property

from crag_assets.errors import CragError
from crag_assets.report.query import Row, Warehouse
from crag_assets.report.wording import counted, of_repeats, stage_name, variant_names

_SHOWN_IN_FULL = 12
"""A board with more variants than this is drawn at one K only."""
_SCORED = """
    SELECT
        v.variant_id, v.dataset, v.split, v.protocol, v.turn_set, v.extractor, v.system, v.model, v.mode, v.k, v.ending,
        v.l2_penalty, v.swept, v.labels ->> 'order' AS "order",
        v.labels ->> 'annotator' AS annotator, v.labels ->> 'granularity' AS granularity,
        v.labels ->> 'task' AS task, (v.labels ->> 'self_judged')::BOOLEAN AS self_judged, v.upstream,
        board, n, repeats, coalesce(v.k = 0 OR at_main_k OR l.k IS NULL, true) AS is_main
    FROM variants v
    JOIN (SELECT variant_id, board, max(n) AS n, coalesce(max(repeats), 1) AS repeats FROM measures GROUP BY ALL)
        USING (variant_id)
    LEFT JOIN lineages l USING (variant_id)
    ORDER BY split_part(v.turn_set, ',', 1) <> 'sample', v.protocol <> 'default', board, v.variant_id
"""
_STANDINGS = """
    WITH overall AS (FROM measures WHERE slice = 'all'),
    leaders AS (SELECT DISTINCT ON (board, measure) * FROM overall ORDER BY value DESC, variant_id),
    baselines AS (FROM overall WHERE getvariable('baseline')::TEXT IN (system, variant_id))
    SELECT
        * EXCLUDE (test, to_baseline), test.ci_low AS lead_low, test.ci_high AS lead_high, test.p_value,
        coalesce(test.p_value < significance_level(1), false) AS is_behind,
        coalesce(to_baseline.p_value < significance_level(1), false) AS differs
    FROM (
        SELECT
            a.* EXCLUDE (draws), a.value > b.value - 1e-9 AS is_best,
            c.variant_id AS baseline, a.value - c.value AS gain,
            CASE WHEN (a.n, a.dialogues) = (b.n, b.dialogues)
                THEN bootstrap_test(draws_less(b.draws, a.draws), a.dialogues) END AS test,
            CASE WHEN a.n = c.n AND a.dialogues = c.dialogues
                THEN bootstrap_test(draws_less(a.draws, c.draws), a.dialogues) END AS to_baseline
        FROM overall a JOIN leaders b USING (board, measure) LEFT JOIN baselines c USING (board, measure)
    )
    ORDER BY cutoff IS NULL, measure, value DESC, variant_id
"""
_LLM_VARIANTS = """
    SELECT variant_id, models, coalesce(mode, settings ->> '$.mentions.config.mode') AS mode
    FROM (SELECT variant_id, list(DISTINCT model ORDER BY model) AS models FROM llm_calls GROUP BY variant_id)
    JOIN variants USING (variant_id)
    ORDER BY variant_id
"""
_REPEATED = """
    SELECT first_repeat(variant_id, repeat) AS first, list(variant_id) AS later
    FROM variants WHERE repeat IS NOT NULL GROUP BY ALL
"""
_UNITS = {"answer": "question", "summarise": "session", "recommend": "case"}


class Results:
    def __init__(self, opened: Warehouse, baseline: str | None = None) -> None:
        """`baseline` is a system or a variant_id. On a board that has it, tests are against it and not the leader."""
        self.opened, self.name, self.baseline = opened, opened.experiment or "", baseline
        self._rows: dict[str, list[Row]] = {}
        if baseline is not None:
            self["paired_tests"] = opened.rows("paired_tests", baseline=baseline)
            for board in self.boards.values():
                ids = [row["variant_id"] for row in board if row["system"] == baseline]
                if len(ids) > 1:
                    raise CragError(
                        f"{baseline} has {len(ids)} variants. Name one as the baseline: {', '.join(ids[:12])}."
                    )

    def __setitem__(self, name: str, rows: list[Row]) -> None:
        """For rows that no analysis of one experiment gives."""
        self._rows[name] = rows

    def __getitem__(self, analysis: str) -> list[Row]:
        if analysis not in self._rows:
            self._rows[analysis] = self.opened.rows(analysis)
        return self._rows[analysis]

    @cached_property
    def scored(self) -> dict[str, Row]:
        """The variants that have metrics. Those on the LLM stages' sample come first, as all systems meet there."""
        return {row["variant_id"]: row for row in self.opened.rows(_SCORED)}

    @property
    def is_memory(self) -> bool:
        return any(row["task"] for row in self.scored.values())

    @cached_property
    def shortlist(self) -> list[str]:
        """The variants to draw where there is no room for a whole sweep."""
        chosen: list[Row] = []
        for rows in self.boards.values():
            main = [row for row in rows if row["is_main"] and not _repeats_a_baseline(row, rows)]
            chosen += rows if len(rows) <= _SHOWN_IN_FULL else main
        return [row["variant_id"] for row in chosen]

    @cached_property
    def standings(self) -> dict[tuple[str, str], Row]:
        """By variant and measure, best first: its row of `measures`, with its tests against leader and baseline."""
        rows = self.opened.rows(_STANDINGS, baseline=self.baseline)
        return {(row["variant_id"], row["measure"]): row for row in rows}

    @cached_property
    def significance_level(self) -> float:
        return float(self.opened.rows("SELECT significance_level(1) AS level")[0]["level"])

    @cached_property
    def later_repeats(self) -> dict[str, list[str]]:
        """Maps the id of each first repeat to the ids of the later ones."""
        return {row["first"]: row["later"] for row in self.opened.rows(_REPEATED)}

    def without_later_repeats(self, rows: Iterable[Row]) -> list[Row]:
        later = {name for names in self.later_repeats.values() for name in names}
        return [row for row in rows if row.get("variant_id") not in later]

    def repeats_fact(self, analysis: str, variant_ids: Iterable[str]) -> list[str]:
        """What the analysis makes of these variants' repeats, if they have any."""
        counts = [
            self.scored[name]["repeats"] if name in self.scored else 1 + len(self.later_repeats.get(name, ()))
            for name in variant_ids
        ]
        return [of_repeats(analysis, most)] if (most := max(counts, default=1)) > 1 else []

    @cached_property
    def boards(self) -> dict[tuple[object, ...], list[Row]]:
        return grouped(self.scored.values(), "board")

    @cached_property
    def names(self) -> dict[str, str]:
        return {key: name for board in self.boards.values() for key, name in variant_names(board).items()}

    def label(self, variant_id: str) -> str:
        return self.names.get(variant_id) or stage_name(variant_id)

    def with_names(self, evidence: str) -> str:
        """Puts names in place of the ids in a finding's tests, each of which opens with `A less B:` or `A:`."""

        def name(found: re.Match[str]) -> str:
            return self.names.get(found[0]) or self.names.get(f"{self.name}/{found[0]}", found[0])

        return re.sub(r"[\w/]+(?= less |: )", name, evidence)

    def by_board(self, rows: Iterable[Row], *columns: str) -> list[list[Row]]:
        """Only variants that may be compared share a figure or a table. Rows of other stages come last."""
        places = {
            row["variant_id"]: place for place, board in enumerate(self.boards.values()) for row in board
        }
        rows = self.without_later_repeats(rows)
        placed = [{**row, "board": places.get(row.get("variant_id"), len(places))} for row in rows]
        return [*grouped(sorted(placed, key=lambda row: row["board"]), "board", *columns).values()]

    def facts(
        self, analysis: str, variant_ids: Iterable[str], size: str = "", judged: bool = True
    ) -> list[str]:
        """Protocol, model, mode and sample size of scored variants, and what the analysis makes of their repeats."""
        rows = [self.scored[name] for name in dict.fromkeys(variant_ids)]
        models = _distinct(row["model"] for row in rows if row["model"] != "none") or "none"
        facts = _conditions(rows, models, _distinct(row["mode"] for row in rows))
        facts.append(size or _distinct(size_of(row, row["n"]) for row in rows))
        facts += self.repeats_fact(analysis, (row["variant_id"] for row in rows))
        return facts + ["self-judged"] * (judged and any(row["self_judged"] for row in rows))

    def stage_facts(self, analysis: str, variant_ids: Iterable[str], size: str, model: str = "") -> list[str]:
        """The same for stages that have no metrics of their own."""
        ids = {*variant_ids}
        after = [row for row in self.scored.values() if ids.intersection(row["upstream"].values())]
        asked = [row for name, row in self.llm_variants.items() if name in ids]
        models = model or _distinct(name for row in asked for name in row["models"]) or "none"
        modes = _distinct(row["mode"] for row in (*asked, *after))
        return [
            *_conditions(after or [*self.scored.values()], models, modes),
            size,
            *self.repeats_fact(analysis, ids),
        ]

    @cached_property
    def llm_variants(self) -> dict[str, Row]:
        """The variants whose own stages asked an LLM."""
        return {row["variant_id"]: row for row in self.opened.rows(_LLM_VARIANTS)}

    def noted(self, table: str, name: str) -> list[float]:
        """The values of one entry in the notes of this table's stages, for the stages that the scores rest on."""
        behind = {row["upstream"].get(table) for row in self.scored.values()}
        notes = (json.loads(row["notes"]) for row in self["variants"] if row["variant_id"] in behind)
        return sorted({each[table][name] for each in notes if name in each.get(table, {})})


def size_of(variant: Row, n: int) -> str:
    if variant["task"] or "rankings" not in variant["upstream"]:
        unit = _UNITS.get(variant["task"], "mention")
    else:
        unit = "target" if variant["protocol"].startswith("he") else "turn"
    return counted(n, unit) + f" ({variant['turn_set']})" * (variant["turn_set"] != "full")


def grouped(rows: Iterable[Row], *columns: str) -> dict[tuple[object, ...], list[Row]]:
    groups: dict[tuple[object, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(row[name] for name in columns), []).append(row)
    return groups


def _repeats_a_baseline(row: Row, board: list[Row]) -> bool:
    """At K = 0 a retrieving system is zero-shot or self-reflection over again."""
    twin = "self_reflection" if "reranks" in row["upstream"] else "zero_shot"
    return (
        row["k"] == 0
        and row["system"].startswith(("crag", "naive_rag"))
        and any(other["system"] == twin for other in board)
    )


def _conditions(rows: list[Row], models: str, modes: str) -> list[str]:
    facts = {
        "protocol": _distinct(row["protocol"] for row in rows),
        "split": _distinct(row["split"] for row in rows),
        "labels by": _distinct(
            row["extractor"] for row in rows if row["extractor"] not in ("none", "text_matching", "dataset")
        ),
        "model": models,
        "mode": modes,
    }
    return [f"{name} {value}" for name, value in facts.items() if value]


def _distinct(values: Iterable[str | None]) -> str:
    return ", ".join(dict.fromkeys(filter(None, values)))
