from concurrent.futures import ThreadPoolExecutor

import pytest

from crag_assets.errors import CragError
from crag_assets.memory import user_index
from crag_assets.memory.database import Database
from crag_assets.memory.memory import Memory
from tests.memory.test_annotating_and_forgetting import everything


def test_an_update_keeps_id_place_and_history_and_others_see_it(tmp_path, server, memory):
    ids = memory.add_many(["red kite", "blue whale", "grey seal"], user="u", session="s", attributes={"n": 1})
    with Memory(tmp_path, embedding=server.embedding()) as other:
        old = other.get(other.search("whale", user="u")[0].id)
        memory.update(ids[1], "green frog")
        new = memory.update(ids[1], attributes={"n": True})
        assert memory.update(ids[1], "green frog") == new == other.get(ids[1])
        assert (new.id, new.time, new.session) == (ids[1], old.time, "s") and new.updated > old.time
        assert [one.id for one in other.memories("u")] == ids
        assert other.memories("u", attributes={"n": True}) == [new]
        assert [(one.text, one.pairs[0][1]) for one in other.history(ids[1])] == [
            ("blue whale", "1"),
            ("green frog", "1"),
            ("green frog", "True"),
        ]
        assert other.history(ids[0]) == [other.get(ids[0])]
        memory.add_many(other.memories("u"), user="fresh")
        seen, fresh = (
            [(one.text, one.score) for one in other.search("frog", user=user)] for user in ("u", "fresh")
        )
        assert seen == fresh


def test_a_models_attributes_go_with_the_old_text(tmp_path, server, memory):
    with Memory(tmp_path, server.model()) as annotating:
        key, own = annotating.add_many(["plum", {"text": "fig", "attributes": {"n": 1}}], user="u")
        assert annotating.update(key, "pear").attributes == {"mirror": "raep"}
        assert annotating.update(key, time="2020-01-01").attributes == {"mirror": "raep"}
        assert annotating.update(own, "date").attributes == {"n": 1}
    assert (memory.update(key, "lime").attributes, memory.get(key).annotation) == ({}, None)


@pytest.mark.parametrize("whole_user", [False, True])
def test_forgetting_erases_every_version(tmp_path, memory, whole_user):
    key = memory.add("zanzibar", user="u")
    memory.update(key, "quokka")
    assert b"zanzibar" in everything(tmp_path)
    assert memory.forget_user("u") if whole_user else memory.forget(key)
    assert (memory.get(key), memory.history(key)) == (None, [])
    assert not any(trace in everything(tmp_path) for trace in (b"zanzibar", b"quokka", key.encode()))
    with pytest.raises(CragError, match=f"no memory .*{key}"):
        memory.update(key, "back")


def test_no_update_of_many_at_once_is_lost(memory):
    key = memory.add("0", user="u")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: memory.update(key, str(number)), range(1, 20)))
    assert sorted(int(one.text) for one in memory.history(key)) == [*range(20)]


def test_an_update_during_a_search_leaves_no_old_vector(tmp_path, server, memory, monkeypatch):
    key = memory.add("blue whale", user="u")
    encode = user_index.encode_memories
    monkeypatch.setattr(
        user_index, "encode_memories", lambda *args: memory.update(key, "frog") and encode(*args)
    )
    memory.search("animal", user="u")
    monkeypatch.undo()
    assert [one.text for one in memory.search("animal", user="u")] == ["frog"]
    assert server.embedding_requests[-1]["input"] == ["frog"]


def test_an_update_during_a_read_shows_the_memory_once(memory, monkeypatch):
    key = memory.add("old", user="u")
    memory.memories("u")
    memory.update(key, "new")
    monkeypatch.setattr(Database, "erasures", lambda _: 0)  # as read just before the update
    assert [one.text for one in memory.memories("u")] == ["new"]
