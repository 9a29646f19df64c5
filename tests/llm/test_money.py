"""The cap holds against what the provider bills."""

import pytest
from genai_prices import Usage, calc_price

from crag_assets.errors import CragError
from crag_assets.experiment.loading import load_experiment
from crag_assets.llm.budget import Budget, BudgetExceeded, Charge, Meter
from crag_assets.llm.config import EmbeddingConfig, LimitsConfig, ModelConfig
from crag_assets.llm.prices import price_of
from crag_assets.pipeline.forecast import forecast
from crag_assets.pipeline.runner import Runner
from crag_assets.plans.planning import make_plan
from crag_assets.store.home import Home
from tests.llm.asking import echoes, questions, run, texts
from tests.support.llm_server import Raw, completion
from tests.support.scripted import QUICK

THINKING = 6000
UNPRICED = {"input_price": None, "output_price": None}


def reply(usage, finish="stop", **message):
    return Raw(200, {**completion("1. Alien", finish, **message), "usage": usage})


def counts(written=5, **more):
    return {"prompt_tokens": 10, "completion_tokens": written, **more}


DETAILS = {"completion_tokens_details": {"reasoning_tokens": THINKING}}
COUNTED = {
    "within": reply(counts(5 + THINKING, total_tokens=15 + THINKING, **DETAILS)),
    "only in the total": reply(counts(total_tokens=15 + THINKING)),
    "beside, and in the total": reply(counts(total_tokens=15 + THINKING, **DETAILS)),
    "beside, and not in the total": reply(counts(total_tokens=15, **DETAILS)),
    "at the top": reply(counts(reasoning_tokens=THINKING)),
    "as Anthropic names it": reply(
        {"input_tokens": 10, "output_tokens": 5, "output_tokens_details": {"thinking_tokens": THINKING}}
    ),
    "as Gemini names it": reply(counts(thoughtsTokenCount=THINKING)),
    "in quotes": reply({"prompt_tokens": "10", "completion_tokens": str(5 + THINKING)}),
    "the limit is ignored": reply(counts(5 + THINKING)),
    "under other names": reply({"input_tokens": 10, "output_tokens": 5 + THINKING}),
}
UNCOUNTED = {
    "no usage": reply(None, reasoning_content="hmm " * THINKING),
    "no usage, in tags": Raw(
        200, {**completion(f"<think>{'hmm ' * THINKING}</think>1. Alien"), "usage": None}
    ),
    "left out of the usage": reply(counts(), reasoning="hmm " * THINKING),
}


@pytest.mark.parametrize("concurrency", [1, 128])
@pytest.mark.parametrize("way", COUNTED | UNCOUNTED)
def test_the_cap_holds_however_thinking_is_reported(home, server, way, concurrency):
    server.answer, server.latency = lambda _: (COUNTED | UNCOUNTED)[way], 0.005
    model = server.model(input_price=1, output_price=10, concurrency=concurrency)
    with pytest.raises(BudgetExceeded, match="usd"):
        run(home, model, questions(200, max_tokens=50), usd=1)
    billed = len(server.requests) * (10 * 1 + (5 + THINKING) * 10) / 1e6
    assert (0.85 if way in COUNTED else 0.35) < billed <= 1


@pytest.mark.parametrize("way", COUNTED)
def test_thinking_is_recorded_once(home, server, way):
    server.answer = lambda _: COUNTED[way]
    for _ in range(2):
        (one,) = run(home, server.model(input_price=1, output_price=10), questions(1))
        assert (one.completion_tokens, one.cost_usd) == (6005, pytest.approx(0.06006))


def test_thinking_that_shows_only_in_the_total_gets_its_room(home, server):
    def think(body):
        thought = min(body["max_tokens"], 2000)
        written = 5 * (thought == 2000)
        return reply(counts(written, total_tokens=10 + written + thought), "stop" if written else "length")

    server.check = think
    assert texts(run(home, server.model(concurrency=1), questions(20, max_tokens=50))) == ["1. Alien"] * 20
    assert len(server.requests) == 21


def test_what_a_gateway_says_it_charged_counts(home, server):
    server.answer = lambda _: reply(counts(cost=0.1))
    model = server.model(input_price=1, output_price=1, concurrency=1)
    with pytest.raises(BudgetExceeded):
        run(home, model, questions(50), usd=1)
    assert 8 <= len(server.requests) <= 10
    assert run(home, model, questions(1))[0].cost_usd == 0.1


@pytest.mark.parametrize("name", ["gpt-6-luna", "gpt-6.2-sol", "claude-sonnet-4-5", "gemini-2.5-pro"])
@pytest.mark.parametrize("read", [900, 300_000])
def test_a_bill_is_the_price_librarys_with_cached_tokens(home, server, name, read):
    usage = {"prompt_tokens": read, "completion_tokens": 70, "prompt_tokens_details": {"cached_tokens": 640}}
    server.answer = lambda _: reply(usage)
    expected = calc_price(Usage(input_tokens=read, cache_read_tokens=640, output_tokens=70), name).total_price
    for _ in range(2):
        (one,) = run(home, server.model(name=name, **UNPRICED), questions(1))
        assert one.cost_usd == pytest.approx(float(expected))


def test_a_price_is_that_of_the_provider_at_the_url():
    def has_price(name, url=None):
        return price_of(ModelConfig(name=name, base_url=url)) is not None

    assert has_price("openai/gpt-6-luna", "https://openrouter.ai/api/v1")
    assert has_price("gpt-6-luna", "https://eu.api.openai.com/v1")
    assert not has_price("gpt-6-luna", "https://gateway.example/v1")
    assert not has_price("deepseek-r1", "http://localhost:11434/v1")
    assert not has_price("gpt-oss-20b", "http://localhost:11434/v1")
    assert price_of(EmbeddingConfig(name="text-embedding-3-small"))[:2] == (0.02, 0)


def test_a_remote_model_with_no_price_asks_for_one_before_spending(home, server, session, remote):
    for settings in ({}, {"batch": True}):
        with pytest.raises(CragError, match=r"--set model\.input_price=USD --set model\.output_price=USD"):
            run(home, server.model(**UNPRICED, **settings), questions(2))
    with pytest.raises(CragError, match=r"--set embedding\.input_price=USD"):
        session.embedder(server.embedding(input_price=None)).embed(["a"])
    assert not server.seen
    assert texts(run(home, server.model(**UNPRICED), questions(2), usd=None)) == echoes(2)
    assert texts(run(home, server.model(**UNPRICED), questions(2))) == echoes(2), "a replay needs no price"


@pytest.mark.parametrize("status", [504, 524])
def test_a_gateways_timeouts_count_against_the_limits(home, server, status):
    server.answer = lambda _: Raw(status, "<html>Timed out</html>")
    with pytest.raises(BudgetExceeded, match="limit of 20 requests"):
        run(home, server.model(), questions(200), requests=20)
    assert len(server.requests) == 20


def test_a_plan_says_that_it_needs_a_price(finished, remote):
    changes = {"model": "unheard-of", "model.base_url": finished.server.base_url, **QUICK}
    home = Home.resolve(finished.home)
    experiment = load_experiment("sample", home, changes)
    with Runner(home, experiment) as runner:
        summary = forecast(make_plan(experiment, home), runner).summary()
    assert "needs the price of unheard-of" in summary and "would stop at" not in summary


def test_a_stage_that_names_the_same_model_has_its_prices(tmp_path):
    model = {"model": "mine", "model.input_price": 1, "model.output_price": 2}
    prices = [
        load_experiment("sample", Home.resolve(tmp_path), {**model, "extractor": name}).extractor.output_price
        for name in ("mine", "another")
    ]
    assert prices == [2, None]


def test_room_held_for_long_replies_does_not_stop_another_process(tmp_path):
    model = ModelConfig(name="m", base_url="http://127.0.0.1:1/v1", input_price=5, output_price=25)
    budgets = [Budget(LimitsConfig(usd=4.95), tmp_path / "ledger.sqlite") for _ in range(2)]
    busy, idle = (Meter(budget, model) for budget in budgets)
    request = Charge(1, 2000, 0.02)
    while busy.reserve(request):
        pass
    assert budgets[0].in_flight > 1
    assert idle.reserve(request) == request
    for budget in budgets:
        budget.close()
