import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crag_assets.retrievers.ranker.wishes import Wishes
from crag_assets.retrievers.ranker.words import terms

GENRES = ["comedy", "horror", "thriller", "war", "children's", "sci-fi", "animation", "news", "cozy mystery"]
WISHES = Wishes(GENRES, newest_year=2020)


def understood(text, *titles):
    return [{GENRES[column] for column in kind} for kind in WISHES.genres(terms(text, titles))]


@pytest.mark.parametrize(
    ("text", "wanted", "refused"),
    [
        ("like Heat but funny", {"comedy"}, set()),
        ("Comedies, please", {"comedy"}, set()),
        ("some science fiction", {"sci-fi"}, set()),
        ("I read cozy mysteries", {"cozy mystery"}, set()),
        ("anything but horror", set(), {"horror"}),
        ("funny but not scary", {"comedy"}, {"horror"}),
        ("not scary but funny", {"comedy"}, {"horror"}),
        ("No horror, comedy please", {"comedy"}, {"horror"}),
        ("I don’t like horror, thrillers or war films", set(), {"horror", "thriller", "war"}),
        ("no animated comedies", set(), {"animation"}),
        ("no romantic comedies", set(), set()),
        ("no sci-fi", set(), {"sci-fi"}),
        ("horror is not my thing", set(), {"horror"}),
        ("I don't mind horror", {"horror"}, set()),
        ("No I like horror", {"horror"}, set()),
        ("nothing but comedy", {"comedy"}, set()),
        ("non-animated films for kids", {"children's"}, {"animation"}),
        ("scary, but no zombies", {"horror"}, set()),
        ("for my six-year-old", {"children's"}, set()),
        ("for a 35 year old", set(), set()),
        ("I saw it six years ago", set(), set()),
        ("something new", set(), set()),
        ("a not too violent thriller", {"thriller"}, set()),
        ("nothing too long or scary, a comedy", {"comedy"}, {"horror"}),
        ("that is too scary", set(), {"horror"}),
    ],
)
def test_genres_wanted_and_refused(text, wanted, refused):
    found = understood(text)
    assert (found[0], found[2]) == (wanted, refused)


def test_a_child_makes_grim_genres_unfit_unless_they_are_asked_for():
    assert understood("a war story for kids")[1] == {"horror", "thriller"}


def test_the_words_of_a_named_title_are_no_wish():
    assert understood("I liked Scary Movie", "Scary Movie") == [set(), set(), set()]
    assert understood("a warm comedy about war like War", "War")[0] == {"comedy", "war"}


@pytest.mark.parametrize(
    ("text", "period"),
    [
        ("a 90s thriller", (1990, 1999)),
        ("the 1980's or 90’s", (1980, 1999)),
        ("from the eighties", (1980, 1989)),
        ("2010s", (2010, 2019)),
        ("before 1960", (0, 1959)),
        ("something recent", (2015, 9999)),
        ("a classic from the 90s", (1990, 1999)),
        ("not from the 90s", None),
        ("old westerns", (0, 1979)),
        ("for my six-year-old", None),
        ("I liked Heat (1995)", None),
    ],
)
def test_periods(text, period):
    assert WISHES.period(terms(text)) == period


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text(), st.text(max_size=3))
def test_any_text_can_be_read(text, title):
    found = terms(text, [title])
    wanted, unfit, refused = WISHES.genres(found)
    assert all(found) and not wanted & (unfit | refused)
    assert len(WISHES.period(found) or "no") == 2
