import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crag_assets.link_titles import link_titles
from crag_assets.sources.titles import read_title
from tests.support.catalog import read_items

NAMES = {
    "Boot, Das (1981)": ("Das Boot", 1981, []),
    "Dolce Vita, La (1960)": ("La Dolce Vita", 1960, []),
    "Misérables, Les (1998)": ("Les Misérables", 1998, []),
    "Avventura, L' (1960)": ("L'Avventura", 1960, []),
    "Mariachi, El (1992)": ("El Mariachi", 1992, []),
    "City of Lost Children, The (Cité des enfants perdus, La) (1995)": (
        "The City of Lost Children",
        1995,
        ["La Cité des enfants perdus"],
    ),
    "Matrix, The (1999)": ("The Matrix", 1999, []),
    "Seven (a.k.a. Se7en)": ("Seven", None, ["Se7en"]),
    "Hobbit, The: An Unexpected Journey  [2012]": ("The Hobbit: An Unexpected Journey", 2012, []),
    "Fawlty Towers (1975–1979)": ("Fawlty Towers", 1975, []),
    **{
        name: (name, None, [])
        for name in ("I Am Curious (Yellow)", "Run, Hide, Die", "Shreveport, LA", "I, Robot", "(2015)", "Up")
    },
}


@pytest.fixture
def films(save):
    return save("films.csv", "id,title\n" + "".join(f'{n},"{name}"\n' for n, name in enumerate(NAMES)))


@pytest.mark.parametrize(("name", "title"), NAMES.items())
def test_a_name_is_taken_apart(name, title):
    assert read_title(name) == title


def test_a_table_of_ones_own_is_read_like_movielens(films, save):
    rows = "".join(f'{n},"{name}",Drama\n' for n, name in enumerate(NAMES))
    release = save("ml/movies.csv", "movieId,title,genres\n" + rows).parent
    save("ml/ratings.csv", "userId,movieId,rating,timestamp\n1,0,5,964982703\n")
    for items in read_items(films), read_items(release):
        years = items["year"].to_numpy(object, na_value=None)
        assert [*zip(items["title"], years, map(list, items["aliases"]), strict=True)] == [*NAMES.values()]


def test_each_title_links_as_people_write_it(films, tmp_path):
    asked = [*(title for title, _, _ in NAMES.values()), "La Cité des enfants perdus", "Boot, Das"]
    links = link_titles(asked, films, tmp_path / "home")
    assert [link.item_id for link in links] == [*map(str, range(len(NAMES))), "5", "0"]


def test_rows_that_differ_only_in_parentheses_stay_two_items(save):
    items = read_items(save("cuts.csv", "title\nBrazil (1985)\nBrazil (Final Cut) (1985)\n"))
    assert items["item_id"].tolist() == ["Brazil (1985)", "Brazil (Final Cut) (1985)"]


@settings(max_examples=200, deadline=None, derandomize=True)
@given(
    st.lists(st.sampled_from(["Boot", ", Das", ", The", " (", ")", " (1981)", ": ", "L'", " "]), max_size=8)
)
def test_taking_a_name_apart_loses_no_letter(pieces):
    name = "".join(pieces)
    title, year, aliases = read_title(name)
    kept = f"{title}{year or ''}{''.join(aliases)}"
    assert sorted(filter(str.isalnum, kept)) == sorted(filter(str.isalnum, name))
