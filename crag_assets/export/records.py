"""Dialogues in the record format of CRAG's authors (Zhu et al., 2025)."""

from collections.abc import Iterator
from typing import Any

from crag_assets.export.rows import Turn
from crag_assets.sources.exported import TurnFacts


def tree_records(tree: list[Turn], leaves_only: bool) -> Iterator[dict[str, Any]]:
    """One for each reply that names an item, and one for the end of each path, so that no turn is lost."""
    paths: dict[str | None, list[Turn]] = {None: []}
    parents = {turn["parent_id"] for turn in tree}
    for turn in tree:
        linked = {**turn, "mentions": [each for each in turn["mentions"] if each["item_id"]]}
        paths[turn["turn_id"]] = path = [*paths[turn["parent_id"]], linked]
        recommends = linked["mentions"] and not turn["is_seeker"]
        if turn["turn_id"] not in parents or (recommends and not leaves_only):
            yield _record(path)


def _record(path: list[Turn]) -> dict[str, Any]:
    """Their code takes every attitude for a number in a string, so one that nothing has judged is "0"."""
    last = path[-1]
    said = [("USER" if turn["is_seeker"] else "SYSTEM", turn["text"]) for turn in path]
    titles = [[each["title"] or each["item_id"] for each in turn["mentions"]] for turn in path]
    ids = [[each["imdb_id"] or each["item_id"] for each in turn["mentions"]] for turn in path]
    attitudes = [[str(each["attitude"] or 0) for each in turn["mentions"]] for turn in path]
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
        "turns": [*map(_facts, path)],
    }


def _facts(turn: Turn) -> TurnFacts:
    item_ids = [each["item_id"] for each in turn["mentions"]]
    judged = [each["attitude"] is not None for each in turn["mentions"]]
    return TurnFacts(turn["turn_id"], turn["row"], turn["created_at"], item_ids, judged)
