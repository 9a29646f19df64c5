"""Answers with an LLM, and without it when it fails."""

import pytest

from crag_assets import Recommender
from crag_assets.serving import breaker
from tests.support.llm_server import FAILURES, REFUSALS, STOPS, LlmServer
from tests.support.scripted import INVENTED, Scripted

REQUEST = "I loved Alien, but no comedy"


@pytest.fixture
def llm():
    with LlmServer(Scripted()) as server:
        yield server


@pytest.fixture
def opened(finished, llm):
    def open_(**settings):
        return Recommender(
            home=finished.home, settings={"model.base_url": llm.base_url, "model.server": 1, **settings}
        )

    return open_


def alone(finished):
    return Recommender(home=finished.home, model="none").recommend(REQUEST).items


def test_the_experiments_model_takes_every_step_once(finished):
    with Recommender(home=finished.home) as recommender:
        answer = recommender.recommend(REQUEST, 100)
        assert len(finished.server.requests) == 5
        assert recommender.recommend(REQUEST, 100) == answer
        assert len(finished.server.requests) == 5
    assert answer.model == "scripted"
    assert not {"Alien", INVENTED} & {item.title for item in answer.items}
    assert not any("comedy" in item.genres for item in answer.items)
    ratings = [item.rating for item in answer.items if item.rating is not None]
    assert len(set(ratings)) > 1
    assert ratings == sorted(ratings, reverse=True)
    assert {item.reflection for item in answer.items if item.rating is None} <= {True, None}
    assert any(item.reflection for item in answer.items)
    for item in answer.items:
        assert ("reflection found it fitting" in item.reasons) == (item.reflection is True)


def test_what_the_llm_lists_is_still_never_named_or_offered(opened, llm):
    scripted = Scripted()
    scripted.recommend = lambda question, n: "1. Alien\n2. Aliens\n3. The Thing"
    scripted.extract = lambda text: ["NONE"]
    llm.answer = scripted
    messages = [
        {"role": "user", "content": "I loved Alien"},
        {"role": "assistant", "content": "1. Aliens (1986)"},
        {"role": "user", "content": "not the first one"},
    ]
    with opened() as recommender:
        answer = recommender.recommend(messages, 100)
    assert [item.title for item in answer.items if item.rating is not None] == ["The Thing"]
    assert not {"Alien", "Aliens"} & {item.title for item in answer.items}
    assert "Seeker: not Aliens" in llm.requests[-1]["messages"][-1]["content"]


def test_the_llm_reads_attitudes_and_guesses_seeds(opened, llm):
    scripted = llm.answer
    scripted.extract = lambda text: ["Alien####-2", "Zzyzx Qwerty####1"]
    llm.answer = lambda messages: scripted(messages).replace("####char", "####none")
    with opened() as recommender:
        answer = recommender.recommend("Alien, ugh. Zzyzx Qwerty was fine", 30)
    assert [(each.title, each.attitude) for each in answer.understood] == [("Alien", -2)]
    assert "“Zzyzx Qwerty” is not in the catalogue." in answer.notices
    assert "a guess at your taste" in answer.text


@pytest.mark.parametrize("fault", [FAILURES["server_error"], FAILURES["dropped"], STOPS["wrong_key"]])
def test_an_outage_is_told_and_the_llm_is_left_alone_for_a_while(finished, opened, llm, monkeypatch, fault):
    clock = [0.0]
    monkeypatch.setattr(breaker, "monotonic", lambda: clock[0])
    llm.check = lambda body: fault
    with opened() as recommender:
        for _ in range(3):
            answer = recommender.recommend(REQUEST)
            assert (answer.model, answer.items) == (None, alone(finished))
            assert "the retriever answered alone" in answer.text
        assert len(llm.requests) == 1
        llm.check, clock[0] = None, breaker.FIRST_REST + 1
        assert recommender.recommend(REQUEST).model == "scripted"


def test_a_silent_llm_is_not_waited_for_twice(opened, llm):
    llm.latency = 30
    with opened(**{"model.timeout": 0.2}) as recommender:
        assert all("no reply within" in recommender.recommend(REQUEST).text for _ in range(2))
    assert len(llm.requests) == 1


def test_an_llm_that_is_gone_is_told(finished):
    with LlmServer() as gone:
        settings = {"model.base_url": gone.base_url, "model.server": 1}
    with Recommender(home=finished.home, settings=settings) as recommender:
        assert "Cannot reach" in recommender.recommend(REQUEST).notices[0]


@pytest.mark.parametrize("reply", [REFUSALS["filtered_prompt"], "I would rather not."])
def test_one_useless_reply_does_not_cut_off_other_users(finished, opened, llm, reply):
    llm.check = lambda body: reply if REQUEST in body["messages"][-1]["content"] else None
    with opened() as recommender:
        assert recommender.recommend(REQUEST).items == alone(finished)
        assert recommender.recommend("I loved The Thing").model == "scripted"


def test_the_spending_limit_holds(opened, llm):
    with opened(**{"limits.requests": 6}) as recommender:
        answers = [recommender.recommend(f"I loved Alien, {count} times") for count in range(4)]
    assert [answer.model for answer in answers] == ["scripted", None, None, None]
    assert "limit of 6 requests" in answers[-1].text
    assert len(llm.requests) == 6


def test_a_model_can_be_added_to_an_experiment_that_had_none(shop_home, llm):
    llm.answer = Scripted(["Dune", "Hyperion", "Matilda"])
    settings = {"model.base_url": llm.base_url, "model.server": 1, "mode": "thrifty", "model.batch": True}
    with Recommender(home=shop_home, model="other", settings=settings) as recommender:
        answer = recommender.recommend("I loved Dune", 50)
    assert (answer.model, answer.retriever) == ("other", "ranker")
    assert {"Hyperion", "Matilda"} <= {item.title for item in answer.items if item.rating is not None}
    assert all("book" in request["messages"][0]["content"] for request in llm.requests)
    assert not llm.batches
