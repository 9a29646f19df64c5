"""Requests are read, kept to and explained, with no LLM. These use the sample and the books."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from crag_assets import Recommender
from crag_assets.serving.reading import training
from crag_assets.serving.reading.classifier import WEIGHTS, classify
from tests.support.requests import broken, cases, catalogue, talk
from tests.support.scripted import compute

FILMS = """id,title,year,genres,cast
toy,Toy Story,1995,family|comedy,Tom Hanks
toy3,Toy Story 3,2010,family|comedy,Tom Hanks
up,Up,2009,family|comedy,Ed Asner
air,Up in the Air,2009,comedy,George Clooney
fun,Airplane!,1980,comedy,Leslie Nielsen
it,It,2017,horror,Bill Skarsgård
old,Psycho,1960,horror,Janet Leigh
gremlins,Gremlins,1984,family|horror,Phoebe Cates
don,The Godfather,1972,crime,Al Pacino
stray,Godfather,1991,comedy,Mukesh
undated,Nosferatu,,horror,Max Schreck
blank,Eraserhead,1977,,
"""
FANS = {
    "toy toy3 up": 9,
    "up fun": 2,
    "don stray": 2,
    "don old": 1,
    "don": 9,
    "it undated blank gremlins air": 5,
}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("films")
    (folder / "films.csv").write_text(FILMS, encoding="utf-8")
    rows = (f"{ids}{n},{item}\n" for ids, count in FANS.items() for n in range(count) for item in ids.split())
    (folder / "likes.csv").write_text("user_id,item_id\n" + "".join(rows))
    (folder / "films.toml").write_text('[data]\ncatalog = "films.csv"\ninteractions = "likes.csv"\n')
    compute(folder / "home", source=folder / "films.toml")
    return folder / "home"


@pytest.fixture(scope="module", params=["ranker", "popularity"])
def films(home, request):
    with Recommender(home=home, model="none", retriever=request.param) as recommender:
        yield recommender


@pytest.fixture(scope="module")
def ranker(home):
    with Recommender(home=home, model="none") as recommender:
        yield recommender


def ids(answer):
    return [item.item_id for item in answer.items]


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        (["a horror film from before 1980"], "old"),
        (["a comedy from 2010 or later"], "toy3"),
        (["something a bit scary for my six-year-old"], "toy toy3 up"),
        (["for my kid", "horror"], "toy toy3 up"),
        (["for my kid", "the kids are asleep, so horror from the 80s"], "gremlins"),
        (["a comdy, but not with tom hanks"], "up air fun stray"),
        (["anything with Tom Hanks or Al Pacino"], "toy toy3 don"),
        (["no comedy or horror"], "don"),
        (["nothing violent"], "toy toy3 up air fun stray"),
        (["horror, not from the 80s"], "it old"),
        (["from the 60s or the 80s"], "old fun gremlins"),
    ],
)
def test_only_what_is_known_to_fit_is_offered(films, said, expected):
    answer = films.recommend([{"role": "user", "content": text} for text in said], 20)
    assert sorted(ids(answer)) == sorted(expected.split())
    assert "all of that" in answer.notices[-1]


@pytest.mark.parametrize(
    ("said", "phrases"),
    [
        (["Something funny", "actually I'd rather have a crime film"], ["wants crime"]),
        (["a 90s comedy", "any year is fine"], ["wants comedy"]),
        (["a comedy", "and from the 80s"], ["wants comedy", "wants 1980 to 1989"]),
        (["after 1970", "but before 1990"], ["wants 1971 to 1989"]),
        (["no horror", "I don't mind horror"], []),
        (["no horror", "start over"], []),
        (["a crime film, nothing too gory"], ["wants crime", "no horror"]),
        (["a comedy, no Zorblax"], ["wants comedy"]),
        (["my son is 25 and likes crime"], ["wants crime"]),
    ],
)
def test_a_message_adds_replaces_or_lifts(ranker, said, phrases):
    assert talk(ranker, *said, n=1)[-1].understanding == phrases


@pytest.mark.parametrize(
    ("said", "words"),
    [
        (["hi"], "Hello!"),
        (["a comedy", "thanks!"], "You are welcome"),
        (["I loved Oppenheimer"], "“Oppenheimer” is not in the catalogue."),
        (["a comedy", "more like #7"], "no number 7: it ends at 5"),
        (["not the second one"], "There is no list yet"),
        (["nothing violent"], "does not record violence"),
        (["something with Emma Stone"], "cannot check “Emma Stone”"),
        (["a western"], "cannot check “western”"),
        (["under two hours"], "cannot check “under two hours”"),
        (["a comedy under 2h"], "cannot check “under 2h”"),
        (["i loved knives out"], "“knives out” is not in the catalogue"),
        (["who is in Psycho?"], "Janet Leigh"),
    ],
)
def test_it_says_what_it_could_not_do(ranker, said, words):
    assert words in talk(ranker, *said)[-1].text


def test_a_question_is_no_like_and_leaves_the_list_in_place(ranker):
    said = "a comedy", "what is the second one about?", "not the third one"
    first, asked, last = talk(ranker, *said, n=3, user="asker")
    assert (asked.items, asked.request.items) == ([], {ids(first)[1]: 0})
    assert last.request.items[ids(first)[2]] < 0
    assert not any(item.because for item in last.items)
    assert ranker.remembered("asker") == []


def test_a_dislike_pushes_down_sequels_and_no_chance_likeness(ranker):
    assert ids(ranker.recommend("I loved Up", 20))[:2] in (["toy", "toy3"], ["toy3", "toy"])
    assert "toy3" in ids(ranker.recommend("I loved Up. I hated Toy Story.", 20))[-2:]
    assert ids(ranker.recommend("a comedy, but I hated Up", 20))[0] in ("air", "fun", "stray")


def test_a_stray_namesake_is_neither_meant_nor_offered_first(ranker):
    answer = ranker.recommend("I loved Godfather", 20)
    assert ([*answer.request.items], ids(answer)[-1]) == (["don"], "stray")
    assert [*ranker.recommend("I loved Godfather (1991)").request.items] == ["stray"]


def test_tastes_in_genres_are_remembered_and_give_way_to_the_request(ranker):
    ranker.recommend("I love comedies and I can't stand horror", user="ada")
    assert {(each.name, each.attitude) for each in ranker.remembered("ada")} == {
        ("comedy", 2),
        ("horror", -2),
    }
    answer = ranker.recommend("what should I watch?", 3, user="ada")
    assert answer.understanding == ["wants comedy (remembered)", "no horror (remembered)"]
    assert all("comedy" in item.genres for item in answer.items)
    assert ranker.recommend("a horror film", user="ada").understanding == ["wants horror"]

    ranker.recommend("I love horror. I loved Psycho.", user="bob")
    assert sorted(ids(ranker.recommend("for my little boy", user="bob"))) == ["toy", "toy3", "up"]
    ranker.recommend("a comedy like Up, no horror", user="cy")
    assert ranker.remembered("cy") == []


def test_an_open_chat_does_not_bring_back_what_was_erased(ranker):
    messages = [{"role": "user", "content": "I loved Up, and I hate horror"}]
    messages += [{"role": "assistant", "content": ranker.recommend(messages, 2, user="dee").text}]
    assert ranker.forget("dee") == 2
    ranker.recommend([*messages, {"role": "user", "content": "more"}], user="dee")
    assert ranker.remembered("dee") == []


def test_no_answer_on_the_sample_breaks_what_it_shows(finished):
    items, films = (
        catalogue(finished.home),
        Recommender(home=finished.home, model="none"),
    )
    answers = [answer for case in cases("development") for answer in talk(films, *case["said"])]
    assert sum(bool(answer.wanted and answer.items) for answer in answers) > 50
    assert [found for answer in answers if (found := broken(answer, items))] == []


def test_a_plug_in_is_bound_too(shop_home):
    answer = Recommender(home=shop_home, retriever="oldest").recommend("a mystery from after 1950", 20)
    assert answer.items and all(item.year > 1950 and "mystery" in item.genres for item in answer.items)


@pytest.mark.parametrize(
    ("text", "reason", "without"),
    [
        ("I loved Dune", "goes with Dune", "anything"),
        ("I loved Dune. Something funny.", "humour, for “funny”", "I loved Dune."),
        ("a mystery from before 1950", "of the period", "a mystery"),
        ("a fantasy about a wizard", "“wizard” in", "a fantasy"),
    ],
)
def test_an_item_ranks_lower_when_its_reason_is_not_said(shop, text, reason, without):
    answer = shop.recommend(text, 10)
    lesser = [each for each in ids(shop.recommend(without, 100)) if each not in answer.request.items]
    given = [at for at, item in enumerate(answer.items) if any(reason in each for each in item.reasons)]
    assert given and all(lesser.index(ids(answer)[at]) > at for at in given)


PIECES = (
    "no|not|or|and|but|,|.|any|year|90s|1999|before|-|to|6|old|kid|adult|funny|horror|romcom|violent|Tom Hanks|Up"
    "|#1|is fine|too|about|Zorblax|newer|last|years|between|00|century|by|19|first one|?|J.|½|ß|_"
)
SENTENCES = st.lists(st.sampled_from(PIECES.split("|")), min_size=1, max_size=8).map(" ".join)


@settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(SENTENCES, SENTENCES)
def test_any_jumble_gets_an_answer_that_keeps_to_what_it_shows(ranker, items, first, second):
    assert not any(broken(answer, items) for answer in talk(ranker, first, second, n=2))


@pytest.fixture(scope="module")
def items(home):
    return catalogue(home)


def test_the_shipped_weights_know_their_examples():
    taught = [(model, *each) for model, examples in training.examples().items() for each in examples]
    wrong = [
        words for model, words, label in taught if classify(model, training.features(model, words)) != label
    ]
    assert len(wrong) <= len(taught) // 200, wrong
    assert {word for _, words, _ in taught for word in words if word.islower()} == {
        *json.loads(WEIGHTS.read_bytes())["words"]
    }


@pytest.mark.parametrize(
    "said",
    [
        ["grandkids are visiting"],
        ["the kids are at home today"],
        ["my kids are not asleep yet"],
        ["Nora is 6 and wants a film"],
        ["for a boy of 9"],
        ["my eldest is ten"],
        ["I teach first grade"],
        ["something for under-10s"],
        ["for a 3rd grade class"],
        ["for a class in year 3, something scary"],
        ["she's in grade 2"],
        ["babysitting tonight"],
        ["for my six-year-old", "something for adults, but she's watching"],
        ["for my six-year-old", "a horror for grown-ups, he'll be in the room though"],
        ["for my six-year-old", "something adults will enjoy too"],
        ["for my six-year-old", "no kids stuff"],
    ],
)
def test_a_child_is_there_until_said_to_be_gone(ranker, said):
    answer = ranker.recommend([{"role": "user", "content": text} for text in said], 20)
    assert sorted(ids(answer)) == ["toy", "toy3", "up"]


@pytest.mark.parametrize(
    ("said", "phrases"),
    [
        (["for my 15 year old, no kids stuff"], ["for a teenager", "no family"]),
        (["for my daughter, she's 25"], []),
        (["I used to love horror but not any more"], ["no horror"]),
        (["for my kid", "now something for grown-ups"], []),
        (["for my kid", "she's gone to bed, so something for adults"], []),
        (["for my 6 year old Toy Story fan"], ["likes Toy Story (1995)", "for a child"]),
        (["my son is in year 11"], ["for a teenager"]),
        (["no horror", "ok horror's allowed too"], []),
        (["a comedy with Tom Hanks", "he doesn't need to be in it"], ["wants comedy"]),
        (["between '85 and '95"], ["wants 1985 to 1995"]),
        (["a comedy with Tom Hanks", "it doesn't have to be him"], ["wants comedy"]),
        (["Toy Story without Tom Hanks"], ["likes Toy Story (1995)", "no Tom Hanks"]),
        (["I loved the 1991 version of Godfather"], ["loves Godfather (1991)"]),
    ],
)
def test_a_word_counts_for_what_it_is_said_of(ranker, said, phrases):
    assert talk(ranker, *said, n=1)[-1].understanding == phrases


@pytest.mark.parametrize(
    ("said", "phrases"),
    [
        ("my husband loves Toy Story", ["likes Toy Story (1995)"]),
        ("my sister hated Toy Story", ["dislikes Toy Story (1995)"]),
        ("I might love Toy Story", ["likes Toy Story (1995)"]),
        ("my wife loves horror", ["wants horror"]),
        ("would The Godfather be too scary for me?", ["mentions The Godfather (1972)"]),
        ("I loved Toy Story Zorblax", ["likes Toy Story (1995)"]),
    ],
)
def test_only_the_users_own_verdict_is_remembered(ranker, said, phrases):
    assert ranker.recommend(said, user=said).understanding == phrases
    assert ranker.remembered(said) == []


def test_a_verdict_of_ones_own_counts_after_somebody_elses(ranker):
    ranker.recommend("My wife loves Toy Story, but I hated it", user="eve")
    assert [(each.item_id, each.attitude) for each in ranker.remembered("eve")] == [("toy", -2)]


@pytest.mark.parametrize(
    ("said", "words"),
    [
        ("a comedy where nobody dies", "cannot check “where nobody dies”"),
        ("a comedy or something with Al Pacino", "this follows the first"),
    ],
)
def test_a_wish_that_is_not_followed_is_named(ranker, said, words):
    answer = ranker.recommend(said)
    assert answer.understanding == ["wants comedy"] and words in answer.text


@pytest.mark.parametrize(
    ("said", "phrases", "remembered"),
    [
        ("Dave loved Toy Story", ["likes Toy Story (1995)"], []),
        ("my dentist hated Toy Story", ["dislikes Toy Story (1995)"], []),
        ("Sally loved Toy Story", ["likes Toy Story (1995)"], []),
        ("Dave loves horror", ["wants horror"], []),
        ("I thoroughly enjoyed Toy Story", ["loves Toy Story (1995)"], [2]),
        ("I hated Toy Story but loved the comedy", ["hates Toy Story (1995)"], [-2]),
        ("somthing like toy story", ["likes Toy Story (1995)"], []),
        ("I loved Toy Story: Zorblax", ["likes Toy Story (1995)"], []),
        ("a horror film in which nobody is stupid", ["wants horror"], []),
        ("a comedy no longer than a couple of hours", ["wants comedy"], []),
        ("I loved Godfather from 1991", ["loves Godfather (1991)"], [2]),
        ("I loved the Godfather remake", ["loves Godfather (1991)"], [2]),
        ("I loved the original Godfather", ["loves The Godfather (1972)"], [2]),
        (
            "I saw Toy Story and The Godfather. The first was great, the other was awful.",
            ["loves Toy Story (1995)", "hates The Godfather (1972)"],
            [-2, 2],
        ),
    ],
)
def test_a_verdict_goes_to_its_own_subject_and_object(ranker, said, phrases, remembered):
    assert ranker.recommend(said, user=said).understanding == phrases
    assert sorted(each.attitude for each in ranker.remembered(said)) == remembered


@pytest.mark.parametrize("said", ["hi", "what can you do?"])
def test_small_talk_gets_a_hint_and_no_list(ranker, said):
    answer = ranker.recommend(said)
    assert "Tell me a title" in answer.reply and not answer.items


def test_the_top_one_is_the_first(ranker):
    first, last = talk(ranker, "a comedy", "I loved the top one")
    assert last.request.items == {ids(first)[0]: 2}
