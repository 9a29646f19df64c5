import operator
import random
from datetime import date

import pytest

from crag_assets.errors import CragError

STORED = {
    "a": {"n": 2, "tags": ["x", "Y"], "seen": False, "day": date(2024, 1, 2)},
    "b": {"n": "2", "tags": ["y"], "seen": True, "day": "2024-01-02T18:00"},
    "c": {"n": 10.0, "tags": [], "day": date(2024, 1, 3)},
    "d": {"n": [0, "many", 20], "seen": None},
}


def test_conditions_on_attributes(memory):
    memory.add_many([{"text": text, "attributes": given} for text, given in STORED.items()], user="u")
    for conditions, expected in [
        ({"n": 2}, "ab"),
        ({"n": "2"}, "ab"),
        ({"n": 10}, "c"),
        ({"n": False}, ""),
        ({"seen": False}, "a"),
        ({"seen": None}, "cd"),
        ({"tags": "y"}, "ab"),
        ({"tags": ["x", "y"]}, "a"),
        ({"tags": []}, ""),
        ({"tags": {"in": []}}, ""),
        ({"tags": {"in": ["x", "y", "z"]}}, "ab"),
        ({"tags": {"nin": ["x"]}}, "bcd"),
        ({"n": {"ne": 2}}, "cd"),
        ({"n": {"gt": 2}}, "cd"),
        ({"n": {"gte": 2, "lt": 20}}, "abc"),
        ({"n": {"lte": 2}, "seen": True}, "b"),
        ({"day": date(2024, 1, 2)}, "a"),
        ({"day": {"lte": "2024-01-02"}}, "ab"),
        ({"day": {"gt": date(2024, 1, 2)}}, "c"),
        ({"absent": {"gt": 0}}, ""),
        ({}, "abcd"),
    ]:
        assert "".join(one.text for one in memory.memories("u", attributes=conditions)) == expected, (
            conditions
        )
        assert sorted(one.text for one in memory.search("x", user="u", attributes=conditions)) == [*expected]


def test_ranges_agree_with_plain_comparison_while_memories_are_added(memory):
    rng, numbers = random.Random(0), []
    for _ in range(20):
        new = [rng.choice([rng.randint(-9, 9), rng.uniform(-9, 9)]) for _ in range(5)]
        numbers += new
        memory.add_many([{"text": "x", "attributes": {"n": number}} for number in new], user="u")
        for name, holds in {
            "gt": operator.gt,
            "gte": operator.ge,
            "lt": operator.lt,
            "eq": operator.eq,
        }.items():
            bound = rng.choice(numbers)
            found = memory.memories("u", attributes={"n": {name: bound}})
            assert [one.attributes["n"] for one in found] == [one for one in numbers if holds(one, bound)]


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ({"above": 1}, "gte"),
        ({}, "gte"),
        ({"gt": "soon"}, "gt: "),
        ({"lt": None}, "lt: "),
        ({"in": "ab"}, "in: "),
    ],
)
def test_a_faulty_condition_is_named(memory, condition, message):
    with pytest.raises(CragError, match=f"attributes: n: .*{message}"):
        memory.memories("u", attributes={"n": condition})


def test_sessions_and_agents_scope_listing_search_and_forgetting(memory):
    for user in "u", "v":
        for session, agent in ("s", "a"), ("s", "b"), ("S", "a"), (None, None):
            memory.add(f"{session}{agent}", user=user, session=session, agent=agent)
    for scope, expected in [
        ({"session": "s"}, ["sa", "sb"]),
        ({"agent": "a"}, ["Sa", "sa"]),
        ({"session": "s", "agent": "a"}, ["sa"]),
        ({"session": ""}, []),
    ]:
        for found in memory.memories("u", **scope), memory.search("x", user="u", **scope):
            assert sorted(one.text for one in found) == expected
    assert [
        memory.forget_user("u", **scope) for scope in ({"agent": ""}, {"agent": "b"}, {"session": "s"})
    ] == [0, 1, 1]
    assert [one.text for one in memory.memories("u")] == ["Sa", "NoneNone"]
    assert len(memory.memories("v")) == 4
