"""The replies that each protocol evaluates, with their queries and their targets."""

import pandas as pd

from crag_assets.dialogue.contexts import build_queries, find_targets
from crag_assets.dialogue.query import queries_frame
from crag_assets.errors import CragError
from crag_assets.evaluate.protocols import Family
from crag_assets.evaluate.sampling import sample_rows
from crag_assets.sources.titles import without_parentheses
from crag_assets.store.columns import among, column, records
from crag_assets.store.output import NOTICE, Output
from crag_assets.store.tables.recommending import TARGETS


def _crag_targets(
    targets: pd.DataFrame,
    turns: pd.DataFrame,
    mentions: pd.DataFrame,
    items: pd.DataFrame,
    catalog: pd.DataFrame,
) -> pd.DataFrame:
    """Keep the replies whose items are all in the catalogue, and of those the titles that are new to the dialogue.

    Titles are compared without their year.
    """
    outside = mentions["turn_id"][
        mentions["item_id"].notna() & ~among(mentions["item_id"], catalog["item_id"])
    ]
    titles = dict(records(items, "item_id", "title"))
    queries = build_queries(turns, mentions, targets["turn_id"])
    seen = {(query.turn_id, titles.get(item_id)) for query in queries for item_id in query.named}
    is_new = pd.Series(
        [pair not in seen for pair in records(targets, "turn_id", "title")], targets.index, bool
    )
    return targets[is_new & ~among(targets["turn_id"], outside)].drop_duplicates(["turn_id", "title"])


def _he_targets(
    he_turns: pd.DataFrame, turns: pd.DataFrame, mentions: pd.DataFrame, items: pd.DataFrame
) -> pd.DataFrame:
    """Make a target of each name in He et al.'s replies that is new to the dialogue.

    A target gets our id for the item if the reply mentions an item of that name.
    """
    if len(missing := he_turns[~among(he_turns["turn_id"], turns["turn_id"])]):
        raise CragError(
            f"He et al.'s turn {missing['turn_id'].iloc[0]} is not in the data set. Their test.jsonl needs the "
            "official test dialogues."
        )
    said = mentions.loc[among(mentions["turn_id"], he_turns["turn_id"]), ["turn_id", "item_id"]].merge(items)
    item_of = {
        (turn_id, without_parentheses(title.replace("-", " ")).lower()): item_id
        for turn_id, title, item_id in zip(said["turn_id"], said["title"], said["item_id"], strict=True)
    }
    return TARGETS.frame(
        {
            "turn_id": turn.turn_id,
            "position": position,
            "dialogue_id": turn.dialogue_id,
            "split": "test",
            "item_id": item_of.get((turn.turn_id, name.lower())),
            "title": name,
        }
        for turn in he_turns.itertuples()
        for position, name in enumerate(turn.targets)
        if name not in list(turn.seen)
    )


def _with_ceiling(targets: pd.DataFrame, family: str | None) -> Output:
    """Note the ceiling, which is the share of targets that a system confined to the catalogue could find.

    The user is told of it for an evaluated `family` of protocols, and not for the turns that serve tuning.
    """
    turns = targets["turn_id"].nunique()
    ceiling = float(targets["in_catalog"].mean()) if len(targets) else 0.0
    notes: dict[str, float | str] = {"turns": turns, "targets": len(targets), "ceiling": ceiling}
    if family:
        notes[NOTICE] = (
            f"Protocol {family} has {len(targets):,} targets in {turns:,} turns; {ceiling:.1%} are in the catalogue."
        )
    return Output(targets, notes)


def sample_turns(rows: pd.DataFrame, n: int | None, seed: int) -> pd.DataFrame:
    return sample_rows(rows, "turn_id", n, seed)


def make_targets(
    turns: pd.DataFrame,
    mentions: pd.DataFrame,
    items: pd.DataFrame,
    catalog: pd.DataFrame,
    family: Family | None,
    split: str,
    threshold: int,
    replies: pd.DataFrame | None,
) -> Output:
    """Find the targets of a split under a `family` of protocols, which is None for the turns that serve tuning.

    `replies` lists the turns to evaluate, where the protocol or the data set prescribes them.
    """
    turns = turns[turns["split"] == split]
    mentions = mentions[among(mentions["turn_id"], turns["turn_id"])]
    if family == "he":
        targets = _he_targets(replies, turns, mentions, items)
    else:
        targets = find_targets(turns, mentions, threshold)
        targets = targets if replies is None else targets[among(targets["turn_id"], replies["turn_id"])]
    known = items[among(items["item_id"], targets["item_id"])].set_index("item_id")
    targets = targets.assign(
        title=targets["title"].fillna(targets["item_id"].map(known["title"])),
        year=targets["item_id"].map(known["year"]),
        in_catalog=among(targets["item_id"], catalog["item_id"]),
    )
    if family == "crag":
        targets = _crag_targets(targets, turns, mentions, items, catalog)
    return _with_ceiling(targets, family)


def make_queries(
    turns: pd.DataFrame, mentions: pd.DataFrame, targets: pd.DataFrame, threshold: int, needed: bool
) -> pd.DataFrame:
    if needed and targets.empty and threshold > 0:
        raise CragError(
            f"With positive = {threshold}, no reply in the evaluated split has a target. Lower it."
        )
    if needed and targets.empty:
        raise CragError(
            "No reply in the evaluated split recommends a new item, so there is nothing to score. Check that "
            "the catalogue holds what the dialogues talk about, or give more dialogues."
        )
    turns = turns[among(turns["dialogue_id"], targets["dialogue_id"])]
    mentions = mentions[among(mentions["turn_id"], turns["turn_id"])]
    return queries_frame(build_queries(turns, mentions, column(targets, "turn_id"), threshold))
