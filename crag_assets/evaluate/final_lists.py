"""Turns any system's stored lists into the rankings that a protocol scores, a batch of turns at a time."""

from collections.abc import Callable, Generator, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crag_assets.cores import prefetch
from crag_assets.dialogue.lists import list_columns
from crag_assets.evaluate.he import nearest_names
from crag_assets.evaluate.pairs import Pairs, first_occurrences
from crag_assets.evaluate.protocols import CUTOFFS, Protocol
from crag_assets.sources.he import read_entity_names
from crag_assets.store.columns import Places, arrow, flatten, index_in
from crag_assets.store.parquet import read_batches, read_rows
from crag_assets.store.schema import TEXT
from crag_assets.store.tables.recommending import RANKINGS

_YEAR = r"\s*\(\d{4}\)$"
_NO_LISTS = RANKINGS.schema.empty_table().select(["turn_id", "rank", "item_id", "status"])


def rank_by_id(
    listed: Sequence[Path], queries: Sequence[Path], targets: pd.DataFrame, catalog: pd.DataFrame
) -> Iterator[pa.Table]:
    """Rank by our default protocol. Only catalogue items count, each once, and none that the dialogue has named."""

    def rank(batch: _Lists) -> pa.Table:
        pairs = Pairs(catalog["item_id"])
        codes = pairs.at(batch.turn_of, batch.entries["item_id"])
        named, wanted = (pairs.at(*flatten(batch.turns[name])) for name in ("named", "wanted"))
        kept = (codes >= 0) & first_occurrences(codes) & ~pairs.among(codes, named)
        return batch.rankings(kept, None, pairs.among(codes, wanted))

    return _rank(rank, listed, _turns(queries, targets, "item_id"))


def rank_by_title(
    listed: Sequence[Path], queries: Sequence[Path], targets: pd.DataFrame, items: pd.DataFrame
) -> Iterator[pa.Table]:
    """Rank by the CRAG paper's protocol.

    Titles must match exactly once their year is removed, and a title outside the catalogue keeps its place.
    """

    def rank(batch: _Lists) -> pa.Table:
        titles = pc.replace_substring_regex(batch.titles(items), _YEAR, "")
        turns, named = flatten(batch.turns["named"])
        return batch.by_name(titles, np.ones(len(titles), bool), (turns, _titles_of(named, items)))

    return _rank(rank, listed, _turns(queries, targets, "title"))


def rank_by_entity(
    listed: Sequence[Path],
    queries: Sequence[Path],
    targets: pd.DataFrame,
    items: pd.DataFrame,
    he_turns: pd.DataFrame,
    entities: Path,
    protocol: Protocol,
) -> Iterator[pa.Table]:
    """Rank by He et al.'s protocol.

    Each title becomes the nearest entity name. Later titles move up when one is dropped, and repeats stay.
    """
    names = read_entity_names(entities)

    def rank(batch: _Lists) -> pa.Table:
        written = batch.titles(items).fill_null("").dictionary_encode()
        nearest = pa.array(nearest_names(written.dictionary.to_pylist(), names, protocol.filtered), TEXT)
        titles = nearest.take(written.indices)
        seen = he_turns.set_index("turn_id")["seen"].reindex(batch.turns["turn_id"].to_pylist())
        left_out = flatten(seen if protocol.exclude_seen else seen[:0])
        return batch.by_name(titles, titles.is_valid().to_numpy(zero_copy_only=False), left_out)

    return _rank(rank, listed, _turns(queries, targets, "title"))


def _turns(queries: Sequence[Path], targets: pd.DataFrame, key: str) -> pa.Table:
    """Give each evaluated turn's id, the items `named` before it, and as `wanted` the `key` column of its targets."""
    turns = read_rows(queries, ["turn_id", "named"]).combine_chunks()
    turn_of = index_in(targets["turn_id"], turns["turn_id"])
    order = np.argsort(turn_of, kind="stable")
    starts = np.searchsorted(turn_of[order], np.arange(len(turns) + 1)).astype(np.int32)
    return turns.append_column("wanted", pa.ListArray.from_arrays(starts, arrow(targets[key]).take(order)))


def _rank(
    rank: Callable[["_Lists"], pa.Table], listed: Sequence[Path], turns: pa.Table
) -> Iterator[pa.Table]:
    """Apply `rank` to batches of lists. A turn that has no list counts as failed.

    Reading and ranking each have a thread, so that they overlap with the caller's writing.
    """
    place_of, lacking = Places(turns["turn_id"]), np.ones(len(turns), bool)

    def batches() -> Generator[_Lists, None, None]:
        for lists in _whole_lists(listed):
            places = np.sort(place_of(pc.unique(lists["turn_id"])))
            places = places[places >= 0]
            lacking[places] = False
            yield _Lists(lists, turns.take(places))
        yield _Lists(_NO_LISTS, turns.filter(lacking))

    return prefetch((rank(batch) for batch in prefetch(batches(), 1) if len(batch.turns)), 2)


def _whole_lists(paths: Sequence[Path]) -> Iterator[pa.Table]:
    """Read batches that cut no turn's list in two. The rows of a list are stored together."""
    held: list[pa.Table] = []
    for rows in read_batches(paths, ["turn_id", "rank", "item_id", "title", "keep", "status"]):
        if held and rows["turn_id"][0].as_py() != held[-1]["turn_id"][-1].as_py():
            yield pa.concat_tables(held).combine_chunks()
            held = []
        held.append(rows)
    if held:
        yield pa.concat_tables(held).combine_chunks()


def _titles_of(item_ids: pa.Array, items: pd.DataFrame) -> pa.Array:
    places = index_in(item_ids, items["item_id"])
    return arrow(items["title"]).take(pa.array(places, mask=places < 0))


class _Lists:
    """A batch of evaluated `turns`, with the `entries` of their lists that no step has discarded.

    `turn_of` holds the place in `turns` of each entry's turn.
    """

    def __init__(self, lists: pa.Table, turns: pa.Table) -> None:
        self.turns = turns
        turn_of = index_in(lists["turn_id"], turns["turn_id"])
        last = np.full(len(turns) + 1, -1)
        last[turn_of] = np.arange(len(lists))
        statuses = lists["status"].take(pa.array(last[:-1], mask=last[:-1] < 0))
        self.statuses = arrow(statuses).fill_null("failed")

        is_sound = np.append(pc.equal(self.statuses, "ok"), False)
        goes_on = (lists["rank"].to_numpy() > 0) & is_sound[turn_of]
        if "keep" in lists.column_names:
            goes_on &= lists["keep"].fill_null(False).to_numpy()
        chosen = np.flatnonzero(goes_on)
        chosen = chosen[np.argsort(turn_of[chosen], kind="stable")]
        self.turn_of = turn_of[chosen]
        self.entries = lists.select({"item_id", "title"} & {*lists.column_names}).take(chosen)

    def titles(self, items: pd.DataFrame) -> pa.Array:
        """Give each entry's title as the model wrote it, or else the item's own title."""
        known = _titles_of(self.entries["item_id"], items)
        return (
            pc.coalesce(arrow(self.entries["title"]), known)
            if "title" in self.entries.column_names
            else known
        )

    def by_name(
        self, titles: pa.Array, kept: NDArray[np.bool_], seen: tuple[NDArray[np.int64], pa.Array]
    ) -> pa.Table:
        pairs = Pairs(pc.unique(titles).drop_null())
        codes = pairs.at(self.turn_of, titles)
        hits = pairs.among(codes, pairs.at(*flatten(self.turns["wanted"]))) & first_occurrences(codes)
        return self.rankings(kept & ~pairs.among(codes, pairs.at(*seen)), titles, hits)

    def rankings(self, kept: NDArray[np.bool_], titles: pa.Array | None, hits: NDArray[np.bool_]) -> pa.Table:
        chosen = np.flatnonzero(kept)
        counts = np.bincount(self.turn_of[chosen], minlength=len(self.turns))
        lengths = np.minimum(counts, max(CUTOFFS))
        columns, entry_of = list_columns(
            arrow(self.turns["turn_id"]), self.statuses, lengths, np.cumsum(counts) - counts
        )
        picks = pa.array(chosen).take(entry_of)
        columns |= {
            "item_id": self.entries["item_id"].take(picks),
            "is_hit": pa.array(hits).take(picks).fill_null(False),
        }
        return pa.table(columns if titles is None else {**columns, "title": titles.take(picks)})
