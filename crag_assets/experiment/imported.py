"""Lists that were made elsewhere, brought into the form of `recommendations`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crag_assets.datasets import public
from crag_assets.datasets.config import RankingColumns
from crag_assets.datasets.he import read_recorded_replies
from crag_assets.datasets.outside import read_outside_rankings
from crag_assets.errors import CragError
from crag_assets.evaluate.he import reply_lines
from crag_assets.evaluate.protocols import Family
from crag_assets.experiment.groundwork import Groundwork, prefix
from crag_assets.experiment.sources import plan_public_file
from crag_assets.experiment.stage import Stage
from crag_assets.linking.replies import parse_titles
from crag_assets.recommend.listings import Entry, Listing, listing_rows, read_listings
from crag_assets.recommend.queries import column, records
from crag_assets.recommend.tabled import shelf_of
from crag_assets.store.output import Output
from crag_assets.store.tables.outside import OUTSIDE_RANKINGS
from crag_assets.store.tables.recommending import RECOMMENDATIONS

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from crag_assets.linking.linker import Linker


def imported_systems(ground: Groundwork, family: Family) -> Iterator[tuple[str, Stage, dict[str, Any]]]:
    """Each one's variant name, lists and labels."""
    files = {f"recorded_{model}": (path, "he", model) for model, path in _recordings(ground).items()}
    files |= {name: (each.path, each.format, name) for name, each in ground.experiment.outside.items()}
    for name, (path, form, label) in files.items():
        args: dict[str, Any] = {"path": path, "catalog": ground.catalog(family), "linker": ground.linker}
        compute: Any
        if form == "he":
            args |= {"he_turns": ground.he[0], "as_he_does": family == "he"}
            compute, labels = import_replies, {"system": "zero_shot", "model": label, "k": 0}
        else:
            args |= {"items": ground.items, "turns": ground.turns}
            args |= {"columns": ground.experiment.outside[name].columns, "system": name}
            compute, labels = import_rankings, {"system": label, "model": "none"}
        yield name, ground.plan.add(RECOMMENDATIONS, f"{prefix(family)}/{name}", compute, args), labels


def _recordings(ground: Groundwork) -> dict[str, Path]:
    experiment = ground.experiment
    dataset, data = experiment.data.kind, experiment.data_dir
    named = {
        model: plan_public_file(ground.plan, public.he_replies(dataset, model), data, ground.home.root)
        for model in experiment.recorded
    }
    others = sorted(data.glob(f"he_et_al/{dataset}/*/extracted.jsonl")) if named and data else []
    return named | {path.parent.name: path for path in others}


def import_replies(
    path: Path, he_turns: pd.DataFrame, catalog: pd.DataFrame, linker: Linker, as_he_does: bool
) -> pa.Table:
    turn_of = dict(zip(column(he_turns, "index"), column(he_turns, "turn_id"), strict=True))
    replies = read_recorded_replies(path).dropna(subset="reply")
    if beyond := set(replies["index"]) - set(turn_of):
        raise CragError(
            f"{path} has a reply for turn {min(beyond)}, but there are {len(turn_of)}. Is it of another data set?"
        )
    turn_ids = [turn_of[index] for index in replies["index"]]
    lists = shelf_of(catalog, linker).entries(
        [*map(reply_lines if as_he_does else parse_titles, replies["reply"])], turn_ids
    )
    return listing_rows(RECOMMENDATIONS, dict(zip(turn_ids, map(Listing, lists), strict=True)))


def import_rankings(
    path: Path,
    items: pd.DataFrame,
    turns: pd.DataFrame,
    catalog: pd.DataFrame,
    linker: Linker,
    columns: RankingColumns | None = None,
    system: str = "NAME",
) -> Output:
    """An id is taken as it is, and a title is linked. A turn that the file lacks is scored as a failure."""
    read = read_outside_rankings(path, columns, system)
    rows = OUTSIDE_RANKINGS.frame(read.rows).assign(status="ok")
    for name, known, table in (("turn_id", turns, "turns"), ("item_id", items, "items")):
        given = rows[name].dropna().drop_duplicates()
        if len(unknown := given[~given.isin(known[name])]) > len(given) / 2:
            raise CragError(
                f"{path}: most values of {name}, such as '{unknown.iloc[0]}', are not this data set's. "
                f'`crag sql "FROM {table}"` shows the ids to use.'
            )
    shelf, listings = shelf_of(catalog, linker), read_listings(rows)
    times = dict(records(turns, "turn_id", "created_at"))
    titles = [
        [one.title for one in each.entries if one.item_id is None and one.title] for each in listings.values()
    ]

    def listing(given: Listing, linked: list[Entry]) -> Listing:
        by_title = {one.title: one for one in linked}
        return Listing(
            [
                Entry(one.item_id, one.title, one.item_id in shelf.titles)
                if one.item_id
                else by_title.get(one.title, one)
                for one in given.entries
            ]
        )

    linked = shelf.during(times).entries(titles, [*listings])
    lists = dict(zip(listings, map(listing, listings.values(), linked), strict=True))
    return Output(listing_rows(RECOMMENDATIONS, lists), read.notes)
