"""Dialogues in the record format of CRAG's authors (Zhu et al., 2025)."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from crag_assets.export.rows import Turn
from crag_assets.sources.exported import TurnFacts


class _Entry(NamedTuple):
    """A turn's entry in each of a record's lists. It is encoded once, since every later record repeats it."""

    said: msgspec.Raw
    titles: msgspec.Raw
    ids: msgspec.Raw
    attitudes: msgspec.Raw
    facts: msgspec.Raw


def tree_records(tree: list[Turn], leaves_only: bool) -> Iterator[dict[str, Any]]:
    """One for each reply that names an item, and one for the end of each path, so that no turn is lost."""
    paths: dict[str | None, list[_Entry]] = {None: []}
    parents = {turn["parent_id"] for turn in tree}
    for turn in tree:
        linked = {**turn, "mentions": [each for each in turn["mentions"] if each["item_id"]]}
        paths[turn["turn_id"]] = path = [*paths[turn["parent_id"]], _entry(linked)]
        recommends = linked["mentions"] and not turn["is_seeker"]
        if turn["turn_id"] not in parents or (recommends and not leaves_only):
            yield _record(turn, path)


def _entry(turn: Turn) -> _Entry:
    """Their code takes every attitude for a number in a string, so one that nothing has judged is "0"."""
    values = (
        ("USER" if turn["is_seeker"] else "SYSTEM", turn["text"]),
        [each["title"] or each["item_id"] for each in turn["mentions"]],
        [each["imdb_id"] or each["item_id"] for each in turn["mentions"]],
        [str(each["attitude"] or 0) for each in turn["mentions"]],
        _facts(turn),
    )
    return _Entry(*map(msgspec.Raw, map(msgspec.json.encode, values)))


def _record(last: Turn, path: list[_Entry]) -> dict[str, Any]:
    said, titles, ids, attitudes, facts = zip(*path, strict=True)
    return {
        "turn_id": last["turn_id"],
        "conv_id": last["dialogue_id"],
        "utc_time": last["created_at"] and int(last["created_at"].timestamp()),
        "raw": said[-1],
        "context_raw": said[:-1],
        "clean_context_titles": titles[:-1],
        "clean_context_imdb_ids": ids[:-1],
        "clean_context_attitudes": attitudes[:-1],
        "clean_resp_titles": titles[-1],
        "clean_resp_imdb_ids": ids[-1],
        "clean_resp_attitude": attitudes[-1],
        "old": {
            "is_user": int(last["is_seeker"]),
            "dialog_id": last["dialogue_id"],
            "turn_id": last["turn_id"],
        },
        "split": last["split"],
        "user_id": last["user_id"],
        "turns": facts,
    }


def _facts(turn: Turn) -> TurnFacts:
    item_ids = [each["item_id"] for each in turn["mentions"]]
    judged = [each["attitude"] is not None for each in turn["mentions"]]
    return TurnFacts(turn["turn_id"], turn["row"], turn["created_at"], item_ids, judged)
