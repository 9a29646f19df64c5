import random

import pytest

from crag_assets.dialogue import query
from crag_assets.dialogue.contexts import build_queries, find_targets
from crag_assets.dialogue.query import Query, Utterance, queries_frame, read_queries
from crag_assets.store.columns import records
from crag_assets.store.tables.sources import MENTIONS, TURNS


@pytest.mark.parametrize("seed", range(5))
def test_queries_and_targets_of_a_forest_are_those_of_each_path_alone(seed, monkeypatch):
    dice, paths, said = random.Random(seed), {None: []}, {}
    for turn in map(str, range(60)):
        paths[turn] = [*paths[dice.choice([None, *paths, *[[*paths][-1]] * 3 * len(paths)])], turn]
        said[turn] = {item: dice.choice([None, -1, 1]) for item in dice.sample("abcdefghijkl", int(turn) % 3)}
    turns = TURNS.frame(
        {
            "turn_id": turn,
            "parent_id": [None, *paths[turn]][-2],
            "is_seeker": int(turn) % 4 == 1,
            "text": turn,
        }
        for turn in said
    )
    mentions = MENTIONS.frame(
        {"turn_id": turn, "item_id": item, "attitude": attitude}
        for turn in said
        for item, attitude in said[turn].items()
    )
    before = {turn: {item for name in paths[turn][:-1] for item in said[name]} for turn in said}
    assert [*records(find_targets(turns, mentions), "turn_id", "item_id")] == [
        (turn, item)
        for turn in said
        for item, attitude in said[turn].items()
        if int(turn) % 4 != 1 and attitude != -1 and item not in before[turn]
    ]
    asked = [turn for turn in said if dice.random() < 0.7]
    queries = build_queries(turns, mentions, asked)
    assert [[each.text for each in one.context] for one in queries] == [paths[turn][:-1] for turn in asked]
    assert [set(one.named) for one in queries] == [before[turn] for turn in asked]
    assert queries[::8] == [build_queries(turns, mentions, [turn])[0] for turn in asked[::8]]
    monkeypatch.setattr(query, "_QUERIES_A_CHUNK", 7)
    assert [one.context for one in read_queries(queries_frame(queries))] == [one.context for one in queries]


def test_utterances_that_share_an_id_but_differ_stay_apart():
    queries = [Query(text, [Utterance("same", True, text, [], [])], [], [], []) for text in "aab"]
    assert read_queries(queries_frame(queries)) == queries
