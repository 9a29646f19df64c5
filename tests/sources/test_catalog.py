import gzip
import shutil

import pandas as pd
import pytest

from crag_assets.errors import CragError
from crag_assets.sources.config import CatalogColumns, ImdbConfig
from crag_assets.store.tables.sources import ITEMS
from tests.support.catalog import read_items, read_likes

CITY = "City of Lost Children, The (Cité des enfants perdus, La) (1995)"
RELEASES = {
    "csv": {
        "movies.csv": f'movieId,title,genres\r\n29,"{CITY}",Drama|Sci-Fi\r\n47,Seven (a.k.a. Se7en) (1995),Crime\r\n',
        "ratings.csv": "userId,movieId,rating,timestamp\n1,29,4,964982703\n2,29,2,964982703\n",
        "links.csv": "movieId,imdbId,tmdbId\n29,0112682,902\n47,0114369,807\n",
    },
    "1m": {
        "movies.dat": f"29::{CITY}::Drama|Sci-Fi\n47::Seven (Se7en) (1995)::Crime\n".encode("latin-1"),
        "ratings.dat": "1::29::4::964982703\n2::29::2::964982703\n",
    },
    "10m": {
        "movies.dat": f"29::{CITY}::Drama|Sci-Fi\n47::Seven (a.k.a. Se7en) (1995)::Crime\n",
        "ratings.dat": "1::29::4::964982703\n2::29::2.5::964982703\n",
        "tags.dat": "",
    },
    "100k": {
        "u.item": (
            f"29|{CITY}|01-Jan-1995||url|0|0|0|0|0|0|0|0|1|0|0|0|0|0|0|1|0|0|0\n"
            "47|Seven (Se7en) (1995)|01-Jan-1995||url|0|0|0|0|0|0|1|0|0|0|0|0|0|0|0|0|0|0|0\n"
        ).encode("latin-1"),
        "u.data": "1\t29\t4\t964982703\n2\t29\t2\t964982703\n",
    },
}
BASICS = """tconst\ttitleType\tprimaryTitle\toriginalTitle\tisAdult\tstartYear\tendYear\truntimeMinutes\tgenres
tt0000001\tshort\tCarmencita\tCarmencita\t0\t1894\t\\N\t1\tShort
tt0000002\tmovie\t"Open quote\tAutre titre\t0\t\\N\t\\N\t90\tDrama,War
tt0000003\tmovie\tUnrated\tUnrated\t0\t2001\t\\N\t90\t\\N
tt0000004\ttvSeries\tA Series\tA Series\t0\t2001\t2004\t30\tComedy
"""


def listed(items, *names):
    return [tuple(row.values()) for row in ITEMS.conform(items).select(names).to_pylist()]


def test_years_and_articles_leave_the_title(save):
    text = (
        'id,title,year\n1,"Matrix,  The (1999)",\n2,1917,2019\n3,Death Race (2000),1975\n4,Heat (1995),1995\n'
    )
    assert listed(read_items(save("a.csv", text)), "title", "year") == [
        ("The Matrix", 1999),
        ("1917", 2019),
        ("Death Race (2000)", 1975),
        ("Heat", 1995),
    ]


def test_titles_serve_as_ids_and_columns_can_be_named(save):
    path = save("a.csv", "Titel;Jahr;Autor\nDune;1965;Herbert, Frank\nEmma;;\n")
    items = read_items(path, columns=CatalogColumns(title="Titel", year="Jahr", people="Autor"))
    assert listed(items, "item_id", "people") == [("Dune (1965)", ["Herbert, Frank"]), ("Emma", [])]


def test_a_repeated_row_is_dropped_and_a_reused_id_refused(save):
    assert listed(read_items(save("a.csv", "id,title\n1,Up\n2,It\n1,Up\n")), "item_id") == [("1",), ("2",)]
    with pytest.raises(CragError, match="line 4: id '1' is also that of line 2"):
        read_items(save("a.csv", "id,title\n1,Up\n2,It\n1,Us\n"))
    with pytest.raises(CragError, match=r"line 2: isbn .* a spreadsheet has rounded"):
        read_items(save("a.csv", "isbn,title\n9.78014E+12,Emma\n"))


def test_extras_join_by_imdb_id_or_by_id(save):
    films = save("films.csv", "id,title,imdbId,aliases,plot\n1,Se7en,114369,Seven,\n2,Up,,,Balloons\n")
    by_imdb = save("aliases.csv", "id,titles\ntt0114369,Se7en%Seven%Sieben\ntt0000009,Other\n")
    by_id = save("plots.jsonl", [{"id": 1, "plot": "Sins", "cast": ["Pitt"]}, {"id": 2, "plot": "Ignored"}])
    assert listed(read_items(films, [by_imdb, by_id]), "imdb_id", "aliases", "description", "people") == [
        ("tt0114369", ["Seven", "Sieben"], "Sins", ["Pitt"]),
        (None, [], "Balloons", []),
    ]
    with pytest.raises(CragError, match=r"other.csv: none of its ids"):
        read_items(films, [save("other.csv", "id,plot\n9,x\n")])


@pytest.mark.parametrize("release", RELEASES)
def test_movielens_releases_zipped_or_unpacked(save, tmp_path, release):
    first, *_ = [save(f"all/ml/{name}", content) for name, content in RELEASES[release].items()]
    archive = tmp_path / shutil.make_archive(tmp_path / "ml", "zip", tmp_path / "all")
    for path in (archive, tmp_path / "all", first.parent, first):
        items = read_items(path)
        assert listed(items, "item_id", "title", "year", "aliases", "genres", "popularity") == [
            ("29", "The City of Lost Children", 1995, ["La Cité des enfants perdus"], ["drama", "sci-fi"], 2),
            ("47", "Seven", 1995, ["Se7en"], ["crime"], 0),
        ]
        likes = read_likes(path, items).rows
        assert likes[["user_id", "item_id"]].values.tolist() == [["outside/1", "29"]]
        assert likes["created_at"][0] == pd.Timestamp("2000-07-30 18:45:03Z")


def test_what_is_not_movielens_says_so(save, tmp_path):
    with pytest.raises(CragError, match=r"ml.zip is cut short"):
        read_items(save("ml.zip", b"PK\x03\x04 cut"))
    with pytest.raises(CragError, match="holds no MovieLens release"):
        read_items(tmp_path)


def test_imdb_datasets(save):
    basics = save("title.basics.tsv.gz", gzip.compress(BASICS.encode()))
    with pytest.raises(CragError, match=r"title.ratings.tsv.gz: no such file"):
        read_items(basics)
    ratings = "tconst\taverageRating\tnumVotes\n" + "".join(f"tt000000{n}\t6.5\t{n}00\n" for n in (1, 2, 4))
    save("title.ratings.tsv.gz", gzip.compress(ratings.encode()))
    assert listed(read_items(basics), "imdb_id", "title", "year", "aliases", "genres", "popularity") == [
        ("tt0000002", '"Open quote', None, ["Autre titre"], ["drama", "war"], 200)
    ]
    wider = read_items(basics, imdb=ImdbConfig(types=("movie", "tvSeries"), min_votes=0))
    assert wider["title"].tolist() == ['"Open quote', "Unrated", "A Series"]
    with pytest.raises(CragError, match="line 4: startYear 'soon'"):
        read_items(save("title.basics.tsv", BASICS.replace("2001", "soon")))


def test_real_films_with_their_extras(data):
    extras = [data / "catalog/plots.parquet", data / "reddit_moviesuggestions/movies_with_aliases.csv"]
    items = read_items(data / "catalog/films.parquet", extras).set_index("item_id")
    source = pd.read_parquet(data / "catalog/films.parquet")
    assert items.index.tolist() == source["imdb_id"].tolist()
    assert items["popularity"].tolist() == source["votes"].tolist()
    assert items["description"].count() == 21_267
    assert "The Clansman" in items.loc["tt0004972", "aliases"]
    assert "Keanu Reeves" in items.loc["tt0133093", "people"]


def test_real_movielens(data):
    items = read_items(data / "movielens/ml-latest-small.zip").set_index("item_id")
    assert (len(items), items["popularity"].sum()) == (9_742, 100_836)
    assert items.loc["2571", ["title", "year", "imdb_id"]].tolist() == ["The Matrix", 1999, "tt0133093"]
    assert {"(500) Days of Summer", "Play It Again, Sam", "L'Atalante"} <= set(items["title"])
    assert not items["title"].str.contains(r", (?:The|An?)(?:$|:)").any()
