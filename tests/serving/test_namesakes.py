import pytest

from crag_assets import Recommender
from tests.support.scripted import compute

FILMS = """id,title,year
rare,Heat,1986
liked,Heat,1995
dragon,Drachenzähmen leicht gemacht,2010
amelie,Le Fabuleux Destin d'Amélie Poulain,2001
up,Up,2009
"""
LIKES = {"rare": 2, "liked": 30, "dragon": 1, "amelie": 1, "up": 40}


@pytest.fixture(scope="module")
def films(tmp_path_factory):
    folder = tmp_path_factory.mktemp("namesakes")
    (folder / "films.csv").write_text(FILMS, encoding="utf-8")
    rows = (f"u{user},{item}\n" for item, likes in LIKES.items() for user in range(likes))
    (folder / "likes.csv").write_text("user_id,item_id\n" + "".join(rows))
    (folder / "films.toml").write_text('[data]\ncatalog = "films.csv"\ninteractions = "likes.csv"\n')
    compute(folder / "home", source=folder / "films.toml")
    return Recommender(home=folder / "home", model="none")


@pytest.mark.parametrize(
    ("text", "item_id"),
    [
        ("I loved Heat", "liked"),
        ("I loved Heat (1986)", "rare"),
        ("I loved Drachenzaehmen leicht gemacht", "dragon"),
        ("I loved Drachenzemen leicht gemacht", "dragon"),
        ("I loved le fabuleu destin d'amelie poulain", "amelie"),
    ],
)
def test_a_request_names_what_a_list_would(films, text, item_id):
    assert [*films.recommend(text).request.items] == [item_id]


def test_a_title_that_was_just_offered_is_the_one_meant(films):
    said = [("user", "Any ideas?"), ("assistant", "1. Heat (1986)"), ("user", "I hated Heat")]
    messages = [{"role": role, "content": text} for role, text in said]
    assert films.recommend(messages).request.items == {"rare": -2}
