"""The table of an experiment's main figures, as `crag run` and the `metrics` asset show it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from crag_assets.report.formats import FORMATS, FormattedNumber
from crag_assets.store import parquet
from crag_assets.store.tables.results import SET_SLICE

Result = tuple[str, Mapping[str, Any], Sequence[Path]]
"""A variant's id, its labels and the files of its metrics."""

_GROUPED_BY = ("task", "dataset", "split", "protocol", "turn_set", "extractor")
_SHOWN_CUTOFFS = {
    "session_recall": (5,),
    "recall": (1, 5, 10, 20, 50),
    "ndcg": (10,),
    "evidence_recall": (1, 5, 10),
}
_HEADLINES = ("recall@10", "evidence_recall@5", "f1")


def leaderboards(results: Iterable[Result]) -> dict[str, list[dict[str, str]]]:
    """Only variants that may be compared share a table."""
    boards = defaultdict(list)
    for variant_id, labels, paths in results:
        board = ", ".join(f"{name} {labels[name]}" for name in _GROUPED_BY if labels.get(name))
        for part, metrics in _by_set(paths).items():
            row = {
                "variant": variant_id.partition("/")[2],
                **{name: labels.get(name) or "" for name in ("model", "mode")},
            }
            row |= {title: _figure(each) for title, each in metrics.items() if _is_shown(each)}
            counts = {name: max(each[name] for each in metrics.values()) for name in ("n", "failed")}
            row |= {name: FormattedNumber(f"{count:,}") for name, count in counts.items()}
            boards[board if part == "all" else f"{board}, set {part.removeprefix(SET_SLICE)}"].append(row)
    return boards


def headline_figures(results: Iterable[Result]) -> dict[str, float]:
    """Such as `recall@10 of ease`. A task with no such measure gives all that it has."""
    figures = {}
    for variant_id, _, paths in results:
        metrics = _by_set(paths)["all"]
        for title in [name for name in _HEADLINES if name in metrics] or metrics:
            figures[f"{title} of {variant_id.partition('/')[2]}"] = metrics[title]["value"]
    return figures


def as_text(rows: Sequence[Mapping[str, str]], form: str = "table") -> str:
    """Empty columns are left out, and the counts come last."""
    every = dict.fromkeys(name for row in rows for name in row)
    names = sorted(every, key=lambda name: {"n": 1, "failed": 2}.get(name, 0))
    shown = [name for name in names if any(row.get(name) for row in rows)]
    return "".join(FORMATS[form](shown, ([row.get(name) for name in shown] for row in rows))).rstrip()


def _by_set(paths: Sequence[Path]) -> dict[str, dict[str, dict[str, Any]]]:
    """The metrics of the slice `all`, and of each set of questions if there are several."""
    found: dict[str, dict[str, dict[str, Any]]] = defaultdict(dict)
    for row in parquet.read_rows(paths).to_pylist():
        if row["slice"] == "all" or row["slice"].startswith(SET_SLICE):
            found[row["slice"]][row["metric"] + (f"@{row['cutoff']}" if row["cutoff"] else "")] = row
    return found if len(found) > 2 else {"all": found["all"]}


def _figure(metric: dict[str, Any]) -> str:
    spread = "" if metric.get("spread") is None else f" ± {metric['spread']:.4f}"
    return FormattedNumber(f"{metric['value']:.4f}{spread}")


def _is_shown(metric: dict[str, Any]) -> bool:
    return metric["cutoff"] in (None, *_SHOWN_CUTOFFS.get(metric["metric"], (metric["cutoff"],)))
