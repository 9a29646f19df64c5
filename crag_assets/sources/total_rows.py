"""The rows of totals that spreadsheets and database shells put under a table."""

import re
from collections.abc import Mapping, Sequence

from crag_assets.sources.titles import YEAR

_LABEL = re.compile(
    r"(?i)\W*((grand|sub)[ -]?)?(totals?|totale|totaal|sum|summe|gesamt\w*|average|avg|mean|median|count|overall"
    r"|summary|合计|合計)( (of )?(rows|records|items|turns|count|\w+ rows))?(\W+\d+ \w+\W*|[\W\d]*)"
    r"|\W*\d+ (rows?|records?)( \w+)?\W*"
)
_NAME_OR_LABEL = re.compile(r"(?i)(all|min|max|std)\W*")
_METRIC = re.compile(
    r"(?i)(\w+ )?(recall|precision|ndcg|mrr|map|hits?|hit.?rate|hr|auc|accuracy) ?((@|.at.) ?\w+)?\W*"
)
_FIGURE = re.compile(r"[\W\d]*|=.*")


def is_summary(cells: Sequence[str]) -> bool:
    """One label such as `Total`, and otherwise only figures."""
    labels = [cell.strip() for cell in cells if not _FIGURE.fullmatch(cell.strip())]
    if len(labels) != 1:
        return False
    is_label = _LABEL.fullmatch(labels[0]) or ("@" in labels[0] and _METRIC.fullmatch(labels[0]))
    return bool(is_label or (_NAME_OR_LABEL.fullmatch(labels[0]) and not all(cells)))


def is_summary_row(row: Mapping[str, str]) -> bool:
    """By standard column names. A film may be called Total, but then it has an id or a year like the others."""
    if turn := row.get("turn_id"):
        is_label = _METRIC.fullmatch(turn) or (_LABEL.fullmatch(turn) and not re.search(r"\d", turn))
        # A turn with an empty list has no item either, but nor has it a score.
        has_figure = re.search("[1-9]", row.get("score", "") + row.get("rank", "").partition(".")[2])
        if is_label or (has_figure and not any(map(row.get, ("item_id", "title", "item_ids", "titles")))):
            return True
    if not is_summary(list(row.values())):
        return False
    said = next(
        (row[name] for name in ("title", "titles", "text") if not _FIGURE.fullmatch(row.get(name, ""))), None
    )
    has_id = any(cell for name, cell in row.items() if name.endswith("_id"))
    is_item = has_id or len(row) == 1 or re.fullmatch(YEAR, row.get("year", ""))
    return said is None or not (is_item or _NAME_OR_LABEL.fullmatch(said))
