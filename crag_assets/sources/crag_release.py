"""The release of CRAG's authors (Zhu et al., 2025): test turns of Reddit-v2, items, catalogue and weights.

The folder is laid out as their code expects:

- `data/reddit/`: `test_clean_with_titles.pkl`, `entity2id_with_titles.pkl`, `entity2id_resp_with_titles.pkl`
  and `entity2id.json`
- `data/imdb_data/`: `imdb_titlenames_new.csv` and `imdb_title_importance.csv`
- `models/cf/large_pop_adj_07sym/`: `BBsim.pickle` and `imdb_ids.pickle`

Some records lack the list of attitudes for a turn that names no film. The authors' code pairs lists with
turns by position; here they are put back in step.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crag_assets.errors import CragError
from crag_assets.sources.catalog import add_extras
from crag_assets.sources.dialogues import Mark, SourceDialogue, SourceMessage, marks_table, turns_table
from crag_assets.sources.files import json_lines, read_json
from crag_assets.sources.pickles import read_pickle
from crag_assets.sources.sheet import rows_of
from crag_assets.sources.tabular import Layout, read_sheet
from crag_assets.sources.titles import item_row
from crag_assets.store.tables.outside import RELEASE_TURNS
from crag_assets.store.tables.recommending import CATALOG
from crag_assets.store.tables.sources import ITEMS

_KEPT_BELOW_TIER = 30
_ATTITUDE = re.compile(r"\W*?(-?[012])\W*")
_Attitudes = list[str | int | None]


class _Original(msgspec.Struct):
    is_user: int
    dialog_id: str = ""
    resp: str = ""


class ReleaseTurn(msgspec.Struct):
    turn_id: str
    old: _Original
    context_raw: list[tuple[str, str]]
    clean_context_imdb_ids: list[list[str]]
    clean_context_titles: list[list[str]]
    clean_context_attitudes: list[_Attitudes]
    clean_resp_imdb_ids: list[str]
    clean_resp_titles: list[str]
    clean_resp_attitude: _Attitudes
    raw: tuple[str, str] | None = None


class _Titled(msgspec.Struct):
    title: list[str | float | None]
    imdb_id: list[str]


def read_release_turns(records: Path) -> pd.DataFrame:
    """Each reply has its own copy of its context, since a record's labels are its own."""
    return turns_table(_dialogues(records))


def read_release_marks(records: Path) -> pd.DataFrame:
    return marks_table(_dialogues(records))


def read_release_replies(records: Path) -> pd.DataFrame:
    return RELEASE_TURNS.frame({"turn_id": dialogue.turns[-1].id} for dialogue in _dialogues(records))


def read_release_items(
    records: Path,
    titles: Path,
    importance: Path,
    names: Path,
    tables: Sequence[Path],
    extras: Sequence[Path] = (),
) -> pd.DataFrame:
    """Their IMDb titles under the names of entity2id.json, and whatever else their tables and turns name."""
    ranks = read_sheet(importance, Layout.of("imdb_id", "importance_tier", "importance_rank"))
    kept = pc.less(ranks.numbers("importance_tier"), _KEPT_BELOW_TIER)
    rank_of = dict(rows_of(ranks.text("imdb_id").filter(kept), ranks.numbers("importance_rank").filter(kept)))
    sheet = read_sheet(titles, Layout.of("imdb_id", "title_name"))
    listed = rows_of(sheet.text("imdb_id"), sheet.text("title_name"))
    named = _named_in_turns(records)
    for table in (read_pickle(path, _Titled) for path in tables):
        named |= {imdb_id: str(title) for imdb_id, title in zip(table.imdb_id, table.title, strict=True)}
    named |= {imdb_id: title for imdb_id, title in listed if title and imdb_id in rank_of}
    named |= {imdb_id: name for name, imdb_id in read_json(names, dict[str, str]).items()}
    # The lowest rank wins a shared title, and the highest popularity does here.
    last = max(filter(None, rank_of.values()), default=0) + 1
    rows = [
        item_row(imdb_id, name, 0 if (rank := rank_of.get(imdb_id)) is None else last - rank, imdb_id=imdb_id)
        for imdb_id, name in sorted(named.items())
    ]
    return ITEMS.frame(add_extras(pa.Table.from_pylist(rows, ITEMS.schema), extras))


def items_with_release(items: pd.DataFrame, records: Path) -> pd.DataFrame:
    """A catalogue's items under their IMDb ids, and those that only the turns name."""
    items = (
        items.dropna(subset="imdb_id").drop_duplicates("imdb_id").assign(item_id=lambda rows: rows["imdb_id"])
    )
    if items.empty:
        raise CragError(
            "data.catalog has no IMDb ids, by which the authors' turns name films. Add an imdb_id column."
        )
    known, named = set(items["item_id"]), _named_in_turns(records)
    others = (item_row(key, name, 0, imdb_id=key) for key, name in named.items() if key not in known)
    return pd.concat([items, ITEMS.frame(others)], ignore_index=True)


def read_release_catalog(ids: Path, columns: Path) -> pd.DataFrame:
    """In the order of the weights' columns."""
    return CATALOG.frame({"item_id": item_id} for item_id in _selected(read_pickle(ids, list[str]), columns))


def read_weights(
    matrix: Path, ids: Path, rows: Path, columns: Path
) -> tuple[list[str], list[str], NDArray[np.float32]]:
    """The ids of mentioned items, the catalogue's ids, and weights of that shape."""
    order, weights = read_pickle(ids, list[str]), read_pickle(matrix)
    if (
        not isinstance(weights, np.ndarray)
        or weights.shape != (len(order),) * 2
        or weights.dtype.kind not in "fiu"
    ):
        raise CragError(
            f"{matrix} is not a square array of numbers with a row for each of the {len(order):,} ids in {ids}."
        )
    sources, catalog = _selected(order, rows), _selected(order, columns)
    weights = weights[np.ix_(list(sources.values()), list(catalog.values()))].astype(np.float32, copy=False)
    if not np.isfinite(weights).all():
        raise CragError(f"{matrix} holds weights that are not finite. Download it again.")
    return list(sources), list(catalog), weights


def _selected(order: list[str], table: Path) -> dict[str, int]:
    wanted = set(read_pickle(table, _Titled).imdb_id)
    found = {imdb_id: place for place, imdb_id in enumerate(order) if imdb_id in wanted}
    if not found:
        raise CragError(
            f"{table} names none of the items that the weights cover. Use the files of one release."
        )
    return found


def _named_in_turns(records: Path) -> dict[str, str]:
    return {mark.item_id: mark.raw_title for dialogue in _dialogues(records) for mark in dialogue.marks}


def _dialogues(path: Path) -> Iterator[SourceDialogue]:
    """The recommenders' replies; of those that share an id, the first."""
    if path.suffix in (".pkl", ".pickle"):
        records = read_pickle(path, list[ReleaseTurn])
    else:
        records = [record for _, record in json_lines(path, ReleaseTurn)]
    seen = set()
    for record in records:
        if record.old.is_user or record.turn_id in seen:
            continue
        seen.add(record.turn_id)
        # `t3_zddpdm_5/41` is the fifth of 41 paths through one thread.
        thread = re.sub(r"^t3_|_\d+/\d+$", "", record.old.dialog_id)
        yield SourceDialogue(thread or record.turn_id, "test", record_turns(record, path))


def record_turns(record: ReleaseTurn, path: Path) -> list[SourceMessage]:
    labels = (record.clean_context_imdb_ids, record.clean_context_titles, _context_attitudes(record))
    if any(len(label) != len(record.context_raw) for label in labels):
        raise CragError(
            f"{path}: turn {record.turn_id} does not have one list of labels for each turn of context."
        )
    turns = [
        SourceMessage(f"{record.turn_id}:{at}", speaker.upper() == "USER", text, marks)
        for at, ((speaker, text), marks) in enumerate(
            zip(record.context_raw, map(_marks, *labels), strict=True)
        )
    ]
    reply = _marks(record.clean_resp_imdb_ids, record.clean_resp_titles, record.clean_resp_attitude)
    text = record.raw[1] if record.raw else record.old.resp
    return [*turns, SourceMessage(record.turn_id, bool(record.old.is_user), text, reply)]


def _context_attitudes(record: ReleaseTurn) -> list[_Attitudes]:
    """Some records have no list for the turns that name nothing, which shifts those that follow."""
    if len(record.clean_context_attitudes) == len(record.context_raw):
        return record.clean_context_attitudes
    filled = filter(None, record.clean_context_attitudes)
    return [next(filled, []) if ids else [] for ids in record.clean_context_imdb_ids]


def _marks(ids: Sequence[Any], titles: Sequence[Any], attitudes: Sequence[Any]) -> list[Mark]:
    scores = (int(found[1]) if (found := _ATTITUDE.fullmatch(str(one))) else None for one in attitudes)
    marks = zip_longest(ids, titles, scores)
    return [Mark(imdb_id, title or imdb_id, score) for imdb_id, title, score in marks if imdb_id]
