"""Parameters that endpoints differ on, cut-off replies and reasoning."""

import pytest

from crag_assets.errors import CragError
from tests.llm.asking import echoes, questions, records, request, run, stored, texts
from tests.support.llm_server import FAILURES, Raw, completion, error, reasoning_model


def limits(server):
    return [body.get("max_tokens") or body["max_completion_tokens"] for body in server.requests]


def test_other_servers_get_max_tokens_since_ollama_ignores_its_successor(home, server):
    run(home, server.model(extra_body={"seed": 7}), [request("hi", max_tokens=9, grammar='root ::= "x"')])
    messages = [{"role": "user", "content": "hi"}]
    assert server.requests == [
        {"model": "scripted", "messages": messages, "temperature": 0, "max_tokens": 9, "seed": 7}
    ]


def test_a_reasoning_model_works_from_its_name_alone(home, server, caplog):
    server.check = reasoning_model
    assert texts(run(home, server.model(concurrency=2), questions(40, max_tokens=50))) == echoes(40)
    assert len(server.requests) <= 40 + 3 * 2, "each lesson is learnt once, by those in flight"
    assert caplog.text.count("accepts no temperature") == 1
    assert [record["settings"] for record in records(home).values()] == [
        {"max_completion_tokens": 50 + 4096}
    ] * 40


def test_the_limit_is_renamed_back_for_a_server_that_knows_only_the_old_name(home, server):
    unknown = error(400, None, "Unrecognized request argument supplied: max_completion_tokens")
    server.check = lambda body: unknown if "max_completion_tokens" in body else None
    assert texts(run(home, server.model(max_tokens_field="max_completion_tokens"), questions(3))) == echoes(3)


def test_a_server_that_objects_to_both_names_is_not_asked_for_ever(home, server):
    server.check = lambda body: error(400, None, "max_tokens and max_completion_tokens are not supported")
    assert run(home, server.model(), questions(1))[0].status == "failed"
    assert len(server.requests) == 2


def test_an_extra_field_that_the_endpoint_rejects_stops_the_run(home, server):
    server.check = lambda body: error(400, "unknown_parameter", "Unknown parameter: 'efort'.", param="efort")
    with pytest.raises(CragError, match=r"model\.extra_body\.efort"):
        run(home, server.model(extra_body={"efort": "low"}), questions(1))


def test_a_cut_off_reply_is_retried_larger_and_both_tries_are_paid_for(home, server):
    server.check = lambda body: Raw(200, completion("a", "length" if body["max_tokens"] < 20 else "stop"))
    model = server.model(input_price=1, output_price=2)
    for _ in range(2):
        (reply,) = run(home, model, questions(1, max_tokens=10))
        assert (reply.status, reply.prompt_tokens, reply.completion_tokens) == ("ok", 20, 10)
        assert reply.cost_usd == pytest.approx(40e-6)
    assert limits(server) == [10, 20]


@pytest.mark.parametrize("kind", ["cut_off", "endless_whitespace"])
def test_a_model_that_never_stops_is_not_cached_and_soon_gets_no_more_room(home, server, kind):
    server.answer = lambda _: FAILURES[kind]
    replies = run(home, server.model(concurrency=2), questions(200, max_tokens=10))
    assert {(reply.status, reply.text) for reply in replies} == {("failed", "")}
    assert max(limits(server)) == 40
    assert len(server.requests) < 300
    assert not stored(home, server.model(), questions(200, max_tokens=10))


@pytest.mark.parametrize(
    "body",
    [
        completion("<think>1. Wrong</think>\n\n1. Alien"),
        completion("1. Wrong, with the opening tag in the prompt\n</think>1. Alien"),
        completion("<thought>1. Wrong</thought>1. Alien"),
        completion("<reasoning>1. Wrong</reasoning>1. Alien"),
        completion("[THINK]1. Wrong[/THINK]1. Alien"),
        completion("<|channel|>analysis<|message|>1. Wrong<|end|><|channel|>final<|message|>1. Alien"),
        completion("1. Alien", reasoning_content="1. Wrong"),
        completion([{"type": "thinking", "thinking": "1. Wrong"}, {"type": "text", "text": "1. Alien"}]),
    ],
)
def test_reasoning_is_stripped(home, server, body):
    server.answer = lambda _: Raw(200, body)
    assert texts(run(home, server.model(), questions(1))) == ["1. Alien"]


def test_an_unfinished_thought_is_no_answer(home, server):
    server.answer = lambda _: "<think>1. Wrong"
    assert run(home, server.model(), questions(1))[0].status == "failed"


@pytest.mark.parametrize(("read", "status"), [(2048, "failed"), (4096, "failed"), (6100, "ok"), (0, "ok")])
def test_a_prompt_that_the_server_cut_in_silence_fails(home, server, read, status):
    server.answer = lambda _: Raw(200, completion("plausible", read=read))
    (reply,) = run(home, server.model(), [request("a long prompt. " * 1500)])
    assert reply.status == status
    assert ("OLLAMA_CONTEXT_LENGTH" in str(reply.error)) == (status == "failed")
