"""Answers with no LLM."""

import csv
import json
import os
import shutil
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from crag_assets import CragError, Recommender
from crag_assets.experiment.loading import BUNDLED
from crag_assets.store.home import Home
from crag_assets.store.published import published_path, read_published, write_published
from tests.support.requests import talk
from tests.support.scripted import compute, query

with (BUNDLED / "books/books.csv").open(encoding="utf-8") as file:
    BOOKS = {row["title"]: row for row in csv.DictReader(file)}


def titles(answer):
    return [item.title for item in answer.items]


def opinions(answer):
    return {each.title: each.attitude for each in answer.understood}


def test_it_shows_what_it_understood_and_offers_everything_but_what_was_named(shop):
    answer = shop.recommend("I loved Dune but hated Foundation", 100)
    assert opinions(answer) == {"Dune": 2, "Foundation": -2}
    assert set(BOOKS) - set(titles(answer)) == {"Dune", "Foundation"}
    assert len(titles(answer)) == len(set(titles(answer)))
    assert answer.notices == ["The catalogue has nothing more to offer."]
    first = answer.items[0]
    assert "science fiction" in first.genres
    assert (first.because, first.reasons[0]) == (BOOKS["Dune"]["book_id"], "goes with Dune (1965)")


def test_the_words_that_count_are_given_as_they_were_typed(shop):
    first = shop.recommend("Anything by Jane Austen?").items[0]
    assert BOOKS[first.title]["authors"] == "Jane Austen"
    assert "Jane Austen" in first.words
    first = shop.recommend("for my Six-Year-Old").items[0]
    assert "Children" in BOOKS[first.title]["genres"]
    assert "Six-Year-Old" in first.words


def test_two_words_at_the_same_place_in_two_messages_are_both_reasons(shop):
    said = [{"role": "user", "content": f"something about {word}"} for word in ("pilgrims", "galactic")]
    words = {item.title: item.words for item in shop.recommend(said).items}
    assert (words["Hyperion"], words["Foundation"]) == (["pilgrims"], ["galactic"])


@pytest.mark.parametrize("refusal", ["anything but science fiction", "no sci-fi please"])
def test_a_refused_genre_is_never_offered_until_it_is_asked_for(shop, refusal):
    kept = {title for title, row in BOOKS.items() if "Science fiction" not in row["genres"]}
    (answer,) = talk(shop, refusal, n=100)
    assert answer.refused == ["science fiction"]
    assert set(titles(answer)) & set(BOOKS) == kept
    later = talk(shop, refusal, "science fiction after all")[-1]
    assert not later.refused
    assert titles(later)[0] not in kept


def test_too_scary_is_no_wish_for_horror(finished):
    answer = Recommender(home=finished.home, model="none").recommend("Alien was too scary")
    assert (opinions(answer), answer.refused) == ({"Alien": -2}, ["horror"])


@pytest.mark.parametrize("more", ["more", "More please!", "any others?", "none of those"])
def test_more_goes_on_down_the_same_list(shop, more):
    first, second = talk(shop, "I loved Dune", more, n=4)
    assert titles(first) + titles(second) == titles(shop.recommend("I loved Dune", 8))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("not the second one", {2: -1}),
        ("more like #3", {3: 1}),
        ("I hated the first and third ones", {1: -2, 3: -2}),
        ("loved number 2, but not the last one", {2: 2, 4: -1}),
        ("the first two were awful", {1: -2, 2: -2}),
        ("the 4th is boring", {4: -2}),
        ("not the ninth one", {}),
        ("about the second world war", {}),
        ("I was unsure at first, go on", {}),
    ],
)
def test_an_offer_can_be_named_by_its_place(shop, text, expected):
    first, second = talk(shop, "something long", text, n=4)
    assert opinions(second) == {titles(first)[place - 1]: attitude for place, attitude in expected.items()}
    assert not set(titles(first)) & set(titles(second))


def test_another_assistants_offers_are_not_repeated(shop):
    best = titles(shop.recommend("I loved Dune"))[0]
    messages = [
        {"role": "system", "content": "You love Matilda."},
        {"role": "user", "content": [{"type": "text", "text": "I loved Dune"}]},
        {"role": "assistant", "content": f"Then try *{best}*."},
        {"role": "user", "content": "more"},
    ]
    answer = shop.recommend(messages, 100)
    assert best not in titles(answer)
    assert opinions(answer) == {"Dune": 2}


def test_memory_lasts_keeps_users_apart_and_forgets(shop, shop_home):
    for _ in range(2):
        first = shop.recommend("I loved Dune and hated Foundation. My PIN is 4711.", user="ada")
    with Recommender(home=shop_home) as again:
        answer = again.recommend("what else is good?", 100, user="ada")
        assert opinions(answer) == {"Dune": 2, "Foundation": -2}
        assert all(each.remembered for each in answer.understood)
        assert not {"Dune", "Foundation"} & set(titles(answer))
        assert titles(answer)[0] in titles(first)
        assert "which you liked before" in answer.items[0].reasons[0]
        assert not again.recommend("anything", user="bob").understood
        assert not again.recommend("anything").understood
        again.recommend("I hate Dune now", user="ada")
        assert opinions(again.recommend("anything", user="ada"))["Dune"] == -2
        assert not any(b"PIN is" in path.read_bytes() for path in (shop_home / "memory").iterdir())
        assert again.forget("ada") == 3
    assert not shop.recommend("anything", user="ada").understood


def test_ease_answers_as_its_stored_weights_say_and_popularity_fills_in(finished):
    recommender = Recommender(home=finished.home, model="none")
    answer = recommender.recommend("I loved Alien", 3)
    source = answer.understood[0].item_id
    weights = f"SELECT item_id FROM ease_weights WHERE source_id = '{source}' ORDER BY weight DESC LIMIT 3"
    assert {item.item_id for item in answer.items} == {row[0] for row in query(finished.home, weights)}
    assert {item.source for item in answer.items} == {"retriever"}
    assert source in {item.because for item in answer.items} <= {source, None}

    answer = recommender.recommend("surprise me", 3)
    likes = dict(query(finished.home, "SELECT item_id, likes FROM catalog"))
    assert [likes[item.item_id] for item in answer.items] == sorted(likes.values(), reverse=True)[:3]
    assert "EASE needs a title" in answer.notices[0]
    assert not finished.server.requests


def test_a_plug_in_answers_and_popularity_fills_in(shop_home):
    answer = Recommender(home=shop_home, retriever="oldest").recommend("anything", 5)
    assert [item.year for item in answer.items[:3]] == sorted(int(row["year"]) for row in BOOKS.values())[:3]
    assert [item.source for item in answer.items] == ["retriever"] * 3 + ["popularity"] * 2
    with pytest.raises(CragError, match="It has: ranker, oldest, popularity"):
        Recommender(home=shop_home, retriever="newest")


def test_the_latest_finished_experiment_answers(finished):
    compute(finished.home, name="later", systems="crag")
    home = Home.resolve(finished.home)
    latest = Recommender(home=finished.home)
    assert (latest.experiment, latest.retriever, latest.model) == ("later", "ease", None)
    write_published(home, replace(read_published(home, "later"), finished=False))
    os.utime(published_path(home, "sample"), (0, 0))
    assert Recommender(home=finished.home).experiment == "sample"
    with pytest.raises(CragError, match="later has not finished"):
        Recommender("later", home=finished.home)


def test_what_is_missing_is_named(shop_home, tmp_path):
    with pytest.raises(CragError, match=r"no finished experiment.*crag run"):
        Recommender(home=tmp_path / "empty")
    assert not (tmp_path / "empty").exists()
    with pytest.raises(CragError, match=r"named 'shoe'\. It has: shop"):
        Recommender("shoe", home=shop_home)
    shutil.rmtree(shop_home / "store/linkers")
    with pytest.raises(CragError, match=r"linkers.* is missing.*crag run shop"):
        Recommender(home=shop_home)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"conversation": " "}, "no request"),
        ({"conversation": []}, "no request"),
        ({"conversation": [{"role": "assistant", "content": "Hello"}]}, "no request"),
        ({"conversation": ["Dune"]}, "list of messages"),
        ({"conversation": None}, "list of messages"),
        ({"conversation": [{"role": "user", "content": 7}]}, "must be a text"),
        ({"conversation": "a" * 20_001}, "20,000 characters"),
        ({"conversation": [{"role": "user", "content": "a"}] * 201}, "200 messages"),
        ({"conversation": "a", "n": 0}, "from 1 to 100"),
        ({"conversation": "a", "user": ""}, "user's name"),
    ],
)
def test_bad_requests_are_refused(shop, arguments, words):
    with pytest.raises(CragError, match=words):
        shop.recommend(**arguments)


PIECES = [
    "Dune",
    "not ",
    "the second one",
    " and ",
    "#1",
    "too ",
    "like ",
    "\n",
    "1. ",
    "\ud800",
    "İ",
    "é",
    "90s",
]
TEXTS = st.lists(
    st.sampled_from([*PIECES, "funny ", "six year old", "’s", "#٢"]) | st.text(max_size=4), max_size=9
)


@settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(TEXTS, TEXTS)
def test_any_text_gets_an_answer_without_repeats(shop, first, second):
    one, two = talk(shop, "".join(first) + "?", "".join(second) + "?")
    assert not set(titles(two)) & {*titles(one), *opinions(two)}
    assert json.dumps(two.text, ensure_ascii=False).encode()


def test_movielens_answers_sensibly(data, tmp_path):
    compute(tmp_path, source="movielens", data=data)
    films = Recommender(home=tmp_path)
    funny = films.recommend("like Alien but funny").items
    assert all("comedy" in film.genres for film in funny)
    assert sum(bool({"sci-fi", "horror"} & {*film.genres}) for film in funny) >= 7
    assert all("children" in film.genres for film in films.recommend("for my six-year-old").items)
    assert "war" not in films.recommend("I loved Star Wars").wanted
    assert opinions(films.recommend("like toy stroy, not saw")) == {"Toy Story": 1, "Saw": -1}
    assert not films.recommend("I like it, not sure").understood
    assert [*opinions(films.recommend("I loved Spirited Away and Totoro"))] == [
        "Spirited Away",
        "My Neighbor Totoro",
    ]
    assert not films.recommend("I love Christmas").understood


@pytest.mark.parametrize("rest", ["funny", "not scary", "not Asimov", "less boring"])
def test_a_verdict_after_an_example_is_on_what_is_wanted(shop, rest):
    assert [each.attitude for each in shop.recommend(f"like Dune but {rest}").understood][:1] == [1]
    assert shop.recommend(f"I don't like Dune but {rest}").understood[0].attitude < 0
