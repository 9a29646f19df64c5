"""One experiment's analyses, each run once, and what must be said beside any figure of them."""

import json
from collections.abc import Iterable
from functools import cached_property

from crag_assets.report.query import Row, Warehouse

_SHOWN_IN_FULL = 12
"""A board with more variants than this is drawn at one K only."""
_SCORED = """
    SELECT
        v.variant_id, v.dataset, v.split, v.protocol, v.turn_set, v.extractor, v.system, v.model, v.mode, v.k, v.ending,
        v.labels ->> 'task' AS task, (v.labels ->> 'self_judged')::BOOLEAN AS self_judged, v.upstream,
        board, n, coalesce(v.k = 0 OR at_main_k OR l.k IS NULL, true) AS is_main
    FROM variants v
    JOIN (SELECT variant_id, board, max(n) AS n FROM measures GROUP BY ALL) USING (variant_id)
    LEFT JOIN lineages l USING (variant_id)
    ORDER BY v.turn_set <> 'sample', v.protocol <> 'default', board, v.variant_id
"""
_ASKERS = """
    SELECT variant_id, models, coalesce(mode, settings ->> '$.mentions.config.mode') AS mode
    FROM (SELECT variant_id, list(DISTINCT model ORDER BY model) AS models FROM llm_calls GROUP BY variant_id)
    JOIN variants USING (variant_id)
    ORDER BY variant_id
"""
_UNITS = {"answer": "question", "summarise": "session", "recommend": "case"}


class Results:
    def __init__(self, opened: Warehouse) -> None:
        self.opened, self.name = opened, opened.experiment or ""
        self._rows: dict[str, list[Row]] = {}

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
        for rows in grouped(self.scored.values(), "board").values():
            main = [row for row in rows if row["is_main"] and not _repeats_a_baseline(row, rows)]
            chosen += rows if len(rows) <= _SHOWN_IN_FULL else main
        return [row["variant_id"] for row in chosen]

    def label(self, variant_id: str) -> str:
        """Without the parts of its id that the facts beside it already give."""
        row = self.scored.get(variant_id, {})
        parts = variant_id.split("/")[1:]
        told = ("sample", row.get("task"), row.get("protocol"))
        kept = [part for part in parts[:-1] if part not in told]
        kept += [part for part in parts[-1:] if part != "sample" and (part not in told or not kept)]
        return " / ".join(kept) or self.name

    def facts(self, variant_ids: Iterable[str], size: str = "", judged: bool = True) -> list[str]:
        """Protocol, model, mode and sample size of scored variants."""
        rows = [self.scored[name] for name in dict.fromkeys(variant_ids)]
        models = _listed(row["model"] for row in rows if row["model"] != "none") or "none"
        told = _told(rows, models, _listed(row["mode"] for row in rows))
        told.append(size or _listed(size_of(row, row["n"]) for row in rows))
        return told + ["self-judged"] * (judged and any(row["self_judged"] for row in rows))

    def stage_facts(self, variant_ids: Iterable[str], size: str, model: str = "") -> list[str]:
        """The same for stages that have no metrics of their own."""
        ids = {*variant_ids}
        after = [row for row in self.scored.values() if ids.intersection(row["upstream"].values())]
        asked = [row for name, row in self.askers.items() if name in ids]
        models = model or _listed(name for row in asked for name in row["models"]) or "none"
        modes = _listed(row["mode"] for row in (*asked, *after))
        return [*_told(after or [*self.scored.values()], models, modes), size]

    @cached_property
    def askers(self) -> dict[str, Row]:
        """The variants whose own stages asked an LLM."""
        return {row["variant_id"]: row for row in self.opened.rows(_ASKERS)}

    def noted(self, table: str, name: str) -> list[float]:
        """What the stages of this table behind the scored variants noted under that name."""
        behind = {row["upstream"].get(table) for row in self.scored.values()}
        notes = (json.loads(row["notes"]) for row in self["variants"] if row["variant_id"] in behind)
        return sorted({each[table][name] for each in notes if name in each.get(table, {})})


def size_of(variant: Row, n: int) -> str:
    if variant["task"] or "rankings" not in variant["upstream"]:
        unit = _UNITS.get(variant["task"], "mention")
    else:
        unit = "target" if variant["protocol"].startswith("he") else "turn"
    return f"{n:,} {unit}{'s' * (n != 1)}" + " (sample)" * (variant["turn_set"] == "sample")


def grouped(rows: Iterable[Row], *columns: str) -> dict[tuple[object, ...], list[Row]]:
    groups: dict[tuple[object, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(row[name] for name in columns), []).append(row)
    return groups


def _repeats_a_baseline(row: Row, board: list[Row]) -> bool:
    """At K = 0 a retrieving system is zero-shot or self-reflection over again."""
    twin = "self_reflection" if "reranks" in row["upstream"] else "zero_shot"
    return row["k"] == 0 and row["system"] != twin and any(other["system"] == twin for other in board)


def _told(rows: list[Row], models: str, modes: str) -> list[str]:
    facts = {
        "protocol": _listed(row["protocol"] for row in rows),
        "split": _listed(row["split"] for row in rows),
        "labels by": _listed(row["extractor"] for row in rows if row["extractor"] not in ("none", "dataset")),
        "model": models,
        "mode": modes,
    }
    return [f"{name} {value}" for name, value in facts.items() if value]


def _listed(values: Iterable[str | None]) -> str:
    return ", ".join(dict.fromkeys(filter(None, values)))
