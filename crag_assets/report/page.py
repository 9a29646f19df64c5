"""The report: one HTML page that needs no network."""

import base64
import hashlib
import json
import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from crag_assets.errors import CragError
from crag_assets.report import charts, sections, wording
from crag_assets.report.figures import Figure
from crag_assets.report.formats import FORMATS
from crag_assets.report.latex import as_paper_table
from crag_assets.report.query import Row, analyses, open_warehouse, summary
from crag_assets.report.results import Results, size_of
from crag_assets.report.tables import abridged, tidy_tables
from crag_assets.report.turns import pack, single_turns
from crag_assets.store.home import Home
from crag_assets.store.published import read_published

TEMPLATES = Path(__file__).with_name("templates")
_MOST_FIGURES = 12
_VERDICTS = ("supports", "contradicts", "too small to tell", "not run")


@dataclass
class Report:
    experiment: str
    html: str = ""
    tables: dict[str, tuple[str, str]] = field(default_factory=dict)
    """By file name, what each table shows, and its text in that format."""
    figures: dict[str, Figure] = field(default_factory=dict)
    """By file name, without the suffix."""


def make_report(
    home: Home,
    name: str,
    turns: int | None = None,
    against: str | None = None,
    baseline: str | None = None,
) -> Report:
    """`turns` limits the single turns, and `against` is another experiment or variant to compare it with.
    `baseline` is the system or variant that the others are tested against, in place of the leader.
    """
    report = Report(name)
    with open_warehouse(home, name) as opened:
        results = Results(opened, baseline)
        if not results.scored:
            raise CragError(
                f"{name} has no metrics to report: it has no dialogues, or its run did not finish."
            )
        chosen = _sections(results)
        if against:
            results["comparison"] = _comparison(home, results, against)
            chosen.insert(1, sections.COMPARISON)
        laid_out = [_lay_out(report, results, section) for section in chosen]
        index, batches = single_turns(results, turns)
        systems = dict.fromkeys(row["system"] for row in results.scored.values())
        context = {
            "name": name,
            "is_memory": results.is_memory,
            "data": _data_name(home, results),
            "notices": _notices(home, results),
            "tiles": _tiles(results),
            "systems": {
                wording.system_name(key): text for key, text in wording.SYSTEMS.items() if key in systems
            },
            "facts": results.facts("memory_findings" if results.is_memory else "findings", results.scored),
            "is_repeated": bool(results.later_repeats),
            "sections": [part for part in laid_out if part["figures"] or part["findings"]],
            "traced": len(index["turns"]),
            "is_cut": len(index["turns"]) == turns,
            "batches": batches,
        }
    exports = {file: text for file, (_, text) in report.tables.items()}
    report.html = _render(context, {"exports": exports, "stages": wording.STAGES, **index})
    return report


def _sections(results: Results) -> list[sections.Section]:
    if results.is_memory:
        return [*sections.MEMINSIGHT]
    return [*(sections.CRAG if results["lineages"] else sections.LINKING)]


def _comparison(home: Home, results: Results, against: str) -> list[Row]:
    from crag_assets.report.compare import compare

    rows = compare(home, results.name, against)
    with open_warehouse(home, other := rows[0]["variant_b"].partition("/")[0]) as opened:
        names = Results(opened).names
    return [
        {
            "system_a": results.label(row["variant_a"]),
            "system_b": f"{names[row['variant_b']]} in {other}",
            **row,
        }
        for row in rows
    ]


def _data_name(home: Home, results: Results) -> str:
    """A file in a public data set's format is not that data set."""
    kinds = ", ".join(sorted({row["dataset"] for row in results.scored.values()}))
    published = read_published(home, results.name)
    path = published and results.is_memory and published.experiment.get("memory", {}).get("path")
    return f"data from {Path(path).name}" if path else f"{kinds} data"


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
    """The summary at the top of the page. Each tile has a heading, a number and a remark."""
    tiles = []
    first = next(iter(results.scored.values()))
    board = [
        row for row in results.standings.values() if row["board"] == first["board"] and row["is_headline"]
    ]
    if leaders := [row for row in board if row["is_best"] and row["measure"] == board[0]["measure"]]:
        who = wording.listed([results.label(row["variant_id"]) for row in leaders])
        remark = f"{who}, on {size_of(first, board[0]['n'])}"
        tiles.append((f"{wording.heading(board[0]['measure'])} at best", f"{board[0]['value']:.3f}", remark))
    penalties = ", ".join(f"{each:g}" for each in results.noted("ease_weights", "l2_penalty"))
    tiles.append(("Variants scored", f"{len(results.scored):,}", penalties and f"EASE's λ: {penalties}"))
    if ceilings := results.noted("targets", "ceiling"):
        span = " – ".join(dict.fromkeys(f"{each:.1%}" for each in (ceilings[0], ceilings[-1])))
        tiles.append(("Ceiling", span, "of targets are in the catalogue"))
    spent = results["cost"]
    costs = [row["cost_usd"] for row in spent]
    price = "price unknown" if None in costs else wording.dollars(sum(costs))
    tokens = sum(row["prompt_tokens"] + row["completion_tokens"] for row in spent)
    requests = sum(row["requests"] for row in spent)
    return [*tiles, ("LLM requests", f"{requests:,}", f"{tokens:,} tokens, {price}")]


def _lay_out(report: Report, results: Results, section: sections.Section) -> dict[str, Any]:
    """Also adds the section's tables and figures to the report, for its export."""
    drawn = {draw.__name__: [*islice(draw(results), _MOST_FIGURES + 1)] for draw in section.drawings}
    figures = {
        _numbered(name, place): figure
        for name, some in drawn.items()
        for place, figure in enumerate(some[:_MOST_FIGURES])
    }
    report.figures |= figures
    findings = [] if section.drawings else results[section.analyses[0]]
    counts = Counter(row["verdict"] for row in findings)
    return {
        "id": re.sub(r"\W+", "-", section.title.lower()).strip("-"),
        "title": section.title,
        "lead": section.lead,
        "figures": [*figures.values()],
        "has_more": any(len(some) > _MOST_FIGURES for some in drawn.values()),
        "findings": [{**row, "evidence": results.with_names(row["evidence"])} for row in findings],
        "verdicts": {verdict: counts[verdict] for verdict in _VERDICTS if counts[verdict]},
        "tables": [_table(report, results, name) for name in section.analyses if results[name]],
    }


def _table(report: Report, results: Results, name: str) -> dict[str, Any]:
    """CSV and Markdown hold the analysis as it is. LaTeX holds it as the page does, in a file for each board."""
    rows = results[name]
    if name in analyses():
        shows, command = summary(analyses()[name]), f"crag sql {name} --experiment {results.name}"
        if name == "paired_tests" and results.baseline:
            command += f" --set baseline={results.baseline}"
    else:
        shows = "A less B, on the turns that both scored."
        command = f"crag compare {results.name} {rows[0]['variant_b'].partition('/')[0]}"
    for form, suffix in (("csv", "csv"), ("markdown", "md")):
        report.tables[f"{name}.{suffix}"] = shows, _export(rows, form)
    parts = {
        f"{_numbered(name, place)}.tex": tidy for place, tidy in enumerate(tidy_tables(results, name, rows))
    }
    for file, tidy in parts.items():
        printed = as_paper_table(abridged(tidy) if name == "all_measures" else tidy)
        report.tables[file] = f"{shows} {'; '.join(tidy.facts)}", printed
    return {
        "name": name,
        "summary": shows,
        "command": command,
        "tidy_tables": parts,
    }


def _numbered(name: str, place: int) -> str:
    return f"{name}_{place + 1}" if place else name


def _export(rows: list[Row], form: str) -> str:
    return "".join(FORMATS[form]([*rows[0]], ([*row.values()] for row in rows)))


def _inline(chart: charts.Chart) -> Markup:
    """matplotlib escapes the text. Its style sheet is left out, since it would reach the whole page."""
    svg = charts.render(chart, "svg", transparent=True).decode()
    return Markup(re.sub(r"<(style|metadata)\b.*?</\1>", "", svg[svg.index("<svg") :], flags=re.DOTALL))


def _render(context: dict[str, Any], data: dict[str, Any]) -> str:
    """The policy allows the page's own style and script, by their digests, and the charts' style attributes."""
    own = {kind: (TEMPLATES / f"report.{kind}").read_text(encoding="utf-8") for kind in ("css", "js")}
    digests = {
        kind: base64.b64encode(hashlib.sha256(text.encode()).digest()).decode() for kind, text in own.items()
    }
    policy = (
        f"default-src 'none'; style-src 'sha256-{digests['css']}'; style-src-attr 'unsafe-inline'; "
        f"script-src 'sha256-{digests['js']}'; base-uri 'none'; form-action 'none'"
    )
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["inline"] = _inline
    return environment.get_template("report.html").render(
        context, policy=policy, packed=pack(json.dumps(data)), css=Markup(own["css"]), js=Markup(own["js"])
    )
