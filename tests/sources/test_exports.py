"""Exports as their services save them, each as both the catalogue and the interactions. The rows are invented."""

from pathlib import Path

import pytest

from crag_assets.errors import CragError
from crag_assets.sources.config import InteractionColumns
from tests.support.catalog import read_items, read_likes

CASES = Path(__file__).with_name("cases")
_IMDB = "Title,Original Title,URL,Title Type,IMDb Rating,Runtime (mins),Year,Genres,Num Votes,Release Date,Directors"
_ALIEN = (
    'Alien,Alien,https://example.invalid/1,Movie,8.5,117,1979,"Horror, Sci-Fi",900,1979-05-25,Ridley Scott'
)
_FARGO = 'Fargo,Fargo,https://example.invalid/2,Movie,8.1,98,1996,Crime,700,1996-03-08,"Joel Coen,Ethan Coen"'
IMDB_RATINGS = (
    f"Const,Your Rating,Date Rated,{_IMDB}\ntt0078748,9,2020-01-02,{_ALIEN}\n"
    f"tt0116282,5,2020-01-03,{_FARGO}\n"
)
IMDB_LIST = (
    f"Position,Const,Created,Modified,Description,{_IMDB},Your Rating,Date Rated\n"
    f"1,tt0078748,2020-01-01,2020-01-01,,{_ALIEN},{{}},\n2,tt0116282,2020-01-01,2020-01-01,,{_FARGO},,\n"
)
LETTERBOXD_DIARY = """Date,Name,Year,Letterboxd URI,Rating,Rewatch,Tags,Watched Date
2024-01-02,Alien,1979,https://example.invalid/a,4,,,2024-01-01
2024-01-03,The Thing,1982,https://example.invalid/b,2,,"snow, dogs",2024-01-02
2024-01-04,The Thing,2011,https://example.invalid/c,2.5,,,2024-01-03
2024-02-02,Alien,1979,https://example.invalid/d,,Yes,,2024-02-01
2024-02-03,The Thing,1982,https://example.invalid/e,3.5,Yes,,2024-02-02
"""
LETTERBOXD_WATCHED = (
    "Date,Name,Year,Letterboxd URI\n2024-01-02,Alien,1979,https://example.invalid/a\n2024-01-02,1917,,x\n"
)
GOODREADS = (
    "Book Id,Title,Author,Author l-f,Additional Authors,ISBN,ISBN13,My Rating,Average Rating,Publisher,Binding,"
    "Number of Pages,Year Published,Original Publication Year,Date Read,Date Added,Bookshelves,"
    "Bookshelves with positions,Exclusive Shelf,My Review,Spoiler,Private Notes,Read Count,Owned Copies\n"
    '11,"Dune (Dune, #1)",Frank Herbert,"Herbert, Frank",,"=""0441172717""","=""9780441172719""",4,4.27,Ace,'
    "Paperback,604,1990,1965,2023/06/20,2023/01/02,,,read,Sand.,,,1,0\n"
    '12,The Odyssey,Homer,"Homer, Homer","A Name, B Name","=""""","=""""",0,3.8,,,,2006,-700,,2024/01/01,to-read,'
    "to-read (#1),to-read,,,,0,0\n"
    '13,Emma,Jane Austen,"Austen, Jane",,="0141439580",="",3,4.0,Penguin,Paperback,'
    "474,2003,1815,,2024/01/01,,,read,,,,1,1\n"
)


def liked(path, catalog=None, **options):
    items = read_items(catalog or path)
    rows = read_likes(path, items, catalog=catalog or path, **options).rows.merge(items)
    return [f"{row.user_id.removeprefix('outside/')}: {row.title}" for row in rows.itertuples()]


@pytest.mark.parametrize(
    ("name", "likes"),
    [
        ("imdb", ["ann: Alien", "bob: Alien", "bob: The Thing"]),
        ("goodreads", ["ann: Dune"]),
        ("letterboxd", ["ann: Alien", "ann: The Thing", "bob: Alien"]),
    ],
)
def test_exports_of_several_people(name, likes):
    assert liked(CASES / f"{name}_export.csv") == likes


@pytest.mark.parametrize(
    ("text", "titles"),
    [
        (IMDB_RATINGS, ["Alien"]),
        (IMDB_LIST.format(8), ["Alien"]),
        (IMDB_LIST.format(""), ["Alien", "Fargo"]),
        (LETTERBOXD_DIARY, ["Alien", "The Thing"]),
        (LETTERBOXD_WATCHED, ["Alien", "1917"]),
        ("Date,Name,Year,Letterboxd URI,Rating\n2024-01-02,Up,2009,a,0.5\n2024-01-02,It,2017,b,4\n", ["It"]),
        (GOODREADS, ["Dune"]),
    ],
    ids=["imdb", "imdb list", "imdb list, unrated", "diary", "watched", "letterboxd", "goodreads"],
)
def test_an_export_is_one_persons(save, text, titles):
    assert liked(save("export.csv", text)) == [f"me: {title}" for title in titles]


def test_an_exports_scale_is_known_however_low_its_ratings(save):
    with pytest.raises(CragError, match=r"no rating .* is a like \(ratings out of 10"):
        liked(save("export.csv", IMDB_RATINGS.replace(",9,", ",4,")))


def test_an_export_describes_its_items(save):
    films, books = (read_items(save("a.csv", text)) for text in (IMDB_RATINGS, GOODREADS))
    assert films["people"].map(list).tolist() == [["Ridley Scott"], ["Joel Coen", "Ethan Coen"]]
    assert films["imdb_id"].tolist() == ["tt0078748", "tt0116282"]
    assert books["year"].tolist() == [1965, -700, 1815]


def test_an_export_joins_another_catalogue_by_title(save):
    films = save("films.csv", 'id,title,year\n1,ALIEN,1980\n2,The Thing,2011\n3,"Thing, The",1982\n')
    rows = read_likes(save("diary.csv", LETTERBOXD_DIARY), read_items(films)).rows
    assert rows["item_id"].tolist() == ["1", "3"]
    with pytest.raises(CragError, match="line 2: title 'The Thing' is both '2' and '3'"):
        liked(save("a.csv", "title,rating\nThe Thing,5\n"), films)
    books = save("books.csv", "id,title\na,Dune\nb,The Odyssey\nc,Emma\n")
    assert liked(save("a.csv", GOODREADS), books, columns=InteractionColumns(item_id="")) == ["me: Dune"]


def test_recbole(save):
    items = save(
        "ml.item",
        "item_id:token\tmovie_title:token_seq\trelease_year:token\tclass:token_seq\n"
        "1\tToy Story\t1995\tAnimation Comedy\n2\tUsual Suspects, The\tV\tCrime\n",
    )
    header = "user_id:token\titem_id:token\trating:float\ttimestamp:float\n"
    assert liked(save("ml.inter", f"{header}7\t1\t3\t881250949\n7\t2\t5\t881250950.0\n"), items) == [
        "7: The Usual Suspects"
    ]
    assert list(read_items(items)["genres"][0]) == ["animation", "comedy"]


def test_the_run_is_told_what_was_read(save):
    path = save("export.csv", IMDB_RATINGS)
    assert read_likes(path, read_items(path)).notes["notice"] == (
        "Interactions: read Const as item_id, Your Rating as rating, Date Rated as time; all of one person; "
        "joined by IMDb id; ratings out of 10, a like from 7; kept 1 of 2 rows as likes."
    )
