"""The report: one HTML page that needs no network, and the export of its tables."""

import base64
import gzip
import hashlib
import json
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from crag_assets.errors import CragError
from crag_assets.report import figures, sections
from crag_assets.report.formats import FORMATS, is_number, shown
from crag_assets.report.query import Row, analyses, open_warehouse, summary
from crag_assets.report.results import Results, grouped, size_of
from crag_assets.store.home import Home
from crag_assets.store.published import newest_first, read_published

TEMPLATES = Path(__file__).with_name("templates")
_SUFFIXES = {"csv": "csv", "markdown": "md", "latex": "tex"}
_MOST_FIGURES = 12
_MOST_ROWS = 120
_MOST_VARIANTS = 10
_MOST_RANKS = 20
"""Further down a final list, only the hits are kept."""
_VERDICTS = ("supports", "contradicts", "too small to tell", "not run")


@dataclass(frozen=True)
class Report:
    experiment: str
    html: str
    exports: dict[str, str]
    """Each table's text in each format, by file name."""


def make_report(home: Home, experiment: str | None = None, turns: int = 200) -> Report:
    """Of the experiment whose results changed last, unless one is named. `turns` can be looked at singly."""
    if not (name := experiment or next(iter(newest_first(home)), None)):
        raise CragError(f"{home.root} holds no results. Run an experiment first (crag run), or give --home.")
    with open_warehouse(home, name) as opened:
        results = Results(opened)
        if not results.scored:
            raise CragError(
                f"{name} has no metrics to report: it has no dialogues, or its run did not finish."
            )
        laid_out = [
            _lay_out(results, each) for each in (sections.MEMINSIGHT if results.is_memory else sections.CRAG)
        ]
        parts = [part for part in laid_out if part["figures"] or part["findings"]]
        exports = {
            f"{table['name']}.{suffix}": _export(results[table["name"]], form)
            for part in parts
            for table in part["tables"]
            for form, suffix in _SUFFIXES.items()
        }
        traces = _traced_turns(results, turns)
        context = {
            "name": name,
            "is_memory": results.is_memory,
            "datasets": sorted({row["dataset"] for row in results.scored.values()}),
            "notices": _notices(home, results),
            "tiles": _tiles(results),
            "facts": results.facts(results.scored),
            "sections": parts,
            "traced": len(traces),
        }
    return Report(name, _render(context, {"exports": exports, "turns": traces}), exports)


def _notices(home: Home, results: Results) -> list[str]:
    notices = [row["notice"] for row in results["notices"]]
    published = read_published(home, results.name)
    if published and not published.finished:
        notices.insert(
            0, "This experiment is unfinished: some of its variants are missing here. Run it again."
        )
    if failing := {row["variant_id"] for row in results["leaderboard"] if row["failed"]}:
        notices.append(
            f"{len(failing)} of {len(results.scored)} variants have failed turns, which score zero."
        )
    return notices


def _tiles(results: Results) -> list[tuple[str, str, str]]:
    """Each is a heading, a figure and a remark."""
    tiles = []
    first = next(iter(results.scored.values()))
    if board := [row for row in results["leaderboard"] if row["board"] == first["board"]]:
        best = board[0]
        ties = sum(row["place"] == 1 and row["measure"] == best["measure"] for row in board)
        who = results.label(best["variant_id"]) if ties == 1 else f"{ties} variants tie"
        remark = f"{who}, on {size_of(first, best['n'])}"
        tiles.append((f"{figures.measure_name(best['measure'])} at best", f"{best['value']:.3f}", remark))
    penalties = ", ".join(f"{each:g}" for each in results.noted("ease_weights", "l2_penalty"))
    tiles.append(("Variants scored", f"{len(results.scored):,}", penalties and f"EASE's λ: {penalties}"))
    if ceilings := results.noted("targets", "ceiling"):
        span = " – ".join(dict.fromkeys(f"{each:.1%}" for each in (ceilings[0], ceilings[-1])))
        tiles.append(("Ceiling", span, "of targets are in the catalogue"))
    spent = results["cost"]
    costs = [row["cost_usd"] for row in spent]
    price = "price unknown" if None in costs else figures.dollars(sum(costs))
    tokens = sum(row["prompt_tokens"] + row["completion_tokens"] for row in spent)
    requests = sum(row["requests"] for row in spent)
    return [*tiles, ("LLM requests", f"{requests:,}", f"{tokens:,} tokens, {price}")]


def _lay_out(results: Results, section: sections.Section) -> dict[str, Any]:
    drawn = [[*islice(draw(results), _MOST_FIGURES + 1)] for draw in section.drawings]
    findings = [] if section.drawings else results[section.analyses[0]]
    counts = Counter(row["verdict"] for row in findings)
    return {
        "id": section.title.lower().replace(" ", "-"),
        "title": section.title,
        "lead": section.lead,
        "figures": [figure for some in drawn for figure in some[:_MOST_FIGURES]],
        "has_more": any(len(some) > _MOST_FIGURES for some in drawn),
        "findings": findings,
        "verdicts": {verdict: counts[verdict] for verdict in _VERDICTS if counts[verdict]},
        "tables": [_table(results, name) for name in section.analyses if results[name]],
    }


def _table(results: Results, name: str) -> dict[str, Any]:
    rows = results[name]
    columns = [key for key in rows[0] if key != "experiment" and any(row[key] is not None for row in rows)]
    ids = sorted({row["variant_id"] for row in rows if row.get("variant_id") in results.scored})

    def cell(row: Row, key: str) -> str:
        text = shown(row[key])
        return text.removeprefix(f"{results.name}/") if key in ("variant_id", "baseline") else text

    return {
        "name": name,
        "summary": summary(analyses()[name]),
        "facts": results.facts(ids) if ids else [],
        "columns": {key: any(is_number(row[key]) for row in rows) for key in columns},
        "rows": [[cell(row, key) for key in columns] for row in rows[:_MOST_ROWS]],
        "length": len(rows),
    }


def _traced_turns(results: Results, count: int) -> list[dict[str, Any]]:
    """The rows of `trace`, nested. Each turn has its `id`, its `shared` steps, and steps for each of its `variants`.

    A step is a list of [rank, text, note, is_target].
    """
    variants = []
    for rows in grouped(results.scored.values(), "task").values():
        board = [
            row for row in rows if row["board"] == rows[0]["board"] and row["variant_id"] in results.shortlist
        ]
        board.sort(key=lambda row: (not row["is_main"], -len(row["upstream"])))
        variants += [row["variant_id"] for row in board[:_MOST_VARIANTS]]
    labels = {name: results.label(name) for name in variants}
    analysis = "trace_memory" if results.is_memory else "trace"
    _, steps = results.opened.stream(analysis, {"turns": count, "variants": ",".join(variants)})
    turns: dict[str, dict[str | None, dict[str, list[Any]]]] = {}
    for _, turn_id, variant_id, step, rank, _, is_target, note, text in steps:
        if step != "final" or rank <= _MOST_RANKS or is_target:
            own = turns.setdefault(turn_id, {}).setdefault(variant_id, {})
            own.setdefault(step, []).append([rank, text, note, int(is_target)])
    return [
        {
            "id": name,
            "shared": own.get(None, {}),
            "variants": [[labels[v], own[v]] for v in variants if v in own],
        }
        for name, own in turns.items()
    ]


def _export(rows: list[Row], form: str) -> str:
    return "".join(FORMATS[form]([*rows[0]], ([*row.values()] for row in rows)))


def _render(context: dict[str, Any], data: dict[str, Any]) -> str:
    """The policy allows the page's own style and script, by their digests, and nothing else."""
    own = {kind: (TEMPLATES / f"report.{kind}").read_text(encoding="utf-8") for kind in ("css", "js")}
    digests = {
        kind: base64.b64encode(hashlib.sha256(text.encode()).digest()).decode() for kind, text in own.items()
    }
    policy = (
        f"default-src 'none'; style-src 'sha256-{digests['css']}'; script-src 'sha256-{digests['js']}'; "
        "base-uri 'none'; form-action 'none'"
    )
    packed = base64.b64encode(gzip.compress(json.dumps(data).encode(), compresslevel=5, mtime=0)).decode()
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html").render(
        context, policy=policy, packed=packed, css=Markup(own["css"]), js=Markup(own["js"])
    )
