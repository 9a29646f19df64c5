"""The ways in which OpenAI and compatible servers fail, and what must come of each."""

import json
import socket
import time
from email.utils import formatdate

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crag_assets.errors import CragError
from crag_assets.llm.client import backoff
from crag_assets.llm.completion import read_completion, shows_reasoning
from crag_assets.llm.config import ModelConfig
from crag_assets.llm.endpoint import Endpoint
from crag_assets.llm.faults import response_fault
from tests.llm.asking import asked, echoes, questions, request, run, stored, texts
from tests.support.llm_server import (
    FAILURES,
    REFUSALS,
    STOPS,
    Faults,
    LlmServer,
    Raw,
    completion,
    echo,
    error,
)

ENDPOINT = Endpoint(ModelConfig(name="m"), "http://localhost/v1")


def test_passing_faults_change_no_answer(home, server):
    server.faults = Faults(0.3)
    assert texts(run(home, server.model(), questions(300))) == echoes(300)
    assert len(server.requests) > 380


@pytest.mark.parametrize("kind", FAILURES)
def test_a_lasting_fault_fails_its_rows_alone_and_the_next_run_tries_them_again(home, server, kind):
    server.faults = Faults(0.5, lasting=True, kinds=(kind,))
    replies = run(home, server.model(retries=1), questions(6))
    failed = [f"question {number}" for number, reply in enumerate(replies) if reply.status == "failed"]
    assert 0 < len(failed) < 6
    assert all((reply.text == "") == bool(reply.error) == (reply.status == "failed") for reply in replies)
    assert len(server.requests) == 6 + len(failed)
    server.faults, server.requests = None, []
    assert texts(run(home, server.model(), questions(6))) == echoes(6)
    assert sorted(asked(server)) == failed


@pytest.mark.parametrize(
    "refusal",
    [
        *REFUSALS.values(),
        Raw(200, completion(None, refusal="I cannot help with that.")),
        error(403, 403, "The model requires moderation and your input was flagged"),
        error(400, "invalid_prompt", "Your prompt was flagged as potentially violating our usage policy"),
    ],
)
def test_a_refusal_is_final_and_stops_no_other_row(home, server, refusal):
    server.answer = lambda messages: refusal if messages[0]["content"] == "question 1" else "fine"
    for _ in range(2):
        replies = run(home, server.model(), questions(3))
        assert [(one.status, one.text) for one in replies] == [
            ("ok", "fine"),
            ("refused", ""),
            ("ok", "fine"),
        ]
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    ("stop", "words"),
    [
        (STOPS["wrong_key"], "needs a key"),
        (STOPS["no_credit"], "no credit"),
        (error(200, "insufficient_quota"), "no credit"),
        (error(200, 402), "no credit"),
        (STOPS["no_model"], "no model 'scripted'"),
        (Raw(404, {"object": "error", "message": "The model `x` does not exist.", "code": 404}), "no model"),
        (error(400, 400, "x is not a valid model ID"), "no model"),
        (STOPS["no_deployment"], "deployment's name"),
        (Raw(404, "404 page not found"), "ends in /v1"),
        (error(403, None, "Region\nnot \x1b[31msupported"), "denies access"),
    ],
)
def test_what_no_request_can_pass_stops_the_run_at_once_and_keeps_its_work(home, server, stop, words):
    server.answer = lambda messages: stop if len(server.requests) > 5 else "fine"
    with pytest.raises(CragError, match=words) as caught:
        run(home, server.model(concurrency=4), questions(200))
    assert str(caught.value).isprintable()
    assert len(server.requests) <= 5 + 4
    assert len(stored(home, server.model(), questions(200))) == 5


def test_an_endpoint_that_is_not_there_stops_the_run_without_spending_its_retries(home):
    with socket.socket() as ours_but_not_listening:
        ours_but_not_listening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{ours_but_not_listening.getsockname()[1]}/v1"
        with pytest.raises(CragError, match=f"Cannot reach {url}: nothing listens there"):
            run(home, ModelConfig(name="m", base_url=url, retries=100), questions(5))


def test_a_web_page_in_place_of_an_api_stops_the_run(home, server):
    server.answer = lambda _: Raw(200, "<html>Welcome</html>")
    with pytest.raises(CragError, match=r"web page.*model\.base_url"):
        run(home, server.model(), questions(5))


def test_a_server_that_never_answers_times_out(home, server):
    server.latency = 600
    (reply,) = run(home, server.model(timeout=0.05, retries=100), questions(1))
    assert (reply.status, reply.error) == ("failed", "no reply within 0.05 s")


@pytest.mark.parametrize("status", [400, 200])
def test_a_prompt_that_is_too_long_fails_without_a_retry(home, server, status):
    server.answer = lambda _: error(status, "context_length_exceeded", "maximum context length is 8192")
    (reply,) = run(home, server.model(), questions(1))
    assert (reply.status, len(server.requests)) == ("failed", 1)
    assert "maximum context length" in reply.error


@pytest.mark.parametrize(
    ("header", "value", "least", "most"),
    [
        ("retry-after-ms", "1500", 1.5, 1.9),
        ("retry-after", "20", 20, 25),
        ("retry-after", 90, 1, 113),
        ("retry-after", "86400", 120, 120),
        ("retry-after", "soon", 0.25, 0.5),
    ],
)
def test_the_wait_that_a_server_asks_for_is_honoured_with_jitter_and_a_cap(header, value, least, most):
    value = formatdate(time.time() + value, usegmt=True) if isinstance(value, int) else value
    fault = response_fault(ENDPOINT, 429, None, "choices", {header: value})
    waits = {backoff(fault, 0, 0.1) for _ in range(20)}
    assert least <= min(waits) <= max(waits) <= most
    assert len(waits) > 1 or least == most


def test_no_request_is_sent_until_the_asked_wait_is_over(home, server):
    arrivals = []

    def answer(messages):
        arrivals.append(time.monotonic())
        return error(429, None, headers={"retry-after-ms": "200"}) if len(arrivals) == 1 else "fine"

    server.answer = answer
    run(home, server.model(concurrency=1), questions(3))
    assert arrivals[1] - arrivals[0] >= 0.2


def test_concurrency_narrows_to_what_the_endpoint_allows_and_widens_again(session):
    with LlmServer(latency=0.02) as server:
        ask = session.ask(server.model(concurrency=32))
        server.capacity = 6
        assert texts(ask(questions(150))) == echoes(150)
        assert len(server.seen) < 250
        server.capacity, server.most_in_flight, server.latency = None, 0, 0.1
        ask(questions(250, 150))
        assert 16 < server.most_in_flight <= 32


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["", "length", "text", "<think>", "\ud800"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["choices", "message", "content", "error", "code", "usage", "finish_reason"]),
            inner,
        )
    ),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(json_values, st.sampled_from([200, 400, 500]))
def test_no_body_crashes_the_reader(value, status):
    for body in (value, {"choices": [value]}, {"choices": [{"message": value}]}, completion(value)):
        if response_fault(ENDPOINT, status, body, "choices") is None:
            shows_reasoning(body)
            result = read_completion(body)
            assert bool(result.text.encode()) == (result.status == "ok")


def test_text_that_is_not_valid_unicode_goes_both_ways(home, server):
    server.answer = lambda messages: Raw(200, json.dumps(completion(echo(messages))))
    assert texts(run(home, server.model(), [request("a \ud83d b \x00 é")])) == ["echo: a ? b \x00 é"]
