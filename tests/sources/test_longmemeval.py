import gzip
import json
from datetime import UTC, datetime

import pyarrow as pa
import pytest

from crag_assets.errors import CragError
from crag_assets.sources.longmemeval import read_memories, read_questions


def instance(name="q1", **changes):
    kayak = [
        {"role": "user", "content": "I bought a kayak.", "has_answer": True},
        {"role": "assistant", "content": "Nice."},
    ]
    soup = [{"role": "user", "content": "A recipe for soup?"}]
    return {
        "question_id": name,
        "question_type": "single-session-user",
        "question": "How many kayaks do I have?",
        "answer": 1,
        "question_date": "2023/05/30 (Tue) 23:40",
        "haystack_session_ids": ["answer_1", "filler", "empty", "filler"],
        "haystack_dates": [
            f"2023/05/{day} 02:21" for day in ("21 (Sun)", "20 (Sat)", "22 (Mon)", "23 (Tue)")
        ],
        "haystack_sessions": [kayak, soup, [], soup],
        "answer_session_ids": ["answer_1"],
    } | changes


def read(path):
    return pa.concat_tables(read_memories(path)).to_pandas(), read_questions(path)


@pytest.mark.parametrize(("name", "pack"), [("a.json", bytes), ("a.json.gz", gzip.compress)])
def test_each_question_has_its_own_history_in_order_of_date(tmp_path, name, pack):
    instances = [instance(), *(instance(f"q{number}_abs") for number in range(11))]
    (tmp_path / name).write_bytes(pack(json.dumps(instances).encode("utf-8-sig")))
    memories, questions = read(tmp_path / name)
    own = memories[memories.user_id == "q1"]
    assert own.memory_id.tolist() == ["q1/filler:1", "q1/answer_1:1", "q1/answer_1:2", "q1/filler#2:1"]
    assert (own.position.tolist(), own.speaker[2], len(memories)) == ([0, 1, 2, 3], "assistant", 48)
    assert own.created_at[0] == datetime(2023, 5, 20, 2, 21, tzinfo=UTC)
    first, second, *_ = questions.itertuples()
    assert (first.answer, first.asked_at) == ("1", datetime(2023, 5, 30, 23, 40, tzinfo=UTC))
    assert (*first.evidence, *first.evidence_sessions) == ("q1/answer_1:1", "q1/answer_1")
    assert (second.category, *second.evidence, *second.evidence_sessions) == ("abstention",)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "not whole JSON"),
        ("[]", "no question"),
        (json.dumps([instance()])[:-9], "not whole JSON"),
        (json.dumps(instance()), "Expected `array`"),
        (json.dumps([instance(), {"sample_id": "conv-1"}]), "item 2.*question_id"),
        (json.dumps([instance()] * 2), "'q1' twice"),
        (json.dumps([instance(haystack_dates=[])]), "question q1 has 4 sessions.* 0 haystack_dates"),
        (json.dumps([instance(haystack_sessions=[[]] * 4)]), "question q1 has no turns"),
        (json.dumps([instance(question_date="05/06/2023")]), "question q1: write the date '05/06/2023'"),
    ],
    ids=range(9),
)
def test_a_faulty_file_is_named_with_its_place(tmp_path, content, message):
    (tmp_path / "a.json").write_text(content)
    with pytest.raises(CragError, match=rf"a\.json.*{message}"):
        read(tmp_path / "a.json")


def test_the_real_file(data):
    path = data / "chats/longmemeval_s_five.json"
    memories, questions = read(path)
    texts = dict(zip(memories.memory_id, memories.text, strict=True))
    assert len(texts) == len(memories) == 2454
    for given, evidence in zip(json.loads(path.read_bytes()), questions.evidence, strict=True):
        marked = [
            turn["content"]
            for turns in given["haystack_sessions"]
            for turn in turns
            if turn.get("has_answer")
        ]
        assert sorted(texts[name] for name in evidence) == sorted(marked)
