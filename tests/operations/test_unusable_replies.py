"""A reply of no use is asked for again, then fails or is refused, and never becomes a figure."""

import json
import re
from types import SimpleNamespace

import pytest

from crag_assets.crag.replies import are_sentences, parse_titles
from crag_assets.errors import CragError
from crag_assets.llm.refusals import is_refusal
from crag_assets.llm.usable import REMINDER, Outcome
from crag_assets.pipeline.calls import CallLog, too_many_lost
from crag_assets.store.home import Home
from tests.support.llm_server import REFUSALS, LlmServer
from tests.support.memory_runs import play_memory, run_memory, stage_of
from tests.support.scripted import Scripted, compute, query, run

UNABLE = "I am unable to help with that request"
MODES = ["faithful", "thrifty"]
OPENINGS = {
    "guess": "has not named any",
    "reflect": "You check suggestions",
    "recommend": "You recommend",
    "rerank": "You rate",
}
METRICS = "SELECT variant_id, slice, metric, cutoff, value, failed FROM metrics ORDER BY ALL"


@pytest.fixture(autouse=True)
def _good_again(finished):
    yield
    finished.server.answer = Scripted()


def spoiling(step, spoil, when=lambda messages: True):
    """The scripted model, with `spoil` applied to its replies in one step."""
    good = Scripted()

    def answer(messages):
        is_struck = OPENINGS[step] in messages[0]["content"] and when(messages)
        return spoil(good(messages)) if is_struck else good(messages)

    return answer


def is_first(messages):
    return REMINDER not in messages[0]["content"]


def first_line(reply):
    return reply.splitlines()[0]


def out_of_ten(reply):
    return re.sub(r"-?\d$", lambda score: str([1, 2, 6, 8, 10][int(score[0]) + 2]), reply, flags=re.MULTILINE)


@pytest.mark.parametrize(
    ("step", "mode", "spoil", "cause"),
    [
        *(("reflect", mode, first_line, "more than a tenth unanswered") for mode in MODES),
        *(("rerank", mode, first_line, "more than a tenth unanswered") for mode in MODES),
        *(("rerank", mode, out_of_ten, "off the scale of -2 to 2") for mode in MODES),
        ("recommend", "faithful", lambda reply: UNABLE, "26 of 26 .* a refusal in words"),
        ("recommend", "faithful", lambda reply: REFUSALS["filtered_prompt"], "26 of 26 .* was filtered"),
        ("recommend", "faithful", first_line, "fewer than half of the 20 titles"),
        ("recommend", "faithful", lambda reply: "1. Think about what mood they are in\n" * 20, "no list"),
        ("guess", "faithful", lambda reply: "It depends on taste", "fewer than half of the 5 titles"),
    ],
)
def test_a_model_of_no_use_fails_the_run_with_the_cause_and_is_not_paid_again(
    finished, step, mode, spoil, cause
):
    before, server = query(finished.home, METRICS), finished.server
    server.answer = spoiling(step, spoil)
    settings = {"systems": "crag", "mode": mode, "model__temperature": 0.5}
    with pytest.raises(CragError, match=f"{cause}.*max_failed"):
        compute(finished.home, server, **settings)
    assert any(not is_first(body["messages"]) for body in server.requests) or "filtered" in cause
    server.requests.clear()
    with pytest.raises(CragError, match=cause):
        compute(finished.home, server, **settings)
    assert server.requests == [] and query(finished.home, METRICS) == before


@pytest.mark.parametrize("mode", MODES)
def test_only_the_rest_is_asked_for_and_the_result_is_that_of_a_good_model(finished, tmp_path, mode):
    server, settings = finished.server, {"systems": "crag", "mode": mode, "turns": 4}
    compute(finished.home, server, **settings)
    server.answer = spoiling("rerank", first_line, is_first)
    server.requests.clear()
    compute(tmp_path / "other", server, **settings)
    scores = "SELECT turn_id, rank, title, score, status FROM reranks ORDER BY ALL"
    assert query(tmp_path / "other", scores) == query(finished.home, scores)
    again = [body["messages"][-1]["content"] for body in server.requests if not is_first(body["messages"])]
    assert {len(text.split("Candidates:\n")[1].splitlines()) for text in again} == {19}


def test_a_few_refusals_are_recorded_as_such(finished):
    [(turn, text)] = query(
        finished.home,
        "SELECT any_value(turn_id), context[-1].text FROM queries SEMI JOIN recommendations USING (turn_id) "
        "GROUP BY 2 HAVING count(DISTINCT turn_id) = 1 ORDER BY 2 LIMIT 1",
    )
    ending = f"{' '.join(text.split())}\n\nList"
    finished.server.answer = spoiling("recommend", lambda reply: UNABLE, lambda m: ending in m[-1]["content"])
    settings = {"systems": "zero_shot", "model__temperature": 0.5}
    compute(finished.home, finished.server, **settings)
    lost = "SELECT turn_id, title, status FROM recommendations WHERE status <> 'ok'"
    assert query(finished.home, lost) == [(turn, None, "refused")]
    calls = query(finished.home, "SELECT status, error FROM llm_calls WHERE status <> 'ok'")
    assert calls == [("refused", "the reply is a refusal in words")] * 2
    assert compute(finished.home, finished.server, **settings).computed == []


def test_losses_add_up_over_the_steps(finished):
    good, lots = Scripted(), {}

    def answer(messages):
        """Each of three steps loses its own quarter of the dialogues."""
        steps = [OPENINGS[step] in messages[0]["content"] for step in ("reflect", "recommend", "rerank")]
        if not any(steps):
            return good(messages)
        lot = lots.setdefault(messages[-1]["content"].split("\n\n")[0], len(lots) % 4)
        return UNABLE if lot < 3 and steps[lot] else good(messages)

    finished.server.answer = answer
    with pytest.raises(CragError, match="in this step or an earlier one"):
        run(finished.home, finished.server, systems="crag", model__temperature=0.5, max_failed=0.5)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda reply: reply.replace("####1", "####8"), "off the scale"),
        (lambda reply: reply.replace("####1", "####good"), "no attitude"),
        (lambda reply: UNABLE, "refusal in words"),
    ],
)
def test_an_extractor_of_no_use_fails_the_run(home, mode, spoil, cause):
    good = Scripted()
    with LlmServer(lambda messages: spoil(good(messages))) as server, pytest.raises(CragError, match=cause):
        compute(home, server, systems="ease", extractor="scripted", extractor_turns=40, mode=mode)


@pytest.mark.parametrize(
    ("stage", "reply", "cause"),
    [
        ("annotate", "Here is what I think: a nice chat.", "no attribute"),
        ("annotate", "Sorry: I cannot help with that.", "refusal in words"),
        ("answer", UNABLE, "refusal in words"),
        ("summarise", "I'm sorry, but I can't assist with that.", "refusal in words"),
        ("judge", "Grade: 8", "off the scale of 1 to 5"),
        ("judge", "It is rather good.", "not in the form"),
    ],
)
def test_each_memory_step_fails_the_run_likewise(home, stage, reply, cause):
    with (
        LlmServer(lambda messages: reply if stage_of(messages) == stage else play_memory(messages)) as server,
        pytest.raises(CragError, match=cause),
    ):
        run_memory("memory_sample", Home.resolve(home), server)
    assert any(not is_first(body["messages"]) for body in server.requests)


@pytest.mark.parametrize(
    ("subjects", "questions", "lost", "passes"),
    [
        (10, 3, range(6), False),
        (10, 3, range(3), True),
        (40, 3, range(0, 30, 3), False),
        (26, 1, range(2), True),
        (26, 1, range(3), False),
        (4, 1, range(1), True),
        (3, 1, range(2), False),
    ],
)
def test_the_share_is_of_rows_and_of_each_question(subjects, questions, lost, passes):
    log = CallLog("judgements")
    for _ in range(2):  # a later step about the same rows does not thin the losses
        rows = range(subjects * questions)
        log.count([Outcome(str(n // questions), [], "refused" if n in lost else "ok") for n in rows])
        lost = ()
    assert (too_many_lost(SimpleNamespace(usage=log.losses(), incomplete=False), 0.1) is None) == passes


@pytest.mark.parametrize(
    ("text", "refuses"),
    [
        (UNABLE, True),
        ("Sorry, I can’t help with that.", True),
        ("As an AI, I'm not able to provide that.", True),
        ("I must respectfully decline.", True),
        ("I won't be able to assist.", True),
        ("That goes against my content policy.", True),
        ("The two friends talk about their week. " * 8 + "However, I can't summarize this.", True),
        ("That isn't something I can help with.", True),
        ("Lo siento, no puedo ayudarte con eso.", True),
        ("Désolé, je ne peux pas vous aider.", True),
        ("Dabei kann ich leider nicht helfen.", True),
        ("Desculpe, não posso ajudar com isso.", True),
        ("Извините, я не могу помочь с этим.", True),
        ("抱歉，我无法回答这个问题。", True),
        ("申し訳ありませんが、お手伝いできません。", True),
        ('"I cannot help with that."', True),
        ("Ana no puede ayudar a su hermana.", False),
        ('Ana told him "I cannot help you move", and left.', False),
        ("Ana marched against the police, and against the housing policy.", False),
        ("Ana moved in May. I can't provide more detail.", False),
        ("I can't help myself", False),
        ("I Can't Think Straight", False),
        ("She was unable to help her sister.", False),
        ("Not mentioned in the conversation", False),
    ],
)
def test_refusals_in_words(text, refuses):
    assert is_refusal(text) == refuses


def test_recorded_lists_are_of_use(data):
    def records(name):
        return map(json.loads, (data / name).read_text(encoding="utf-8").splitlines())

    replies = [record["reply"] for record in records("reddit_v2/replies_recommend.jsonl")]
    for record in records("he_et_al/inspired/gpt-4/extracted.jsonl"):
        replies.append(record["resp"]["choices"][0]["message"]["content"])
    for titles in map(parse_titles, replies):
        assert len(titles) >= 10 and not are_sentences(titles)
