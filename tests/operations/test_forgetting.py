"""Forgetting a user leaves nothing of them in any file of the home, and spares all else."""

import signal
import sqlite3
import tarfile
from contextlib import closing

import pytest

from crag_assets import Memory, Recommender
from crag_assets.errors import CragError
from crag_assets.llm.transfer import export_replies
from tests.operations.make_format_1 import ARCHIVE
from tests.support.commands import background, complaint, crag, eventually
from tests.support.llm_server import LlmServer
from tests.support.scripted import query

ADDING = """
import sys
from crag_assets import Memory
from crag_assets.llm.config import ModelConfig
model = ModelConfig(name="scripted", base_url=sys.argv[1], concurrency=2)
Memory(model=model).add_many([f"quokka {n}" for n in range(2000)], user="ada")
"""


def everything(home):
    return b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())


def cached(home):
    with closing(sqlite3.connect(home / "replies/replies.sqlite")) as db:
        return dict(db.execute("SELECT key, value FROM entries"))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_after_a_kill_during_annotation(home, number):
    with (
        LlmServer(lambda messages: f"[topic]<{messages[-1]['content']}>") as server,
        background(home, "-c", ADDING, server.base_url, program="python") as process,
    ):
        server.latency = 0.02
        replies = home / "replies/replies.sqlite"
        eventually(lambda: replies.exists() and b"quokka" in replies.read_bytes())
        process.send_signal(number)
        process.wait()
    with Memory(home) as memory:
        memory.forget_user("ada")
    assert b"quokka" not in everything(home) and cached(home) == {}


def test_the_journal_of_a_killed_write_goes_too(home):
    with Memory(home) as memory:
        memory.add("kept", user="bo")
    (home / "memory/memories.sqlite-journal").write_bytes(bytes(512) + b"quokka")
    with Memory(home) as memory:
        assert memory.forget_user("ada") == 0 and len(memory.memories("bo")) == 1
    assert b"quokka" not in everything(home)


@pytest.mark.parametrize("mode", ["faithful", "thrifty"])
def test_answers_with_an_llm_go_and_what_others_paid_for_stays(finished, tmp_path, mode):
    home = finished.home
    experiments = len(cached(home))
    with Recommender(home=home, settings={"mode": mode}) as recommender:
        recommender.recommend("I loved Alien", user="bo")
        before = cached(home)
        for text in ("I loved Alien", "Something tense, please"):
            assert recommender.recommend(text, user="ada").model == "scripted"
    assert len(cached(home)) > len(before) > experiments == export_replies(home, tmp_path / "out.parquet")
    crag(home, "forget", "ada")
    assert cached(home) == before


def test_the_vectors_of_her_searches_go(home, server):
    with Memory(home, embedding=server.embedding()) as memory:
        memory.add("wild garlic", user="ada")
        memory.search("what grows?", user="ada")
        assert len(cached(home)) == 2
        memory.forget_user("ada")
    assert cached(home) == {}


def test_an_older_memory_loses_its_reply_unless_an_experiment_rests_on_it(home):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(home, filter="data")
    [(shared,)] = query(home, "SELECT min(request_key) FROM llm_calls")
    before = cached(home)
    with closing(sqlite3.connect(home / "replies/replies.sqlite")) as db, db:
        db.execute("INSERT INTO entries VALUES (?, ?)", ("0" * 32, b"quokka"))
    with Memory(home) as memory:
        memory.add_many(["one", "two"], user="ada")
        with closing(sqlite3.connect(home / "memory/memories.sqlite")) as db, db:
            db.executemany("UPDATE memories SET reply_key = ? WHERE number = ?", [(shared, 1), ("0" * 32, 2)])
        assert memory.forget_user("ada") == 2
    assert cached(home) == before


def test_a_tag_and_a_list_of_replies_that_were_stored_earlier_are_still_read(finished):
    home, before = finished.home, cached(finished.home)
    with closing(sqlite3.connect(home / "replies/replies.sqlite")) as db, db:
        db.executemany(
            "INSERT INTO entries VALUES (?, '')", [("user-ec011555d6e086b13b44-" + "0" * 32,), ("1" * 32,)]
        )
    (home / "replies/quoting_deleted.txt").write_text("1" * 32 + "\n")
    crag(home, "forget", "ada")
    crag(home, "gc", "--deleted-replies", "--yes")
    assert cached(home) == before


def test_with_no_home_it_is_an_error(home, tmp_path):
    for place in (home, tmp_path):
        assert "not a home" in complaint(crag(place, "forget", "ada", ok=False))
    with Memory(home) as memory, pytest.raises(CragError, match="no home"):
        memory.forget_user("ada")
    assert not home.exists()
