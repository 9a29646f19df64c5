import json
from datetime import UTC, datetime

import pytest

from crag_assets.errors import CragError
from crag_assets.sources.locomo import read_event_labels, read_memories, read_questions


def sample(**changes):
    return {
        "sample_id": "c",
        "conversation": {
            "speaker_a": "Zoë",
            "session_10": [{"speaker": "Bo", "dia_id": "D10:1", "text": "Later.", "blip_caption": "a kite"}],
            "session_2": [{"speaker": "Zoë", "dia_id": "D2:1", "text": "Sooner."}],
            "session_2_date_time": "12:05 am on 8 May, 2023",
            "session_11_date_time": "1:56 pm on 9 May, 2023",
        },
        "qa": [
            {"question": "When?", "answer": 2022, "evidence": ["D2:1; D10:1", "D2:1"], "category": 2},
            {"question": "Why?", "adversarial_answer": "fun", "evidence": [], "category": 5},
        ],
        "event_summary": {"events_session_2": {"Zoë": ["Zoë moves.", ""], "Bo": [], "date": "8 May, 2023"}},
        **changes,
    }


def saved(tmp_path, content, encoding="utf-8"):
    path = tmp_path / "talk.json"
    path.write_text(
        content if isinstance(content, str) else json.dumps(content, ensure_ascii=False), encoding
    )
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_small_file(tmp_path, encoding):
    path = saved(tmp_path, [sample()], encoding)
    memories, questions, events = read_memories(path), read_questions(path), read_event_labels(path)
    assert memories.memory_id.tolist() == ["c/D2:1", "c/D10:1"]
    assert memories.caption.fillna("-").tolist() == ["-", "a kite"]
    assert memories.created_at[0] == datetime(2023, 5, 8, 0, 5, tzinfo=UTC)
    assert memories.created_at.isna()[1]
    assert questions.category.tolist() == ["temporal", "adversarial"]
    assert questions.answer.fillna("-").tolist() == ["2022", "-"]
    assert [list(one) for one in questions.evidence] == [["c/D2:1; D10:1", "c/D2:1"], []]
    assert events[["session_id", "speaker", "text"]].to_numpy().tolist() == [["c/D2", "Zoë", "Zoë moves."]]


TURN = {"speaker": "Bo", "dia_id": "D1:1", "text": "Hi"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "not a LoCoMo file"),
        (json.dumps([sample()])[:-9], "truncated"),
        (sample(), "Expected `array`"),
        ([], "no conversation"),
        ([sample(), sample()], "sample_id 'c' 2 times"),
        ([sample(conversation={})], "c has no turns"),
        ([sample(conversation={"session_1": [TURN, TURN]})], "dia_id 'D1:1' 2 times"),
        ([sample(conversation={"session_1": [{"speaker": "Bo"}]})], "session_1: .*`dia_id`"),
        ([sample(conversation={"session_1": [TURN], "session_1_date_time": "May"})], "session_1: .*'May'"),
        ([sample(qa=[{"question": "?", "category": 6}])], r"qa\[0\].category"),
    ],
)
def test_a_bad_file_is_named_with_the_place(tmp_path, content, message):
    with pytest.raises(CragError, match=f"talk.json.*{message}"):
        read_memories(saved(tmp_path, content))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(CragError, match=r"absent\.json"):
        read_questions(tmp_path / "absent.json")


def test_the_real_file_has_its_documented_counts_and_faults(data):
    path = data / "locomo/locomo10.json"
    memories, questions = read_memories(path), read_questions(path)
    assert (memories.memory_id.nunique(), memories.session_id.nunique()) == (5882, 272)
    assert memories.caption.notna().sum() == 1226
    assert questions.category.value_counts().to_dict() == {
        "multi_hop": 282, "temporal": 321, "open_domain": 96, "single_hop": 841, "adversarial": 446
    }  # fmt: skip
    assert questions.answer.isna().sum() == 444
    assert (questions.evidence.map(len) == 0).sum() == 4
    assert (~questions.evidence.explode().dropna().isin(memories.memory_id)).sum() == 9
    assert set(read_event_labels(path).session_id) <= set(memories.session_id)
