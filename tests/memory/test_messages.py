"""The forms in which memories are given, and in which they come back."""

import json
from datetime import UTC, date, datetime

import numpy as np
import pytest
from openai.types.chat import ChatCompletionMessage

from crag_assets.errors import CragError
from crag_assets.memory.memory import Memory

CALL = {"id": "c1", "type": "function", "function": {"name": "forecast", "arguments": '{"city": "Oslo"}'}}
REPLY = ChatCompletionMessage(role="assistant", content=None, tool_calls=[CALL])
PICTURE = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 200_000}}
CHAT = [
    ({"role": "system", "content": "Be brief."}, "system", "Be brief."),
    ({"role": "user", "name": "Ada", "content": "Rain in Oslo?"}, "Ada", "Rain in Oslo?"),
    ({"role": "assistant", "content": None, "tool_calls": [CALL]}, "assistant", 'forecast({"city": "Oslo"})'),
    (REPLY, "assistant", 'forecast({"city": "Oslo"})'),
    (REPLY.model_dump(), "assistant", 'forecast({"city": "Oslo"})'),
    ({"role": "assistant", "tool_calls": REPLY.tool_calls}, "assistant", 'forecast({"city": "Oslo"})'),
    ({"role": "assistant", "tool_calls": [{"custom": {"name": "sh", "input": "ls"}}]}, "assistant", "sh(ls)"),
    ({"role": "tool", "tool_call_id": "c1", "content": "sleet"}, "tool", "sleet"),
    ({"role": "user", "content": [{"type": "text", "text": "Look"}, PICTURE, "here"]}, "user", "Look\nhere"),
    ({"role": "assistant", "content": None, "refusal": "I cannot."}, "assistant", "I cannot."),
    ({"role": "user", "content": [PICTURE]}, "user", ""),
    ({"role": "assistant", "content": None}, "assistant", ""),
    ({"role": "assistant"}, "assistant", ""),
]
TYPED = {
    "n": 2,
    "digits": "2",
    "seen": False,
    "tags": ["a", "b"],
    "one": ["a"],
    "none": [],
    "price": 1.0,
    "big": 2**70,
    "unknown": None,
}


@pytest.mark.parametrize("method", ["add", "add_many"])
def test_every_chat_message_is_stored_even_with_no_content(memory, method):
    ids = getattr(memory, method)([message for message, *_ in CHAT], user="u", session="s", time="2024-05-06")
    records = memory.memories("u", session="s", until="2024-05-06")
    assert [(one.id, one.speaker, one.text) for one in records] == [
        (key, speaker, text) for key, (_, speaker, text) in zip(ids, CHAT, strict=True)
    ]
    assert records[1].role == "user"
    assert {one.id for one in memory.search("sleet", user="u", k=99)} == set(ids[:-3])


def test_one_message_has_one_id_and_may_bring_its_own_arguments(memory):
    key = memory.add({"role": "user", "content": "Hi", "session": "own"}, user="u", session="s", agent="a")
    assert (memory.get(key).session, memory.get(key).agent) == ("own", "a")


def test_a_message_with_no_content_is_neither_annotated_nor_embedded_as_a_blank(tmp_path, server):
    with Memory(tmp_path, server.model(), embedding=server.embedding()) as memory:
        memory.add([{"role": "user", "content": " "}], user="u")
        assert memory.search("x", user="u") == server.requests == []
        memory.add("plum", user="u")
        assert [one.text for one in memory.search("x", user="u")] == ["plum"]
    assert all(text.strip() for body in server.embedding_requests for text in body["input"])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"content": "x"}, "role: Field required"),
        ({"role": "user", "content": 7}, "content: give a text"),
        ({"text": "x", "id": "mine"}, "id: .*attributes"),
        ({"text": "x", "attributes": {"a": [[1]]}}, "attributes: a: .*flat list"),
        ({"text": "x", "attributes": {"a": [1] * 1001}}, "attributes: .*1000"),
        (None, "text: "),
    ],
)
def test_a_faulty_memory_is_named_by_its_place(memory, given, message):
    with pytest.raises(CragError, match=f"memory 2: {message}"):
        memory.add(["fine", given], user="u")
    assert memory.memories("u") == []


def test_attributes_come_back_as_they_were_stored(tmp_path, memory):
    given = TYPED | {
        "day": date(2024, 5, 6),
        "at": [datetime(2024, 5, 6, 7), datetime(2024, 5, 6, tzinfo=UTC)],
    }
    memory.add("x", user="u", attributes=given | {"count": np.int64(3)})
    memory.memories("u")[0].attributes["tags"].append("changed by the caller")
    with Memory(tmp_path) as other:
        for (record,) in memory.search("x", user="u"), other.memories("u"):
            assert repr(record.attributes) == repr(given | {"count": 3})
            assert record.pairs[:5] == (
                ("n", "2"),
                ("digits", "2"),
                ("seen", "False"),
                ("tags", "a"),
                ("tags", "b"),
            )


def test_records_are_exported_as_json_and_added_back_at_no_cost(tmp_path, server):
    with Memory(tmp_path, server.model(), embedding=server.embedding()) as memory:
        memory.add([message for message, *_ in CHAT], user="u", agent="a", time="2024-05-06T07:08+02:00")
        memory.update(memory.add("Alien", user="u", kind="entity"), attributes=TYPED)
        records = memory.memories("u")
        lines = [one.to_json() for one in records]
        assert [*map(json.loads, lines)] == [one.to_dict() for one in records]
        found = memory.search("Alien", user="u", k=1)
        server.requests.clear()
        for user, given in ("lines", map(json.loads, lines)), ("records", records):
            memory.add_many(given, user=user)
            for copy, record in zip(memory.memories(user), records, strict=True):
                assert copy.to_dict() == record.to_dict() | {"id": copy.id, "updated": None}
        assert memory.get(memory.add(found[0].to_dict(), user="v")).attributes == TYPED
    assert server.requests == []


def test_a_text_under_another_name_is_not_stored_as_an_empty_message(memory):
    with pytest.raises(CragError, match="contents: a message's text goes under content"):
        memory.add({"role": "user", "contents": "I live in Oslo."}, user="ada")
