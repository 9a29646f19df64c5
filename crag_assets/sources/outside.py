"""Rankings that another system made, to be scored beside ours."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from crag_assets.errors import CragError
from crag_assets.sources.catalog import ITEM_ID_NAMES, catalog_sheet
from crag_assets.sources.config import CatalogColumns, RankingColumns
from crag_assets.sources.headers import FACT, has_word, header_key, is_id
from crag_assets.sources.joining import refuse_other_joins
from crag_assets.sources.sheet import Sheet, rows_of
from crag_assets.sources.tabular import Layout, read_sheet
from crag_assets.store.output import NOTICE, Output
from crag_assets.store.tables.outside import OUTSIDE_RANKINGS

_IdAndTitle = tuple[str | None, str | None]
"""Either may be missing."""

_USUAL = {
    "turn_id": "turn query_id qid",
    "rank": "ranking position",
    "score": "prediction predicted_score pred_score probability similarity",
    "item_id": ITEM_ID_NAMES,
    "title": "name",
    "item_ids": "movie_ids",
    "titles": "",
}
_ORDERS = {"rank": "lowest rank first", "score": "highest score first"}
_RANK_WORDS = frozenset({"rank", "ranking", "rerank", "position", "pos", "order", "place"})
_LATER_WORDS = frozenset({"final", "new", "rerank"})
_DISTANCE_WORDS = frozenset({"distance", "dist", "loss", "error", "perplexity", "nll"})
"""The lowest of these is the best, as with ranks, but they have fractions and ties."""
_COUNT_WORDS = frozenset({"popularity", "votes", "count", "num", "number", "total"})
_SCORE_WORDS = frozenset({"score", "prediction", "pred", "probability", "prob", "similarity", "logit"})


def read_outside_rankings(
    path: Path,
    columns: RankingColumns | None = None,
    name: str = "NAME",
    catalog_file: Path | None = None,
    catalog_columns: CatalogColumns | None = None,
) -> Output:
    """A row per entry, ordered by `rank`, or else by `score`, or else as in the file; or a list per turn.

    `catalog_file` is the file that the items came from, whose other columns may be the ids that the lists use.
    """
    named = dict(columns or ())
    if named.get("score") and named["rank"] is None:
        named["rank"] = ""
    required = ["turn_id", "item_id|title|item_ids|titles"]
    sheet = read_sheet(path, Layout(_USUAL, required, f"outside.{name}.columns", named))
    turn_ids = sheet.ids("turn_id", required=True).to_pylist()
    read = _from_lists if "item_ids" in sheet or "titles" in sheet else _from_rows
    rows = OUTSIDE_RANKINGS.frame(
        {"turn_id": turn_id, "rank": rank, "item_id": item_id, "title": title}
        for turn_id, entries in read(sheet, turn_ids)
        for rank, (item_id, title) in (enumerate(entries, 1) if entries else [(0, (None, None))])
    )
    ids = "item_ids" if "item_ids" in sheet else "item_id"
    if ids in sheet and catalog_file and (listed := catalog_sheet(catalog_file, catalog_columns)):
        entries = {"item_id": pa.array(rows["item_id"].dropna().tolist(), pa.string())}
        given = replace(sheet, columns=entries, headers={"item_id": sheet.headers[ids]}, unread={})
        refuse_other_joins(given, listed, ids)
    order = next((said for column, said in _ORDERS.items() if column in sheet), "in the file's order")
    kept = f"kept {len(set(turn_ids)):,} lists of {len(sheet):,} rows"
    return Output(rows, {NOTICE: f"Rankings of {name}: read {sheet.described()}; {order}; {kept}."})


def _from_lists(sheet: Sheet, turn_ids: list[str]) -> Iterator[tuple[str, list[_IdAndTitle]]]:
    by_id = "item_ids" in sheet
    lists = sheet.lists("item_ids", "|;,") if by_id else sheet.lists("titles")
    seen = set()
    for row, (turn_id, entries) in enumerate(zip(turn_ids, lists.to_pylist(), strict=True)):
        if turn_id in seen:
            raise sheet.error(row, f"turn {turn_id!r} has a second list. Keep one system to a file.")
        seen.add(turn_id)
        yield turn_id, [(entry, None) if by_id else (None, entry) for entry in entries]


def _from_rows(sheet: Sheet, turn_ids: list[str]) -> Iterator[tuple[str, list[_IdAndTitle]]]:
    for name in ("item_id", "title"):
        listed = pc.match_substring_regex(sheet.text(name), r"""^\[(["']|\d+,).*\]$""")
        sheet.refuse(name, listed, f"is a list. Call a column of lists {name}s.")
    order = next((name for name in _ORDERS if name in sheet), None)
    _refuse_ambiguous_order(sheet, order, turn_ids)
    is_rank = order == "rank" and not has_word(sheet.headers["rank"], _DISTANCE_WORDS)
    places = sheet.numbers(order).to_pylist() if order else range(len(sheet))
    entries = rows_of(sheet.ids("item_id"), sheet.text("title"))
    lists: dict[str, dict[tuple[float, int], _IdAndTitle]] = defaultdict(dict)
    for row, (turn_id, place, entry) in enumerate(zip(turn_ids, places, entries, strict=True)):
        ranking = lists[turn_id]
        if not any(entry):
            continue
        if place is None:
            raise sheet.error(row, f"{order} is empty. Fill it in or remove the row.")
        if is_rank and place % 1:
            cure = f'If it is a score, set {sheet.setting}.score = "{sheet.headers["rank"]}".'
            raise sheet.error(row, f"rank {place:g} is not a whole number. {cure}")
        key = (-place, row) if order == "score" else (place, 0 if is_rank else row)
        if key in ranking:
            raise sheet.error(row, f"turn {turn_id!r} has rank {place:g} twice. Keep one system to a file.")
        ranking[key] = entry
    return ((turn_id, [ranking[key] for key in sorted(ranking)]) for turn_id, ranking in lists.items())


def _refuse_ambiguous_order(sheet: Sheet, order: str | None, turn_ids: list[str]) -> None:
    """Stop if an unread column could order the lists, or tells several systems apart."""

    def varies(header: str) -> bool:
        return len(set(zip(turn_ids, sheet.unread[header].to_pylist(), strict=True))) > len(set(turn_ids))

    def could_order(header: str) -> bool:
        is_named = has_word(header, _RANK_WORDS, _SCORE_WORDS)
        is_free = (
            not order
            and bool(header_key(header))
            and not has_word(header, FACT - _COUNT_WORDS)
            and not is_id(header)
        )
        return (is_named or is_free) and bool(sheet.distinct_numbers(header)) and varies(header)

    for header in sheet.unread:
        if header_key(header) in ("system", "model", "method", "algorithm", "run") and varies(header):
            raise CragError(
                f"{sheet.source}: the column {header} names several systems. Keep one system to a file."
            )
    if order == "rank":
        sheet.refuse_ambiguous(
            "rank",
            lambda _, one: has_word(one, _RANK_WORDS) and has_word(one, _LATER_WORDS) and could_order(one),
        )
    elif not (order and order in sheet.settled) and not {"rank", "score"} <= set(sheet.settled):
        sheet.refuse_ambiguous(
            "rank", lambda _, header: could_order(header) and _counts_places(sheet, header)
        )
        sheet.refuse_ambiguous(
            "score", lambda _, header: could_order(header) and not _counts_places(sheet, header)
        )


def _counts_places(sheet: Sheet, header: str) -> bool:
    numbers = sorted(sheet.distinct_numbers(header))
    is_run = numbers[0] in (0, 1) and numbers == [numbers[0] + step for step in range(len(numbers))]
    return has_word(header, _RANK_WORDS, _DISTANCE_WORDS) or (is_run and not has_word(header, _SCORE_WORDS))
