from datetime import UTC, datetime

import numpy as np
import pytest

from crag_assets.errors import CragError
from crag_assets.llm.session import LlmSession
from crag_assets.memory.search import systems
from crag_assets.memory.search.calibrate import calibrate, labelled_questions, recall_when_left_out
from crag_assets.memory.search.config import SearchConfig
from crag_assets.memory.search.hybrid import shipped_weights
from crag_assets.memory.search.reordering import spread_over_groups
from crag_assets.sources.locomo import read_memories, read_questions
from crag_assets.store.tables.conversations import MEMORIES, QUESTIONS
from tests.support.llm_server import LlmServer

SESSIONS = {
    3: [
        "Ines: I baked a lemon cake.",
        "Omar: Where did you spend your holiday?",
        "Ines: Lisbon, with my aunt.",
    ],
    6: ["Omar: I took up the violin.", "Ines: That sounds hard.", "Omar: It is."],
    9: ["Ines: I baked a walnut cake.", "Omar: Lovely.", "Ines: I took up the cello."],
}
ANSWERS = {
    "Where did Ines spend her holiday?": 2,
    "Which instrument did Omar take up?": 3,
    "Which instrument did Ines take up?": 8,
    "What cake did Ines bake in March 2024?": 0,
    "What cake did Ines bake in September 2024?": 6,
}
CONFIG = SearchConfig(depth=3)


def tables(*users):
    said = [(month, *turn.split(": ")) for month, turns in SESSIONS.items() for turn in turns]
    memories = MEMORIES.frame(
        {
            "memory_id": f"{user}/{row}",
            "user_id": user,
            "session_id": f"{user}/{month}",
            "position": row,
            "speaker": speaker,
            "text": text,
            "created_at": datetime(2024, month, 5, tzinfo=UTC),
        }
        for user in users
        for row, (month, speaker, text) in enumerate(said)
    )
    questions = QUESTIONS.frame(
        {"question_id": f"{user}/q{row}", "user_id": user, "text": text, "evidence": [f"{user}/{row}"]}
        for user in users
        for text, row in ANSWERS.items()
    )
    return memories, questions


def run(system, memories, questions, embedder, config=CONFIG):
    return getattr(systems, system)(memories, questions, *([] if system == "bm25" else [embedder]), config)


def firsts(found):
    return found[found["rank"] == 1].memory_id.tolist()


@pytest.mark.parametrize("system", ["bm25", "dense", "hybrid", "hybrid_fitted"])
def test_each_system_keeps_to_the_user_and_ignores_row_order(system, embedder):
    memories, questions = tables("a", "b")[0], tables("a", "b", "nobody")[1]
    found = run(system, memories, questions, embedder)
    assert found["rank"].tolist() == [1, 2, 3] * 10
    assert (found.question_id.str[0] == found.memory_id.str[0]).all()
    assert found.groupby("question_id").score.is_monotonic_decreasing.all()
    assert found.equals(run(system, memories[::-1], questions, embedder))


def test_hybrid_uses_replies_speakers_and_dates_and_no_label(embedder):
    memories, questions = tables("a")
    found = run("hybrid", memories, questions[["question_id", "user_id", "text"]], embedder)
    assert firsts(found) == [f"a/{row}" for row in ANSWERS.values()]


def test_hybrid_works_with_a_model_at_an_endpoint(tmp_path):
    with LlmServer() as server, LlmSession(tmp_path) as session:
        found = run("hybrid", *tables("a"), session.embedder(server.embedding()))
    assert firsts(found)[-2:] == ["a/0", "a/6"]


def test_a_users_labels_change_only_the_other_users_fitted_ranking(embedder):
    memories, questions = tables("a", "b")
    misled = questions.assign(evidence=[["a/4"]] * 5 + questions.evidence.tolist()[5:])
    before, after = (run("hybrid_fitted", memories, asked, embedder) for asked in (questions, misled))
    assert before[:15].equals(after[:15])
    assert firsts(before)[5:] == [f"b/{row}" for row in ANSWERS.values()] != firsts(after)[5:]


def test_fitting_needs_two_users(embedder):
    with pytest.raises(CragError, match="two users"):
        run("hybrid_fitted", *tables("a"), embedder)


@pytest.mark.slow
def test_calibration_gives_the_shipped_weights_and_recall_on_histories_left_out(data, embedder):
    labelled = list(labelled_questions(data / "locomo/locomo10.json", [data / "chats"], embedder))
    for model, weights in calibrate(labelled).items():
        for name, own in weights.items():
            assert own == pytest.approx(shipped_weights()[model][name], abs=0.3)
    recalls = recall_when_left_out(labelled, "fold")
    assert all(
        recalls[name] >= least for name, least in [("beam", 0.56), ("prefeval", 0.93), ("realtalk", 0.62)]
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("system", "overall", "multi_hop"), [("hybrid", 0.81, 0.47), ("hybrid_fitted", 0.83, 0.5)]
)
def test_recall_on_locomo(data, embedder, system, overall, multi_hop):
    memories, questions = (read(data / "locomo/locomo10.json") for read in (read_memories, read_questions))
    found = (
        run(system, memories, questions, embedder, SearchConfig(depth=5))
        .groupby("question_id")
        .memory_id.agg(set)
    )
    recalls = np.array(
        [
            sum(name in found[row.question_id] for name in row.evidence) / max(len(row.evidence), 1)
            for row in questions.itertuples()
        ]
    )
    assert recalls.mean() >= overall
    assert recalls[questions.category == "multi_hop"].mean() > multi_hop


def test_spreading_lowers_only_a_groups_later_finds():
    scores = spread_over_groups(np.array([7, 2, 7, 7]), np.array([1, 0, 3, 2], np.float32))
    assert scores == pytest.approx([1 - np.log(3) / 2, 0, 3, 2 - np.log(2) / 2])
