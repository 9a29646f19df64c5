"""Requests to ReDial's and MovieLens's catalogues, with no LLM."""

import pytest

from crag_assets import Recommender
from tests.support.requests import broken, cases, catalogue, misread, talk
from tests.support.scripted import compute

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def homes(data, tmp_path_factory):
    homes = {name: tmp_path_factory.mktemp(name) for name in ("redial", "movielens")}
    compute(homes["redial"], source="redial", data=data, systems="popularity,ease,ranker")
    compute(homes["movielens"], source="movielens", data=data)
    return homes


@pytest.fixture(scope="module")
def redial(homes):
    with Recommender(home=homes["redial"], model="none") as recommender:
        yield recommender


def titles(answer):
    return [item.title for item in answer.items]


@pytest.mark.parametrize("name", ["development", "held_out"])
def test_nine_in_ten_are_read_rightly_and_none_breaks_what_it_shows(homes, name):
    wrong = []
    for catalog, home in homes.items():
        items, films = catalogue(home), Recommender(home=home, model="none")
        for case in (each for each in cases(name) if each["catalog"] == catalog):
            answers = talk(films, *case["said"])
            assert not any(broken(answer, items) for answer in answers), case
            wrong += [(case, read)] if (read := misread(case, answers)) else []
    assert 10 * len(wrong) <= len(cases(name)), wrong


@pytest.mark.parametrize(
    ("said", "phrases", "words"),
    [
        (["a horror film from before 1980"], "wants horror; wants up to 1979", ""),
        (["something a bit scary for my six-year-old"], "for a child", "horror stays out"),
        (["like Inception but not by Nolan"], "likes Inception (2010); no Christopher Nolan", ""),
        (
            ["nothing violent"],
            "no action; no crime; no horror; no thriller; no war",
            "does not record violence",
        ),
        (["a comedy from 2010 or later"], "wants comedy; wants 2010 or later", ""),
        (["a film with Emma Stone"], "wants Emma Stone", ""),
        (["Something funny", "actually I'd rather have a thriller"], "wants thriller", ""),
        (["a 90s comedy", "any year is fine"], "wants comedy", ""),
        (["a comdy"], "wants comedy", ""),
        (["fantasy, just not Harry Potter"], "dislikes Harry Potter; wants fantasy", ""),
        (["I loved Oppenheimer"], "", "“Oppenheimer” is not in the catalogue"),
        (["a drama", "more like #7"], "wants drama", "no number 7"),
    ],
)
def test_what_is_said_is_done_or_noted(homes, redial, said, phrases, words):
    answer = talk(redial, *said)[-1]
    assert ("; ".join(answer.understanding), len(answer.items)) == (phrases, 5)
    assert words in answer.text and not broken(answer, catalogue(homes["redial"]))
    assert "in its description" not in answer.text


def test_initials_thanks_and_a_cast_that_is_not_known(homes, redial):
    assert "Lord of the Rings" in redial.recommend("lotr").understood[0].title
    assert "welcome" in redial.recommend("thanks!").reply
    assert "Hello!" in redial.recommend("hi").reply
    answer = Recommender(home=homes["movielens"]).recommend("something with Tom Hanks")
    assert not answer.understanding and "cannot check “Tom Hanks”" in answer.notices[0]


@pytest.mark.parametrize(
    "said",
    [
        ["I saw Transformers yesterday. It was awful."],
        ["Frozen is so annoying"],
        ["a drama", "what is the second one about?"],
    ],
)
def test_what_is_no_like_is_not_remembered_as_one(redial, said):
    (opinion,) = talk(redial, *said, user=said[-1])[-1].understood
    assert opinion.attitude == 0 if len(said) > 1 else opinion.attitude < 0
    assert all(taste.attitude < 0 for taste in redial.remembered(said[-1]))


def test_remembered_genres_hold_until_a_request_outranks_them(homes, redial):
    redial.recommend("I love comedies and I can't stand horror", user="ada")
    answer = redial.recommend("what should I watch?", user="ada")
    assert all("comedy" in item.genres and "horror" not in item.genres for item in answer.items)
    redial.recommend("I love horror. I loved The Conjuring.", user="bob")
    answer = redial.recommend("something for my six-year-old", user="bob")
    assert len(answer.items) == 10 and "for a child" in answer.wanted
    assert not broken(answer, catalogue(homes["redial"]))


def test_sequels_of_a_dislike_and_stray_namesakes_stay_down(redial):
    assert not any(
        "Toy Story" in each for each in titles(talk(redial, "I loved Up", "I hated Toy Story")[-1])
    )
    assert not {"Godfather", "The Godfather"} & {*titles(redial.recommend("I loved The Godfather"))}
    assert "Titanic" not in titles(redial.recommend("I loved Titanic"))


def test_an_item_goes_with_a_like_only_if_that_lifted_it(redial):
    without = [item.item_id for item in redial.recommend("I loved", 100).items]
    items = redial.recommend("I loved Girls Trip", 30).items
    assert any(item.because for item in items)
    assert all(item.item_id not in without[:at] for at, item in enumerate(items) if item.because)


@pytest.mark.parametrize("said", ["Halloween is coming", "we are going to Chicago next week"])
def test_a_day_or_a_town_is_neither_a_like_nor_a_missing_title(redial, said):
    answer = redial.recommend(said)
    assert not answer.understood and "not in the catalogue" not in answer.text
