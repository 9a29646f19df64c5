import pytest

from crag_assets.llm.messages import Reply
from crag_assets.llm.session import LlmSession
from crag_assets.llm.usable import UnusableReply
from crag_assets.meminsight.attributes import ATTRIBUTES
from crag_assets.meminsight.judge import JUDGEMENTS, SummaryJudge, judge, judge_summaries, parse_grade
from crag_assets.meminsight.scores import score_summaries
from crag_assets.meminsight.summarise import SUMMARIES, summarise_sessions
from crag_assets.store.tables.conversations import EVENT_LABELS, MEMORIES
from tests.support.llm_server import LlmServer, with_odds
from tests.support.memory_runs import Scripted

TURNS = MEMORIES.frame(
    {"memory_id": name, "user_id": "u", "session_id": name[0], "speaker": "Ann", "text": text}
    for name, text in {"a1": "I moved.", "a2": "Nice day.", "a3": "I wed.", "b1": "Hello."}.items()
)


def summarise(kind, pairs, with_dialogue):
    attributes = ATTRIBUTES.frame(
        {"subject_id": subject, "kind": kind, "name": name, "value": value} for subject, name, value in pairs
    )
    ask = Scripted(lambda prompt: "Ann moved.")
    summaries = summarise_sessions(TURNS, ask, "", None, attributes, ["event"], with_dialogue)
    return summaries, [prompt.partition("\n\n")[0] for prompt in ask.prompts]


def test_turns_without_events_are_left_out_but_unannotated_ones_stay():
    pairs = [
        ("a1", "life event", "move"),
        ("a2", "prevention", "x"),
        ("a3", None, None),
        ("b1", "intent", "greet"),
    ]
    summaries, prompts = summarise("turn", pairs, False)
    assert prompts == ["Ann: [life event]<move>\nAnn: I wed."]
    assert summaries[["summary", "memories", "status"]].values.tolist() == [
        ["Ann moved.", 2, "ok"],
        ["", 0, "ok"],
    ]
    assert summarise("turn", pairs, True)[1] == ["Ann: I moved. [life event]<move>\nAnn: I wed."]


def test_a_session_is_summarised_from_its_own_attributes():
    pairs = [("a", "event", "Ann moved"), ("b", "intent", "greet")]
    assert summarise("session", pairs, False)[1] == ["[event]<Ann moved>"]
    assert summarise("session", pairs, True)[1] == [
        "Ann: I moved.\nAnn: Nice day.\nAnn: I wed. [event]<Ann moved>"
    ]


@pytest.mark.parametrize(
    ("reply", "grade"),
    [
        ("4", 4),
        ("**4**.", 4),
        ("Relevance (1-5): 4/5", 4),
        ("Out of 5, a 4.0", 4),
        ("It has 2 out of 3 events.\nGrade: 4", 4),
        ("4 because it has 2 events", 4),
        ("I would give it a 3.", 3),
        ("A grade of 1 would be too harsh.\nGrade: 2", 2),
        ("Grade: 3 at first sight. Final grade: 2", 2),
        ("It deserves a score of 4 overall.", 4),
        ("It covers 1 of the 3 events.\n\n**2**", 2),
        ("3 events are missing, so the grade is low.", None),
        ("Grade: 2-3", None),
        ("Grade: 2%", None),
        ("It names 2 events and no more.", None),
        ("1. It is clear.\n2. It is short.", None),
        ("", None),
    ],
)
def test_grades_are_read_as_models_write_them(reply, grade):
    assert parse_grade(reply, 5) == grade


@pytest.mark.parametrize(
    "reply",
    ["7", "0", "-1", "3.5", "Grade: 4/10", "Grade: 3 out of 10", "Grade: 85", "On a scale of 1 to 10, a 2."],
)
def test_a_grade_off_the_scale_is_of_no_use(reply):
    with pytest.raises(UnusableReply, match="scale of 1 to 5"):
        parse_grade(reply, 5)


def test_empty_failed_and_ungraded_summaries_all_score_zero_and_only_failures_are_counted():
    rows = {
        "a": ("good", "ok"),
        "b": ("", "ok"),
        "c": ("", "failed"),
        "d": ("odd", "ok"),
        "e": ("lost", "ok"),
    }
    summaries = SUMMARIES.frame(
        {"session_id": name, "user_id": "u", "summary": text, "status": status, "memories": 1, "omitted": 0}
        for name, (text, status) in rows.items()
    )
    labels = EVENT_LABELS.frame({"session_id": name, "text": f"Event {name}."} for name in rows)
    ask = Scripted(
        lambda prompt: (
            "4" if "Summary: good" in prompt else "Hm." if "Summary: odd" in prompt else Reply("failed")
        )
    )
    judged = judge_summaries(summaries, labels, ask, SummaryJudge())
    assert len(ask.prompts) == 12 and "Event a." in ask.prompts[0]
    relevance = next(
        row for row in score_summaries(summaries, judged).rows.to_pylist() if row["metric"] == "relevance"
    )
    assert (relevance["value"], relevance["n"], relevance["failed"]) == (0.75 / 5, 5, 3)


@pytest.mark.parametrize(
    ("tokens", "weighted"),
    [
        (["Grade", ":", " ", {"4": 0.6, "2": 0.2, "N": 0.2}], 3.5),
        (["Of", " ", "4", " events", "\n", "Grade", ":", {" 4": 0.5, " 5": 0.5}, "/", "5"], 4.5),
        (["Score", ":", "4", ".", " I", " say", " ", "4"], None),
    ],
)
def test_grades_are_weighted_by_their_odds_and_the_written_one_is_kept(tmp_path, tokens, weighted):
    with LlmServer(lambda _: with_odds(*tokens)) as server, LlmSession(tmp_path) as session:
        rows = judge({"s": "A summary."}, {"s": "ok"}, session.ask(server.model()), SummaryJudge(), odds=True)
    row = JUDGEMENTS.conform(rows).to_pylist()[0]
    assert (row["score"], row["weighted_score"]) == (4, pytest.approx(weighted))
    assert row["value"] == pytest.approx(((weighted or 4) - 1) / 4)
