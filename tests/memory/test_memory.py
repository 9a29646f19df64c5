import asyncio
import re
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, timedelta, timezone
from pathlib import Path

import pytest

from crag_assets.errors import CragError
from crag_assets.memory.memory import Memory
from crag_assets.memory.search.index import MemoryIndex
from crag_assets.retrievers import vectors


def texts(records):
    return [record.text for record in records]


def test_the_manuals_snippet(tmp_path, monkeypatch, capsys):
    manual = Path(__file__).parents[2] / "docs/memory.md"
    monkeypatch.setenv("CRAG_HOME", str(tmp_path))
    exec(re.search(r"```python\n(.*?)```", manual.read_text(), re.S)[1], {})
    assert capsys.readouterr().out == "We adopted a puppy called Biscuit!\n['Alien (1979)']\n"


def test_the_embedded_model_finds_facts_by_meaning_name_and_written_date(tmp_path):
    facts = {
        "pet": "The dog is called Biscuit",
        "What is her job?": "Works as a nurse in Leeds",
        "air travel": "Prefers window seats on flights",
        "What music does Bo like?": "Bo likes rock music",
        "What music does Ada like?": "Ada likes jazz music",
        "What is planned for 12 March 2091?": "Dentist on 12 March 2091",
        "What is planned for 3 June 2091?": "Plumber on 3 June 2091",
    }
    with Memory(tmp_path) as memory:
        memory.add_many(
            [*facts.values(), *({"text": "Hi.", "speaker": name} for name in ("Ada", "Bo"))], user="u"
        )
        assert {query: memory.search(query, user="u")[0].text for query in facts} == facts


def test_filters(memory):
    late = datetime(2024, 1, 3, 1, tzinfo=timezone(timedelta(hours=2)))
    memory.add("tea one", user="u", speaker="Ada", time="2024-01-01", attributes={"mood": ["calm", "Glad"]})
    memory.add("tea two", user="u", speaker="Bo", time=late, attributes={"mood": "glad", "cups": 2})
    memory.add("tea three", user="u", kind="entity", time=date(2024, 1, 3))
    for filters, expected in [
        ({}, "one two three"),
        ({"speaker": "ada"}, "one"),
        ({"speaker": "Cy"}, ""),
        ({"attributes": {"Mood": "glad"}}, "one two"),
        ({"attributes": {"mood": "glad", "cups": "2"}}, "two"),
        ({"since": "2024-01-02"}, "two three"),
        ({"until": "2024-01-02"}, "one two"),
        ({"until": date(2024, 1, 2), "since": late}, "two"),
        ({"until": "2024-01-02T22:59"}, "one"),
    ]:
        wanted = [f"tea {word}" for word in expected.split()]
        assert texts(memory.memories("u", **filters)) == wanted
        assert sorted(texts(memory.search("tea", user="u", **filters))) == sorted(wanted)
    assert memory.memories("u")[0].attributes == {"mood": ["calm", "Glad"]}


def test_any_string_is_a_user_apart(memory):
    users = [
        "",
        " ",
        "a",
        "A",
        "a\0",
        "a\0b",
        "../a",
        "%",
        "' OR 1=1 --",
        "\xe9",
        "e\u0301",
        "\ud800",
        "1",
        "01",
    ]
    for number, user in enumerate(users):
        memory.add(f"note {number}", user=user)
    assert memory.forget_user("%") == 1
    for number, user in enumerate(users):
        assert texts(memory.search("note", user=user)) == ([] if user == "%" else [f"note {number}"])


def test_a_restart_embeds_no_memory_again_unless_the_model_changed(tmp_path, server, memory):
    memory.add_many(["red kite", "blue whale"], user="u")
    before = memory.search("whale", user="u")
    server.embedding_requests.clear()
    with Memory(tmp_path, embedding=server.embedding()) as again:
        assert again.search("whale", user="u") == before
    assert not server.embedding_requests
    with Memory(tmp_path) as other:
        assert texts(other.search("sea animal", user="u", k=1)) == ["blue whale"]


def test_another_process_is_seen_and_adds_and_lists_without_heavy_imports(tmp_path, memory):
    gone = memory.add("old plum", user="u")
    assert texts(memory.search("plum", user="u")) == ["old plum"]
    script = """
import sys
from crag_assets.memory.memory import Memory
memory = Memory(sys.argv[1])
memory.add("new plum", user="u", kind="entity", attributes={"item_id": "007", "attitude": "2"})
assert memory.forget(sys.argv[2]) and len(memory.memories("u")) == 1
assert not {"dagster", "pandas", "onnxruntime", "openai", "faiss", "scipy"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, tmp_path, gone], check=True)
    (found,) = memory.search("plum", user="u")
    assert (found.text, found.attributes) == ("new plum", {"item_id": "007", "attitude": "2"})


def test_threads_add_search_and_forget_at_once(memory):
    def work(number):
        user = f"u{number % 2}"
        kept, dropped = memory.add_many([f"kept w{number}", "dropped"], user=user)
        assert memory.forget(dropped)
        assert memory.search(f"w{number}", user=user)[0].id == kept

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(18)))
    assert sorted(texts(memory.memories("u0"))) == sorted(f"kept w{number}" for number in range(0, 18, 2))


def test_it_works_inside_a_running_event_loop(tmp_path, server):
    async def cell():
        with Memory(tmp_path, server.model(), embedding=server.embedding()) as memory:
            memory.add("green pear", user="u")
            return memory.search("raep", user="u")[0]

    assert asyncio.run(cell()).attributes == {"mirror": "raep"}


def test_a_large_memory_is_filtered_before_it_is_cut_and_grows_by_one(memory, monkeypatch):
    monkeypatch.setattr(vectors, "EXACT_UP_TO", 500)
    memory.add_many(({"text": f"apple n{row}", "speaker": "Bo"} for row in range(1000)), user="u")
    assert texts(memory.search("n512", user="u", k=1)) == ["apple n512"]
    indexed, add = [], MemoryIndex.add
    monkeypatch.setattr(MemoryIndex, "add", lambda *args: indexed.append(len(args[1])) or add(*args))
    memory.add("quince", user="u", speaker="Ada")
    assert texts(memory.search("apple", user="u", speaker="Ada")) == ["quince"]
    assert texts(memory.search("quince", user="u", k=1)) == ["quince"]
    assert {one.speaker for one in memory.search("quince", user="u", speaker="Bo")} == {"Bo"}
    assert len(memory.search("?", user="u", k=300)) == 300
    assert indexed == [1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda memory: memory.add(" ", user="u"), "text: it is blank"),
        (lambda memory: memory.add("x" * 100_001, user="u"), "text: .*100000"),
        (lambda memory: memory.add("x\ud800", user="u"), "text: .*unicode"),
        (lambda memory: memory.add("x", user=7), "string, not int"),
        (lambda memory: memory.add("x", user="u", kind="film"), "kind: .*'entity'"),
        (lambda memory: memory.add("x", user="u", time="Tuesday"), "time: "),
        (lambda memory: memory.add("x", user="u", attributes={"a": {"b": 1}}), "attributes: "),
        (lambda memory: memory.add_many("xy", user="u"), "a list"),
        (lambda memory: memory.add_many(["x", {"text": "y", "speakr": "Bo"}], user="u"), "memory 2: speakr"),
        (lambda memory: memory.search("x", user="u", k=0), "k: "),
        (lambda memory: memory.search("x", user="u", until="31/01/2024"), "until: "),
        (lambda memory: memory.search("x", user="u", since="2024"), "since: "),
        (lambda memory: memory.forget(None), "id"),
    ],
)
def test_a_mistake_is_named_and_stores_nothing(tmp_path, call, message):
    with Memory(tmp_path) as memory, pytest.raises(CragError, match=message):
        call(memory)
    assert not list(tmp_path.iterdir())


def test_a_newer_or_damaged_file_is_refused_untouched(tmp_path, memory):
    memory.add("x", user="u")
    path = tmp_path / "memory/memories.sqlite"
    sqlite3.connect(path).execute("PRAGMA user_version = 99").connection.close()
    for content, message in (path.read_bytes(), "format 99"), (b"not a database" * 99, "backup"):
        path.write_bytes(content)
        with pytest.raises(CragError, match=f"memories.sqlite.*{message}"):
            Memory(tmp_path)
        assert path.read_bytes() == content
