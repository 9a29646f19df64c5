"""From any system's stored lists to the rankings that a protocol scores."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crag_assets.evaluate.he import nearest_names
from crag_assets.evaluate.pairs import Pairs, arrow, first_occurrences, flatten, index_in
from crag_assets.evaluate.protocols import CUTOFFS, Protocol
from crag_assets.sources.he import read_entity_names
from crag_assets.store.tables.recommending import RANKINGS

_YEAR = r"\s*\(\d{4}\)$"


def rank_by_id(
    listed: pd.DataFrame, queries: pd.DataFrame, targets: pd.DataFrame, catalog: pd.DataFrame
) -> pa.Table:
    """Our default. Only catalogue items count, each once, and none that the dialogue has named."""
    rows, pairs = _Rows(listed, queries), Pairs(queries["turn_id"], catalog["item_id"])
    codes = pairs.at(rows.turns, rows.table["item_id"])
    named = pairs.at(*flatten(queries["named"]))
    kept = (codes >= 0) & first_occurrences(codes) & ~pairs.among(codes, named)
    return rows.rankings(kept, None, pairs.among(codes, pairs.of(targets["turn_id"], targets["item_id"])))


def rank_by_title(
    listed: pd.DataFrame, queries: pd.DataFrame, targets: pd.DataFrame, items: pd.DataFrame
) -> pa.Table:
    """The CRAG paper's. Yearless titles match exactly, and one outside the catalogue keeps its slot."""
    rows = _Rows(listed, queries)
    titles = pc.replace_substring_regex(rows.titles(items), _YEAR, "")
    turns, named = flatten(queries["named"])
    return rows.by_name(titles, np.ones(len(titles), bool), (turns, _titles_of(named, items)), targets)


def rank_by_entity(
    listed: pd.DataFrame,
    queries: pd.DataFrame,
    targets: pd.DataFrame,
    items: pd.DataFrame,
    he_turns: pd.DataFrame,
    entities: Path,
    protocol: Protocol,
) -> pa.Table:
    """He et al.'s. Each title becomes the nearest entity name; later lines move up, and repeats stay."""
    rows = _Rows(listed, queries)
    names = read_entity_names(entities)
    written = rows.titles(items).fill_null("").combine_chunks().dictionary_encode()
    nearest = pa.array(nearest_names(written.dictionary.to_pylist(), names, protocol.filtered), pa.string())
    titles = nearest.take(written.indices)
    seen = he_turns.set_index("turn_id")["seen"].reindex(queries["turn_id"])
    left_out = flatten(seen if protocol.exclude_seen else seen[:0])
    return rows.by_name(titles, titles.is_valid().to_numpy(zero_copy_only=False), left_out, targets)


def _titles_of(item_ids: pa.Array, items: pd.DataFrame) -> pa.ChunkedArray:
    return arrow(items["title"]).take(pc.index_in(item_ids, arrow(items["item_id"])))


class _Rows:
    """The listed entries of the evaluated turns. A turn that the lists lack has failed."""

    def __init__(self, listed: pd.DataFrame, queries: pd.DataFrame) -> None:
        self.turn_ids = arrow(queries["turn_id"])
        wanted = [name for name in ("item_id", "title") if name in listed]
        turns = index_in(listed["turn_id"], self.turn_ids)
        first = np.full(len(queries), -1)
        present = np.flatnonzero(turns >= 0)
        first[turns[present]] = present
        self.statuses = arrow(listed["status"]).take(pa.array(first, mask=first < 0)).fill_null("failed")

        sound = pc.equal(self.statuses, "ok").to_numpy()
        goes_on = listed["rank"].to_numpy(np.int32) > 0
        if "keep" in listed:
            goes_on &= listed["keep"].to_numpy(bool, na_value=False)
        chosen = present[goes_on[present] & sound[turns[present]]]
        chosen = chosen[np.argsort(turns[chosen], kind="stable")]
        self.turns = turns[chosen]
        self.table = pa.table({name: arrow(listed[name]) for name in wanted}).take(chosen)

    def titles(self, items: pd.DataFrame) -> pa.ChunkedArray:
        """What a model wrote, or else the item's own title."""
        known = _titles_of(self.table["item_id"], items)
        return pc.coalesce(self.table["title"], known) if "title" in self.table.column_names else known

    def by_name(
        self,
        titles: pa.Array,
        kept: NDArray[np.bool_],
        seen: tuple[NDArray[np.int64], pa.Array],
        targets: pd.DataFrame,
    ) -> pa.Table:
        pairs = Pairs(self.turn_ids, pc.unique(titles).drop_null())
        codes = pairs.at(self.turns, titles)
        hits = pairs.among(codes, pairs.of(targets["turn_id"], targets["title"])) & first_occurrences(codes)
        return self.rankings(kept & ~pairs.among(codes, pairs.at(*seen)), titles, hits)

    def rankings(self, kept: NDArray[np.bool_], titles: pa.Array | None, hits: NDArray[np.bool_]) -> pa.Table:
        chosen = np.flatnonzero(kept)
        counts = np.bincount(self.turns[chosen], minlength=len(self.turn_ids))
        lengths = np.clip(counts, 1, max(CUTOFFS))
        turns = np.repeat(np.arange(len(counts)), lengths)
        places = np.arange(len(turns)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        empty = counts[turns] == 0
        source = np.append(chosen, 0)[np.repeat(np.cumsum(counts) - counts, lengths) + places]
        picks = pa.array(source, mask=empty)
        columns = {
            "turn_id": self.turn_ids.take(turns),
            "rank": np.where(empty, 0, places + 1).astype(np.int32),
            "item_id": self.table["item_id"].take(picks),
            "is_hit": pa.array(hits).take(picks).fill_null(False),
            "status": self.statuses.take(turns),
        }
        return RANKINGS.conform(
            pa.table(columns if titles is None else {**columns, "title": titles.take(picks)})
        )
