import random
import zipfile

import pandas as pd
import pytest

from crag_assets.errors import CragError
from crag_assets.sources.config import InteractionColumns
from crag_assets.store.tables.sources import ITEMS
from tests.support.catalog import read_items, read_likes

KNOWN = ITEMS.frame(
    [
        {"item_id": "007", "imdb_id": "tt0000001", "popularity": 1},
        {"item_id": "a", "imdb_id": "tt0000002", "popularity": 1},
        {"item_id": "b", "imdb_id": "tt0000002", "popularity": 9},
        {"item_id": "29"},
    ]
)


@pytest.fixture
def likes(save):
    def read(text, **options):
        rows = read_likes(save("likes.csv", text), KNOWN, **options).rows
        return (rows["user_id"].str.removeprefix("outside/") + ":" + rows["item_id"]).tolist()

    return read


@pytest.mark.parametrize(("low", "high"), [(3, 3.5), (6, 7), (0, 1), (-1, 1), ("false", "true"), ("", 5)])
def test_the_default_threshold_follows_the_scale(likes, low, high):
    assert likes(f"user,item,rating\nu,a,{low}\nu,b,{high}\n") == ["u:b"]


def test_a_threshold_can_be_set_or_ratings_ignored(likes):
    text = "user,item,score\nu,a,40\nu,b,90\n"
    assert likes(text, min_rating=50) == ["u:b"]
    assert likes(text, columns=InteractionColumns(rating="")) == ["u:a", "u:b"]
    with pytest.raises(CragError, match="score is on no usual scale"):
        likes(text)
    with pytest.raises(CragError, match=r"Lower data.min_rating"):
        likes(text, min_rating=95)
    with pytest.raises(CragError, match="has no ratings"):
        likes("user,item\nu,a\n", min_rating=4)


def test_the_latest_rating_of_a_pair_counts(likes):
    draw = random.Random(0)
    rows = [
        (f"u{draw.randrange(40)}", draw.choice("ab"), draw.randint(1, 5), draw.randint(1, 9))
        for _ in range(200)
    ]
    latest = {f"{user}:{item}": rating for user, item, rating, _ in sorted(rows, key=lambda row: row[3])}
    text = "user,item,rating,date\n" + "".join("{},{},{},2024-01-0{}\n".format(*row) for row in rows)
    assert sorted(likes(text)) == sorted(pair for pair, rating in latest.items() if rating >= 4)


def test_imdb_ids_decide_and_the_better_known_item_takes_a_shared_one(likes):
    assert likes("user,movieId,imdbId\nu,29,1\nv,8,2\nw,29,\nx,29,777\n") == ["u:007", "v:b", "w:29"]
    assert likes("user,item\nu,tt0000001\n") == ["u:007"]


def test_unknown_items_are_refused_with_the_setting_that_allows_them(save, likes):
    text = "user,item\n" + "".join(f"u{n},{'a' if n < 11 else 'zz'}\n" for n in range(20))
    with pytest.raises(CragError, match=r"line 13: item 'zz' .* 9 of the 20 rows.*max_unknown_share = 0.45"):
        likes(text)
    output = read_likes(save("a.csv", text), KNOWN, max_unknown=0.45)
    assert (len(output.rows), output.notes["rows_with_unknown_item"]) == (11, 9)
    assert output.notes["notice"].endswith("kept 11 of 20 rows as likes; rows with unknown items: 9.")
    assert likes("user,item\nu,a\nu,b\nu,zz\n") == ["u:a", "u:b"]
    with pytest.raises(CragError, match=r"line 4: item '7' .* leading zeros"):
        likes("user,item\nu,a\nu,b\nu,7\n")


def test_real_movielens_joins_another_catalogue_through_imdb(data):
    path = data / "movielens/ml-latest-small.zip"
    items = read_items(data / "reddit_moviesuggestions/movies_with_aliases.csv")
    with zipfile.ZipFile(path) as archive:
        ratings, links = (
            pd.read_csv(archive.open(f"ml-latest-small/{name}.csv")) for name in ("ratings", "links")
        )
    liked = ratings[ratings["rating"] >= 3.5].merge(links)
    known = set(items["item_id"])
    expected = {
        (f"outside/{user}", f"tt{film:07}")
        for user, film in zip(liked["userId"], liked["imdbId"], strict=True)
    }
    rows = read_likes(path, items).rows
    assert set(zip(rows["user_id"], rows["item_id"], strict=True)) == {
        pair for pair in expected if pair[1] in known
    }


@pytest.mark.parametrize(
    ("written", "item"),
    [
        ("Amelie", "1"),
        ("AME\u0301LIE", "1"),
        ("Drachenzaehmen", "2"),
        ("Drachenzahmen", "2"),
        ("Fast and Furious", "3"),
        ("Seven", "4"),
        ("Léon", "6"),
    ],
)
def test_ratings_join_by_the_spellings_that_link(save, written, item):
    films = "id,title\n1,Amélie\n2,Drachenzähmen\n3,Fast & Furious\n4,Se7en\n5,Leon\n6,Léon\n"
    likes = read_likes(save("a.csv", f"title\n{written}\n"), read_items(save("films.csv", films)))
    assert likes.rows["item_id"].tolist() == [item]
