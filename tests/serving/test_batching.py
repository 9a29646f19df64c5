"""Requests that are answered together."""

import asyncio

import pytest

from crag_assets import CragError, Recommender
from crag_assets.linking.linker import Linker
from crag_assets.serving.web.answering import Answerer
from crag_assets.serving.web.bodies import Message
from tests.support.requests import cases
from tests.support.scripted import compute


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("batching")
    compute(folder, systems="ease,ranker")
    return folder


def together(recommender, conversations):
    """Each one's answer or error, and the order in which they came."""
    answerer, order = Answerer(recommender), []

    async def ask(number, said):
        answer = await answerer.answer([Message(**each) for each in said], 10, None)
        order.append(number)
        return answer

    async def crowd():
        asked = (ask(number, said) for number, said in enumerate(conversations))
        return await asyncio.gather(*asked, return_exceptions=True)

    return asyncio.run(crowd()), order


def user(text):
    return {"role": "user", "content": text}


@pytest.mark.parametrize("retriever", ["ranker", "ease"])
def test_each_gets_the_answer_that_it_gets_alone_from_far_fewer_calls(home, retriever, monkeypatch):
    alone, crowded = (Recommender(home=home, model="none", retriever=retriever) for _ in range(2))
    conversations = [[user(case["said"][0])] for case in cases("development")]
    for said in conversations[:10]:
        said = [*said, {"role": "assistant", "content": alone.recommend(said).text}]
        conversations.append([*said, user("I loved the first and third, but hated the second one")])
    expected = [*map(alone.recommend, conversations)]

    kind, calls = type(crowded._artefacts.retriever(retriever)), []
    score = kind.score
    monkeypatch.setattr(kind, "score", lambda *arguments: calls.append(1) or score(*arguments))
    assert together(crowded, conversations)[0] == expected
    assert 0 < len(calls) < 10


def test_an_error_reaches_only_the_request_that_causes_it(shop, monkeypatch):
    find = Linker.find

    def fragile(linker, texts, **options):
        if "I loved Poison" in texts:
            raise ZeroDivisionError
        return find(linker, texts, **options)

    monkeypatch.setattr(Linker, "find", fragile)
    texts = ["I loved Dune", "I loved Poison", " ", "I hated Dune"]
    (first, broken, empty, last), _ = together(shop, [[user(text)] for text in texts])
    assert isinstance(broken, ZeroDivisionError) and isinstance(empty, CragError)
    assert [first, last] == [shop.recommend(texts[0]), shop.recommend(texts[-1])]


def test_a_long_conversation_holds_up_no_short_one(shop):
    long = [user(f"I loved Dune {number} times") for number in range(30)]
    _, order = together(shop, [long, *[[user("I hated Dune")]] * 100])
    assert order[-1] == 0 and len(order) == 101
