import sqlite3

import pytest

from crag_assets.llm.config import EmbeddingConfig, LimitsConfig
from crag_assets.memory.memory import Memory
from tests.support.llm_server import FAILURES, REFUSALS, STOPS


def everything(home):
    return b"".join(path.read_bytes() + bytes(path) for path in home.rglob("*") if path.is_file())


def test_only_memories_without_attributes_are_annotated_each_by_its_kind(tmp_path, server):
    with Memory(tmp_path, server.model(), item_kind="board game") as memory:
        given = {"text": "Chess", "attributes": {}}
        memory.add_many(
            [{"text": "Go", "kind": "entity"}, given, {"text": "hi all", "speaker": "Bo"}], user="u"
        )
        found = [(one.annotation, one.attributes) for one in memory.memories("u")]
    assert found == [("ok", {"mirror": "oG"}), (None, {}), ("ok", {"mirror": "lla"})]
    told = {body["messages"][-1]["content"]: body["messages"][0]["content"] for body in server.requests}
    assert {text: "board game" in instruction for text, instruction in told.items()} == {
        "Go": True,
        "Bo: hi all": False,
    }


@pytest.mark.parametrize(
    ("reply", "status"),
    [(FAILURES["server_error"], "failed"), (REFUSALS["filtered_prompt"], "refused"), ("No.", "failed")],
)
def test_a_failed_annotation_loses_no_memory(tmp_path, server, reply, status):
    server.answer = lambda messages: reply
    with Memory(tmp_path, server.model(retries=0), embedding=server.embedding()) as memory:
        memory.add("wild garlic", user="u")
        assert [(one.text, one.annotation) for one in memory.search("garlic", user="u")] == [
            ("wild garlic", status)
        ]


def test_a_wrong_key_warns_and_loses_no_memory(tmp_path, server):
    server.answer = lambda messages: STOPS["wrong_key"]
    with Memory(tmp_path, server.model()) as memory:
        with pytest.warns(UserWarning, match="without attributes"):
            memory.add("wild garlic", user="u")
        assert [one.annotation for one in memory.memories("u")] == ["failed"]


def test_replies_from_before_the_budget_ran_out_are_used_and_forgotten(tmp_path, server):
    with Memory(tmp_path, server.model(), limits=LimitsConfig(requests=2)) as memory:
        with pytest.warns(UserWarning, match="without attributes"):
            memory.add_many([f"secret{number}" for number in range(5)], user="u")
        assert sorted(one.annotation for one in memory.memories("u")) == ["failed"] * 3 + ["ok"] * 2
        memory.forget_user("u")
    assert b"terces" not in everything(tmp_path)


@pytest.mark.parametrize("embedded", [True, False])
def test_forgetting_leaves_no_byte_and_spares_the_rest(tmp_path, server, embedded):
    embedding = EmbeddingConfig() if embedded else server.embedding()
    with Memory(tmp_path, server.model(), embedding=embedding) as memory:
        secret = memory.add("filler " * 900 + "zanzibar", user="stays")
        memory.add_many([f"kept {number}" for number in range(30)], user="stays")
        memory.add_many(
            [{"text": f"{n} quokka", "speaker": "Wilhelmina"} for n in range(30)], user="leaver-17"
        )
        for user in "stays", "leaver-17":
            memory.search("anything", user=user)
        database = sqlite3.connect(tmp_path / "memory/memories.sqlite")
        (vector,) = database.execute("SELECT vector FROM encodings WHERE memory = 1").fetchone()
        database.close()

        for traces, forget, result in [
            ([b"zanzibar", b"rabiznaz", vector[:256]], lambda: memory.forget(secret), True),
            (
                [b"quokka", b"akkouq", b"Wilhelmina", b"leaver-17"],
                lambda: memory.forget_user("leaver-17"),
                30,
            ),
        ]:
            assert all(trace in everything(tmp_path) for trace in traces)
            assert forget() == result
            assert not any(trace in everything(tmp_path) for trace in traces)
            assert not forget()
        assert memory.search("quokka", user="leaver-17") == []
        assert len(memory.search("zanzibar", user="stays", k=99)) == 30


def test_vectors_cached_for_an_earlier_model_are_forgotten_too(tmp_path, server, memory):
    secret = memory.add("zanzibar", user="u")
    memory.search("where", user="u")
    with Memory(tmp_path) as later:
        later.forget(secret)
    server.embedding_requests.clear()
    memory.add("zanzibar", user="u")
    memory.search("where", user="u")
    assert [body["input"] for body in server.embedding_requests] == [["zanzibar"], ["where"]]
