import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from crag_assets.errors import CragError
from crag_assets.llm.config import ModelConfig
from crag_assets.llm.estimates import likely_cost, likely_seconds
from crag_assets.llm.messages import Request
from crag_assets.llm.session import LlmSession
from tests.llm.asking import asked, echoes, questions, request, run, spawn, texts, wait_until
from tests.support.llm_server import Faults


def test_replies_come_in_order_and_equal_requests_are_sent_once(session, server):
    told = []
    replies = session.ask(server.model(), told.append)(questions(30) + questions(10))
    assert texts(replies) == echoes(30) + echoes(10)
    assert [reply.cached for reply in replies] == [False] * 30 + [True] * 10
    assert (len(server.requests), session.sent, session.cached, sum(told)) == (30, 30, 10, 40)


def test_progress_is_told_while_the_call_runs(session, server):
    server.latency, told = 0.05, []
    session.ask(server.model(concurrency=1), told.append)(questions(8))
    assert len(told) > 1
    assert sum(told) == 8


@pytest.mark.parametrize("faults", [None, Faults(0.5, lasting=True, kinds=("server_error",))])
def test_calls_at_once_share_their_requests_and_their_failures(session, server, faults):
    server.latency, server.faults = 0.3, faults
    ask = session.ask(server.model(retries=0, concurrency=64))
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda start: ask(questions(20, start)), range(6)))
    assert sorted(asked(server)) == sorted(f"question {number}" for number in range(25))
    for start, replies in enumerate(answers):
        assert all(one.text in ("", echo) for one, echo in zip(replies, echoes(20, start), strict=True))
    assert (session.sent, session.cached) == (25, 95)


def test_a_call_takes_over_what_an_interrupted_one_left(session, server):
    server.latency = 0.05
    model, rival = server.model(concurrency=1), []

    def interrupt(_):
        rival.append(pool.submit(session.ask(model), questions(8)))
        raise KeyboardInterrupt

    with ThreadPoolExecutor(1) as pool, pytest.raises(KeyboardInterrupt):
        session.ask(model, interrupt)(questions(8))
    assert texts(rival[0].result()) == echoes(8)


def test_it_works_inside_a_running_event_loop(session, server):
    async def notebook_cell():
        return session.ask(server.model())(questions(2))

    assert texts(asyncio.run(notebook_cell())) == echoes(2)


def test_a_cached_run_needs_no_key_no_server_and_no_heavy_import(home, server, monkeypatch):
    monkeypatch.setenv("SOME_KEY", "secret")
    model = server.model(api_key_env="SOME_KEY")
    run(home, model, questions(3))
    monkeypatch.delenv("SOME_KEY")
    heavy = {"aiohttp", "asyncio", "openai", "numpy", "pandas", "pyarrow", "xllamacpp", "huggingface_hub"}
    code = f"print(texts(run(home, model, questions(3))), *{heavy} & set(sys.modules))"
    assert spawn(home, model, code).communicate() == (f"{echoes(3)}\n", "")
    assert len(server.requests) == 3


def test_an_unused_session_writes_nothing(home, server):
    with LlmSession(home, run_id="run") as session:
        assert session.ask(server.model())([]) == []
        assert session.ask(server.model()).recall(questions(1)) == [None]
        assert session.forget(["absent"]) == 0
    assert not home.exists()


def test_identity_holds_what_changes_answers_and_nothing_else(session):
    def identity(**settings):
        return session.identity(ModelConfig(**{"name": "m", "base_url": "http://localhost:1/v1", **settings}))

    same = [
        {"base_url": "http://127.0.0.1:1/v1/"},
        {"base_url": "http://127.0.0.1:2/v1/", "server": 1},
        {"api_key_env": "KEY", "concurrency": 3, "batch": True, "timeout": 1, "retries": 0},
        {"input_price": 1, "output_price": 2, "temperature": 0},
    ]
    others = [
        {},
        {"name": "n"},
        {"server": 2},
        {"temperature": 0.5},
        {"extra_body": {"seed": 1}},
        {"base_url": "https://gateway.example/a/v1"},
        {"base_url": "https://gateway.example/b/v1"},
    ]
    assert {identity(**settings) for settings in same} == {identity()}
    assert len({identity(**settings) for settings in others}) == len(others)


def test_keys_never_change_since_paid_replies_hang_on_them(session, server):
    (reply,) = session.ask(server.model())([Request("any", (("user", "hi 0"),), grammar="ignored here")])
    assert reply.key == "113defae886e1a3a0fc0ec9795ff9769"


def test_a_share_is_recalled_but_never_passes_for_a_whole_reply(home, server):
    with LlmSession(home) as session:
        session.ask(server.model()).remember(request("one row"), "")
    with LlmSession(home) as session:
        ask = session.ask(server.model())
        share, nothing = ask.recall([request("one row"), request("another")])
        assert (share.status, share.text, share.cost_usd, share.cached, nothing) == ("ok", "", 0, True, None)
        assert not server.requests
        assert texts(ask([request("one row")])) == ["echo: one row"]


def test_closing_stops_a_call_in_another_thread(home, server):
    server.latency = 600
    threads = threading.active_count()
    with ThreadPoolExecutor(1) as pool:
        with LlmSession(home) as session:
            call = pool.submit(session.ask(server.model()), questions(3))
            wait_until(lambda: server.in_flight == 3)
        with pytest.raises(CragError, match="stopped"):
            call.result()
    with pytest.raises(CragError, match="closed"):
        session.ask(server.model())(questions(1))
    assert threading.active_count() == threads


def test_costs_and_times_are_estimated():
    assert likely_cost(ModelConfig(name="gpt-4o-2024-08-06"), 1e6, 1e5) == pytest.approx(3.5)
    assert likely_cost(ModelConfig(name="gpt-4o", batch=True), 1e6, 1e5) == pytest.approx(1.75)
    assert likely_cost(ModelConfig(name="gpt-4o", base_url="https://gateway.example/v1"), 1, 1) is None
    assert likely_cost(ModelConfig(name="gpt-4o-audio"), 1, 1) is None
    assert likely_cost(ModelConfig(), 1e6, 1e6) == 0
    narrow, wide = (likely_seconds(ModelConfig(name="m", concurrency=n), 100, 1e5, 1e4) for n in (1, 10))
    assert narrow == pytest.approx(10 * wide)
    assert likely_seconds(ModelConfig(), 0, 0, 0) == 0 < likely_seconds(ModelConfig(), 1, 100, 10)
