"""Dialogues in the record format of CRAG's authors (Zhu et al., 2025)."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

import msgspec

from crag_assets.export.rows import Turn
from crag_assets.sources.exported import TurnFacts

_Context = dict[str, bytearray]
"""The earlier turns' entries in each of a record's lists, as JSON with a comma after each.

Every record repeats its whole context, so a turn is encoded once and from then on only copied.
"""


def tree_records(tree: list[Turn], leaves_only: bool) -> Iterator[dict[str, Any]]:
    """Make a record for each reply that names an item, and for the end of each path, so that no turn is lost."""
    contexts: dict[str | None, _Context] = {None: defaultdict(bytearray)}
    children = Counter(turn["parent_id"] for turn in tree)
    for turn in tree:
        parent_id, mentions = turn["parent_id"], [each for each in turn["mentions"] if each["item_id"]]
        children[parent_id] -= 1
        context = deepcopy(contexts[parent_id]) if children[parent_id] else contexts.pop(parent_id)
        parts, is_leaf = _parts({**turn, "mentions": mentions}), not children[turn["turn_id"]]
        if is_leaf or (mentions and not turn["is_seeker"] and not leaves_only):
            yield _record(turn, parts, context)
        if not is_leaf:
            for name, part in parts.items():
                context[name] += msgspec.json.encode(part) + b","
            contexts[turn["turn_id"]] = context


def _parts(turn: Turn) -> dict[str, Any]:
    """Give a turn's entry in each of a record's lists.

    The authors' code expects every attitude to be a number in a string, so an unknown attitude is "0".
    """
    return {
        "said": ("USER" if turn["is_seeker"] else "SYSTEM", turn["text"]),
        "titles": [each["title"] or each["item_id"] for each in turn["mentions"]],
        "ids": [each["imdb_id"] or each["item_id"] for each in turn["mentions"]],
        "attitudes": [str(each["attitude"] or 0) for each in turn["mentions"]],
        "facts": _facts(turn),
    }


def _record(last: Turn, parts: dict[str, Any], context: _Context) -> dict[str, Any]:
    def earlier(name: str) -> msgspec.Raw:
        return msgspec.Raw(b"".join([b"[", memoryview(context[name])[:-1], b"]"]))

    return {
        "turn_id": last["turn_id"],
        "conv_id": last["dialogue_id"],
        "utc_time": last["created_at"] and int(last["created_at"].timestamp()),
        "raw": parts["said"],
        "context_raw": earlier("said"),
        "clean_context_titles": earlier("titles"),
        "clean_context_imdb_ids": earlier("ids"),
        "clean_context_attitudes": earlier("attitudes"),
        "clean_resp_titles": parts["titles"],
        "clean_resp_imdb_ids": parts["ids"],
        "clean_resp_attitude": parts["attitudes"],
        "old": {
            "is_user": int(last["is_seeker"]),
            "dialog_id": last["dialogue_id"],
            "turn_id": last["turn_id"],
        },
        "split": last["split"],
        "user_id": last["user_id"],
        "turns": msgspec.Raw(b"".join([b"[", context["facts"], msgspec.json.encode(parts["facts"]), b"]"])),
    }


def _facts(turn: Turn) -> TurnFacts:
    item_ids = [each["item_id"] for each in turn["mentions"]]
    judged = [each["attitude"] is not None for each in turn["mentions"]]
    return TurnFacts(turn["turn_id"], turn["row"], turn["created_at"], item_ids, judged)
