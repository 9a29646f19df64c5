"""The matrix of likes that retrievers learn from. It holds no evaluated dialogue."""

import pandas as pd

from crag_assets.dialogue.contexts import ancestors, is_positive, parents_of, said_by_turn
from crag_assets.errors import CragError
from crag_assets.store.columns import among, column, records
from crag_assets.store.output import NOTICE, Output
from crag_assets.store.tables.sources import INTERACTIONS

_ON_FORM = {True: 2, False: -2, None: 0}
"""The attitude that each answer on ReDial's form stands for."""


def build_interactions(
    turns: pd.DataFrame | None,
    mentions: pd.DataFrame | None,
    liked_labels: pd.DataFrame | None,
    outside: pd.DataFrame | None,
    threshold: int,
    same_users: bool = False,
    judged_later: bool = False,
) -> Output:
    """One row of the matrix per training dialogue, which in a thread is one path from the post to a leaf.

    With `same_users`, an id means the same person in `outside` as in `turns`. With `judged_later`, a model
    gives the queries attitudes of its own, to which the threshold applies too.
    """
    if threshold and mentions is not None and not judged_later:
        _require_effect(threshold, mentions, liked_labels)
    notes: dict[str, int | str] = {}
    if same_users and outside is not None and turns is not None and mentions is not None:
        held_out = _told_in_held_out(outside, turns, mentions)
        outside = outside[~held_out]
        if held_out.any():
            notes[NOTICE] = (
                f"{held_out.sum():,} likes of data.interactions are not trained on, since a validation or test "
                "dialogue of the same user names the same item."
            )
    parts = [] if outside is None else [outside]
    if turns is not None and mentions is not None:
        training = turns[turns["split"] == "train"]
        parts.append(_mined(training, mentions, liked_labels, threshold))
        if threshold > 0 and parts[-1].empty and len(_mined(training, mentions, liked_labels, 0)):
            raise CragError(
                f"positive = {threshold} leaves no likes: no training dialogue has so high an attitude. Lower it."
            )
    rows = pd.concat(parts, ignore_index=True) if parts else INTERACTIONS.frame()
    return Output(rows, {"users": rows["user_id"].nunique(), "items": rows["item_id"].nunique(), **notes})


def _require_effect(threshold: int, mentions: pd.DataFrame, labels: pd.DataFrame | None) -> None:
    """Or an ablation of the threshold would seem to show that it does not matter."""
    linked = mentions[mentions["item_id"].notna()]
    attitudes = {*linked["attitude"].dropna().unique().tolist()}
    attitudes |= set() if labels is None else {_ON_FORM[liked] for liked in column(labels, "liked")}
    if linked.empty or any(is_positive(each, threshold) != is_positive(each, 0) for each in attitudes):
        return
    if (linked["extractor"] == "none").all():
        cause = "text matching gives an attitude only to a dislike"
        cure = "Leave it out, or have a model label the dialogues: --extractor MODEL."
    else:
        cause = (
            f"the only attitudes in these labels are {sorted(attitudes)}"
            if attitudes
            else "these labels have no attitudes"
        )
        cure = "Leave it out."
    raise CragError(
        f"positive = {threshold} gives the same likes and targets as the default, 0, since {cause}. {cure}"
    )


def _told_in_held_out(outside: pd.DataFrame, turns: pd.DataFrame, mentions: pd.DataFrame) -> pd.Series:
    """A log of ratings often holds what users took from the very dialogues that are evaluated."""
    held_out = turns.loc[(turns["split"] != "train") & turns["user_id"].notna(), ["turn_id", "user_id"]]
    told = held_out.merge(mentions[["turn_id", "item_id"]].dropna())
    pairs = pd.MultiIndex.from_arrays(["outside/" + told["user_id"], told["item_id"]])
    return pd.Series(pd.MultiIndex.from_frame(outside[["user_id", "item_id"]]).isin(pairs), outside.index)


def _mined(
    turns: pd.DataFrame, mentions: pd.DataFrame, labels: pd.DataFrame | None, threshold: int
) -> pd.DataFrame:
    said, parents = said_by_turn(mentions), parents_of(turns)
    on_form: dict[tuple[str, str], int] = {}
    if labels is not None:
        answers = records(labels, "dialogue_id", "item_id", "liked")
        on_form = {(dialogue, item): _ON_FORM[liked] for dialogue, item, liked in answers}
    leaves = turns[~among(turns["turn_id"], turns["parent_id"])]
    rows = []
    for leaf, dialogue_id, created_at in records(leaves, "turn_id", "dialogue_id", "created_at"):
        liked = dict.fromkeys(
            item_id
            for turn_id in reversed([leaf, *ancestors(leaf, parents)])
            for item_id, attitude in said.get(turn_id, {}).items()
            if is_positive(on_form.get((dialogue_id, item_id), attitude), threshold)
        )
        row = {"user_id": f"turn:{leaf}", "dialogue_id": dialogue_id, "created_at": created_at}
        rows += [{**row, "item_id": item_id} for item_id in liked]
    return INTERACTIONS.frame(rows)
