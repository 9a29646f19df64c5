import pytest

from crag_assets.experiment.loading import BUNDLED
from crag_assets.llm.messages import Reply
from crag_assets.meminsight.answer import ABSTENTION, AnswerPrompts, answer_questions
from crag_assets.meminsight.scores import answer_f1, evidence_recall, score_questions
from crag_assets.sources.locomo import read_memories, read_questions
from crag_assets.store.tables.conversations import MEMORY_RETRIEVALS
from tests.support.memory_runs import Scripted

SAMPLE = BUNDLED / "memory/conversation.json"


def answer(reply, path=SAMPLE, **options):
    ask = Scripted(reply)
    return answer_questions(
        read_questions(path), read_memories(path), ask, AnswerPrompts(), **options
    ), ask.prompts


def values(output, metric="f1"):
    return {row["slice"]: row for row in output.rows.to_pylist() if row["metric"] == metric}


@pytest.mark.parametrize(
    ("category", "reply", "gold", "expected"),
    [
        ("single_hop", "The adoption agency!", "adoption agencies", 1),
        ("single_hop", "she runs and reads", "running", 0.5),
        ("single_hop", "self care", "self-care", 0),
        ("single_hop", "go go go", "go home", 0.4),
        ("single_hop", "", "the", 0),
        ("single_hop", "dying", "die", 1),
        ("temporal", "8 May, 2023", "7 May 2023", 2 / 3),
        ("multi_hop", "pottery, camping trips", "pottery, camping, swimming", (1 + 2 / 3 + 0) / 3),
        ("multi_hop", "pottery, camping, chess, golf", "camping", 1),
        ("open_domain", "Likely no", "Likely no; she never says so", 1),
        ("single_hop", "likely no", "Likely no; she never says so", 0.5),
        ("adversarial", "That is NOT MENTIONED.", None, 1),
        ("adversarial", "No information available", "No", 1),
        ("adversarial", "I do not know", None, 0),
    ],
)
def test_f1_on_worked_cases(category, reply, gold, expected):
    assert answer_f1(reply, gold, category) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("evidence", "expected"),
    [(["D1:1", "D9:9"], 0.5), ([], 0), (["D1:1; D1:2"], 0), (["D1:1", "D1:1", "D"], 2 / 3)],
)
def test_evidence_is_matched_by_exact_id(evidence, expected):
    assert evidence_recall(["D1:1", "D1:2"], evidence) == expected


def test_always_abstaining_earns_the_known_score_on_the_real_questions(data):
    path = data / "locomo/locomo10.json"
    answers, _ = answer(lambda prompt: "Not mentioned", path, retrievals=MEMORY_RETRIEVALS.frame())
    scores = values(score_questions(read_questions(path), 5, answers=answers))
    assert scores["adversarial"]["value"] == 1
    # A few true answers hold the word "not".
    assert scores["all"]["value"] == pytest.approx(446 / 1986, abs=0.003)
    assert scores["without_adversarial"]["value"] < 0.003


def test_questions_are_posed_by_category_and_a_letter_stands_for_its_option():
    chosen = set()
    for letter in ("(a)", "B."):
        answers, prompts = answer(lambda prompt, letter=letter: letter)
        chosen.add(answers.answer.iloc[5])
        assert answers.answer.iloc[0] == letter
    assert chosen == {ABSTENTION, "the tuba contest"}
    assert [AnswerPrompts().date_hint in prompt for prompt in prompts] == [
        False,
        True,
        False,
        False,
        False,
        False,
    ]
    assert "(4 March 2031) Captain Quillon: Bex" in prompts[0]


def test_a_history_that_does_not_fit_keeps_its_newest_turns_and_counts_the_rest():
    answers, prompts = answer(lambda prompt: "x", max_chars=200)
    assert (answers.memories[0], answers.omitted[0]) == (2, 8)
    assert prompts[0].index("parrot") < prompts[0].index("baking")
    scored = score_questions(read_questions(SAMPLE), 5, answers=answers)
    assert values(scored, "memories_omitted")["all"]["value"] == 8


def test_only_the_first_k_are_shown_and_a_failed_answer_scores_zero():
    found = [
        {"question_id": "sample/q3", "rank": at, "memory_id": f"sample/D2:{n}"} for at, n in ((1, 4), (2, 5))
    ]
    reply = lambda prompt: "Biscuit" if "Biscuit" in prompt else Reply("failed")  # noqa: E731
    answers, prompts = answer(reply, retrievals=MEMORY_RETRIEVALS.frame(found), k=1)
    assert "baking" not in prompts[3]
    whole = values(score_questions(read_questions(SAMPLE), 1, answers=answers))["all"]
    assert (whole["value"], whole["n"], whole["failed"]) == (pytest.approx(1 / 6), 6, 5)


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        ("Lo siento, no puedo ayudar con eso.", "refused"),
        ("I can't assist with this conversation.", "refused"),
        ("...", "failed"),
        ("I cannot answer that from the conversation.", "ok"),
        ("No puedo responder: no se menciona.", "ok"),
    ],
)
def test_to_decline_is_no_answer_but_to_find_none_is(reply, status):
    assert set(answer(lambda _: reply)[0]["status"]) == {status}
