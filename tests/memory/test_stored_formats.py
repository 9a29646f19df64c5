"""Memories that earlier formats stored. Each archive is a home, and is never made again."""

import sqlite3
import tarfile
from contextlib import closing
from datetime import date
from pathlib import Path

from crag_assets.memory.memory import Memory

TEXTS = ["How was your weekend?", "We adopted a puppy called Biscuit!", "Alien (1979)"]


def unpacked(version, home):
    with tarfile.open(Path(__file__).with_name(f"format_{version}.tar.xz")) as archive:
        archive.extractall(home, filter="data")
    return home / "memory/memories.sqlite"


def test_format_1_is_read_unchanged_and_upgraded_by_a_write(tmp_path):
    path = unpacked(1, tmp_path)
    before = path.read_bytes()
    with Memory(tmp_path) as memory:
        old = memory.memories("ada")
        assert [one.text for one in old] == TEXTS and len(memory.memories("bo")) == 1
        assert old[2].attributes == {"genre": ["horror", "Sci-Fi"], "attitude": "2", "seen": "False"}
        for given in {"attitude": 2}, {"attitude": "2"}, {"seen": False}, {"attitude": {"gt": 1}}:
            assert memory.memories("ada", attributes=given) == memory.history(old[2].id) == old[2:]
        assert path.read_bytes() == before

        assert memory.search("What is Ada's dog called?", user="ada")[0].id == old[1].id
        new = memory.update(old[0].id, "How was your zanzibar trip?")
    with Memory(tmp_path) as memory, closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (2,)
        assert memory.memories("ada") == [new, *old[1:]] and memory.history(new.id) == [old[0], new]
        assert memory.forget_user("ada") == 3 and len(memory.memories("bo")) == 1
    assert b"weekend" not in path.read_bytes()


def test_format_2_keeps_types_scopes_and_history(tmp_path):
    unpacked(2, tmp_path)
    with Memory(tmp_path) as memory:
        asked, told, film = memory.memories("ada", agent="concierge")
        assert [(one.role, one.session) for one in (asked, told)] == [("assistant", "s1"), ("user", "s1")]
        assert [one.text for one in memory.history(told.id)] == [
            TEXTS[1],
            "We adopted a puppy called Waffle!",
        ]
        assert repr(film.attributes) == repr({"genre": ["horror"], "stars": 4, "seen": date(2024, 5, 1)})
        assert memory.search("What is my dog called?", user="ada")[0].id == told.id


def test_a_long_memory_that_was_embedded_as_one_passage_is_embedded_again(tmp_path):
    long = "Small commits are easier to review than large ones. " * 30 + "We adopted a puppy."
    with Memory(tmp_path) as memory:
        memory.add_many([long, "Tax forms are due.", "The cat is ill."], user="ada")
        before = memory.search("dog", user="ada")
    with closing(sqlite3.connect(tmp_path / "memory/memories.sqlite")) as db, db:
        db.execute(
            "UPDATE encodings SET (vector, token_ids, token_signs) = "
            "(SELECT vector, token_ids, token_signs FROM encodings WHERE memory = 2) WHERE memory = 1"
        )
    with Memory(tmp_path) as memory:
        assert memory.search("dog", user="ada") == before
