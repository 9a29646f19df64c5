"""An LLM fills in the request. The wordings are ones of which the local reader makes nothing, or the wrong thing."""

import pytest

from crag_assets import Recommender
from tests.support.llm_server import LlmServer
from tests.support.requests import broken, catalogue, talk
from tests.support.scripted import Scripted

READINGS = {
    "ribs should hurt, Reagan in office": "request\nwant genre: Comedy\nwant years: 1981-1989",
    "let the blood run cold, whoever is president": "request\nwant genre: horror\nlift years: all",
    "and among the stars": "addition\nwant genre: science fiction",
    "Alien, where to begin": "request\nhate title: Alien",
    "invented": "request\nwant genre: quux\nwant person: Tom Hanks\nwant years: 2010-1990\nlove title: Jaws",
    "no comedy, for my 5 year old": "request\nwant genre: horror\nlift age: all",
    "a thriller from the 90s": "Certainly! Here are some thoughts.",
}


@pytest.fixture
def llm():
    scripted = Scripted()
    scripted.read = lambda text: READINGS.get(text, "request")
    with LlmServer(scripted) as server:
        yield server


@pytest.fixture(params=["crag", "zero_shot"])
def films(finished, llm, request):
    settings = {"model.base_url": llm.base_url, "model.server": 1}
    with Recommender(home=finished.home, system=request.param, settings=settings) as recommender:
        yield recommender


def test_its_constraints_bind_its_own_ideas_and_follow_a_change_of_mind(finished, films, llm):
    answers = talk(films, *list(READINGS)[:3], "more", n=2)
    assert [answer.understanding for answer in answers] == [
        ["wants comedy", "wants 1981 to 1989"],
        ["wants horror"],
        *[["wants horror", "wants sci-fi"]] * 2,
    ]
    items = catalogue(finished.home)
    assert all(answer.model and answer.items and not broken(answer, items) for answer in answers)
    assert sum("Read one message" in each["messages"][0]["content"] for each in llm.requests) == 3


def test_a_dislike_that_it_reads_pushes_down_the_sequel_that_it_lists(films, llm):
    llm.answer.extract = lambda text: ["Alien####-2"]
    llm.answer.recommend = lambda question, n: "1. Aliens\n2. Jaws\n3. Arrival"
    answer = films.recommend("Alien, where to begin", 3, user="ada")
    assert [(taste.name, taste.attitude) for taste in films.remembered("ada")] == [("Alien (1979)", -2)]
    assert answer.model and "Aliens" not in [item.title for item in answer.items]


@pytest.mark.parametrize(
    ("text", "phrases"),
    [
        ("invented", []),
        ("no comedy, for my 5 year old", ["for a child", "no comedy"]),
        ("a thriller from the 90s", ["wants thriller", "wants 1990 to 1999"]),
    ],
)
def test_what_it_invents_or_garbles_gives_way_to_the_local_reading(films, text, phrases):
    answer = films.recommend(text)
    assert (answer.model, answer.understanding) == ("scripted", phrases)


@pytest.mark.slow
def test_the_embedded_model_reads_constraints_a_change_of_mind_and_a_dislike(finished, monkeypatch):
    from crag_assets.serving.llm_steps import LlmSteps
    from crag_assets.serving.reading import llm

    replies, parse = [], llm._parsed
    monkeypatch.setattr(llm, "_parsed", lambda reply: replies.append(reply) or parse(reply))
    # Its lists take minutes, and other tests cover them.
    monkeypatch.setattr(LlmSteps, "advise", lambda self, query, retrieved: ((), retrieved))
    settings = {"model": "local", "mode": "thrifty"}
    with Recommender(home=finished.home, system="zero_shot", settings=settings) as films:
        films._llm_steps._extracts = False
        first, second = talk(films, "a comedy from the 90s", "I hated Alien. Make it a thriller instead")
    assert first.understanding == ["wants comedy", "wants 1990 to 1999"]
    assert second.request.genres == [["thriller"]] and second.understood[0].attitude < 0
    assert "genre: comedy" in replies[0] and "genre: thriller" in replies[-1] and "Alien" in replies[-1]
    items = catalogue(finished.home)
    assert all(answer.model and not broken(answer, items) for answer in (first, second))
