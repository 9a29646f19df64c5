import pytest

from crag_assets.memory.search import systems
from crag_assets.memory.search.config import SearchConfig
from crag_assets.store.tables.conversations import MEMORIES, MEMORY_RETRIEVALS, QUESTIONS


def test_a_turn_gains_half_of_each_neighbour_in_its_session():
    said = [("s", "soup"), ("s", "kayak"), ("s", "rain"), ("s", "kayak"), ("t", "moss")]
    memories = MEMORIES.frame(
        {"memory_id": str(row), "user_id": "u", "session_id": session, "position": row, "text": text}
        for row, (session, text) in enumerate(said)
    )
    questions = QUESTIONS.frame([{"question_id": "q", "user_id": "u", "text": "kayak"}])
    best = systems.bm25(memories, questions, SearchConfig()).score.max()
    found = systems.bm25_neighbours(memories, questions, SearchConfig()).sort_values("memory_id")
    assert (found.score / best).tolist() == pytest.approx([0.5, 1, 1, 1, 0])


def test_fusion_adds_reciprocal_ranks_and_ignores_turns_that_share_no_word():
    def listed(names, scores):
        return MEMORY_RETRIEVALS.frame(
            {"question_id": question, "rank": rank, "memory_id": name, "score": score}
            for question in "qr"
            for rank, (name, score) in enumerate(zip(names, scores, strict=True), 1)
        )

    fused = systems.rank_fusion(listed("abd", [2, 1, 0]), listed("cbd", [3, 2, 1]), SearchConfig(depth=3))
    assert fused.memory_id.tolist() == [*"bca"] * 2 and fused["rank"].tolist() == [1, 2, 3] * 2
    assert fused.score.tolist() == pytest.approx([2 / 62, 1 / 61, 1 / 61] * 2)
