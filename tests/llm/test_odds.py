"""Asking for the odds of one token."""

import pytest

from crag_assets.errors import CragError
from crag_assets.llm.odds import Question, ask_odds
from crag_assets.llm.session import LlmSession
from crag_assets.llm.transfer import export_replies, import_replies
from tests.llm.asking import request, run
from tests.support.llm_server import REFUSALS, Raw, completion, error, with_odds

ASKED = [("row", [Question("Judge.", "Alien?")])]


@pytest.mark.parametrize("batch", [False, True])
def test_odds_are_summed_over_spellings_cached_and_exported(home, server, tmp_path, batch):
    server.answer = lambda _: with_odds({"The": 0.5, "Yes": 0.2, " yes": 0.1, "No": 0.1})
    with LlmSession(home) as session:
        [bought] = ask_odds(session.ask(server.model(batch=batch)), ASKED)
    assert bought.answer == pytest.approx({1: 0.75, 0: 0.25})
    assert [(body["logprobs"], body["top_logprobs"], body["max_tokens"]) for body in server.requests] == [
        (True, 5, 1)
    ]
    export_replies(home, tmp_path / "replies.parquet")
    import_replies(tmp_path / "other", tmp_path / "replies.parquet")
    with LlmSession(tmp_path / "other") as session:
        assert ask_odds(session.ask(server.model()), ASKED) == [bought]
    assert len(server.requests) == 1


def test_a_stored_reply_without_odds_does_not_answer_for_them(home, server):
    run(home, server.model(), [request("Alien?")])
    server.answer = lambda _: with_odds("Yes")
    assert run(home, server.model(), [request("Alien?", odds=True)])[0].tokens == [("Yes", {"Yes": 1})]


def with_logprobs(logprobs):
    body = completion("Yes", "length")
    body["choices"][0]["logprobs"] = logprobs
    return Raw(200, body)


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ("Yes", "no log-probabilities"),
        (with_logprobs(None), "no log-probabilities"),
        (with_logprobs({"content": [{"token": "Yes", "logprob": 0, "top_logprobs": []}]}), "no log-prob"),
        (with_logprobs({"content": [{"token": "Yes", "top_logprobs": [{"logprob": "0"}]}]}), "no log-prob"),
        (error(400, None, "Logprobs is not enabled for this model"), "no log-probabilities"),
        (error(400, "unsupported_parameter", "Unsupported: 'top_logprobs'"), "no log-probabilities"),
        (with_odds({"<think>": 0.9, "No": 0.1}), "reasons before it answers"),
    ],
)
def test_a_server_that_cannot_give_odds_stops_the_run(session, server, answer, words):
    server.answer = lambda _: answer
    with pytest.raises(CragError, match=f"{words}.*mode=faithful"):
        ask_odds(session.ask(server.model()), ASKED)


@pytest.mark.parametrize(
    ("bad", "answer", "status"),
    [
        (1, with_odds("The"), "ok"),
        (2, with_odds("The"), "failed"),
        (2, REFUSALS["filtered_reply"], "refused"),
    ],
)
def test_a_tenth_of_a_rows_questions_may_go_unanswered(session, server, bad, answer, status):
    server.answer = lambda messages: answer if int(messages[-1]["content"]) < bad else with_odds("No")
    [row] = ask_odds(session.ask(server.model()), [("row", [Question("Judge.", str(n)) for n in range(10)])])
    assert (row.status, row.answers.count(None)) == (status, 1 if status == "ok" else 10)
