"""One thread's reply tree, as turns."""

from collections import Counter, defaultdict
from typing import NamedTuple


class TreeNode(NamedTuple):
    turn_id: str
    parent_id: str | None
    is_seeker: bool
    is_kept: bool
    """False for a bot's comment and for deleted text."""


class TreeTurn(NamedTuple):
    node: int
    parent_id: str | None
    position: int


def walk(nodes: list[TreeNode], max_depth: int, counts: Counter[str]) -> list[TreeTurn]:
    """The turns of a thread whose post comes first, each path in reading order; none if it is skipped.

    A reply to something that is left out hangs from its nearest living ancestor. A reply to a comment that the
    dumps lack hangs from the post.
    """
    known = {node.turn_id for node in nodes}
    children = defaultdict(list)
    orphans = 0
    for index in range(len(nodes) - 1, 0, -1):
        parent_id = nodes[index].parent_id
        if parent_id not in known:
            parent_id = nodes[0].turn_id
            orphans += 1
        children[parent_id].append(index)

    turns, reached = [], 0
    stack: list[tuple[int, str | None, int, int]] = [(0, None, 0, 0)]
    while stack:
        index, parent_id, position, depth = stack.pop()
        if depth > max_depth:
            counts["threads_too_deep"] += 1
            return []
        reached += 1
        node = nodes[index]
        if node.is_kept:
            turns.append(TreeTurn(index, parent_id, position))
            parent_id, position = node.turn_id, position + 1
        for child in children.get(node.turn_id, ()):
            stack.append((child, parent_id, position, depth + 1))
    # Every node has one parent, so those that the post does not reach are in a cycle or below one.
    counts["comments_in_cycles"] += len(nodes) - reached
    counts["comments_left_out"] += reached - len(turns)
    counts["comments_without_parent"] += orphans
    return turns
