"""A table is read as its writer meant it, or refused with the setting that settles the doubt."""

from pathlib import Path

import pandas as pd
import pytest

from crag_assets.errors import CragError
from crag_assets.experiment.loading import BUNDLED
from crag_assets.sources.config import CatalogColumns, DataConfig, InteractionColumns, RankingColumns
from crag_assets.sources.outside import read_outside_rankings
from crag_assets.sources.own_dialogues import read_dialogues
from tests.support.catalog import read_items, read_likes

CASES = Path(__file__).with_name("cases")
BOOKS = read_items(BUNDLED / "books/books.csv")
RATINGS = pd.read_csv(BUNDLED / "books/ratings.csv")
LOG = RATINGS[["user_id", "book_id"]]
LIKES = 907


@pytest.fixture(params=["csv", "jsonl", "parquet"])
def count(request, tmp_path):
    """The number of likes in a frame of ratings of the books, saved in each format."""

    def read(frame, min_rating=None, **columns):
        path = tmp_path / f"ratings.{request.param}"
        if request.param == "jsonl":
            frame.to_json(path, orient="records", lines=True)
        else:
            getattr(frame, f"to_{request.param}")(path, index=False)
        return len(read_likes(path, BOOKS, InteractionColumns(**columns), min_rating).rows)

    return read


def test_usual_names_of_a_rating(count):
    for header in ("rating", "user_rating", "rating:float", "My Rating"):
        assert count(LOG.assign(**{header: RATINGS["rating"]})) == LIKES
    assert count(LOG.assign(is_liked=RATINGS["rating"] >= 4)) == LIKES


@pytest.mark.parametrize(
    "header",
    ["Bewertung", "note", "r", "reviewStars", "thumbs_up", "value", "review", "likes", "rating_at_purchase"],
)
def test_an_unknown_column_that_could_be_the_rating(count, header):
    frame = LOG.assign(**{header: RATINGS["rating"]})
    with pytest.raises(CragError, match=f'data.interaction_columns.rating = "{header}", or = ""'):
        count(frame)
    assert (count(frame, rating=header), count(frame, rating="")) == (LIKES, len(LOG))


def test_ratings_in_words_or_in_two_columns_are_doubted(count):
    with pytest.raises(CragError, match="'event' could be it"):
        count(LOG.assign(event=RATINGS["rating"].map(lambda stars: "like" if stars > 3 else "dislike")))
    for values in (RATINGS["rating"].astype(str) + "/5", RATINGS["rating"] * 20):
        with pytest.raises(CragError, match="'x' could be it"):
            count(LOG.assign(x=values))
    with pytest.raises(CragError, match="either 'rating' or 'my_rating' could be the rating"):
        count(LOG.assign(rating=4.2, my_rating=RATINGS["rating"]))


def test_an_empty_column_of_ratings_makes_no_likes(count):
    with pytest.raises(CragError, match="the column rating is empty"):
        count(LOG.assign(rating=None))


def test_a_plain_log_runs(count):
    small = RATINGS["rating"]
    extras = {
        "price": small * 1.5,
        "quantity": small,
        "play_count": small,
        "store_id": small,
        "is_gift": small > 2,
    }
    extras |= {"order_id": LOG.index, "avg_rating": small / 2, "bought": RATINGS["date"], "event": "purchase"}
    assert count(LOG.assign(**extras)) == len(LOG)


@pytest.mark.parametrize(("stray", "factor"), [(10, 1), (6, 1), (45, 1), (-3, 1), (99, 2)])
def test_a_stray_rating_is_refused_by_its_line(count, stray, factor):
    ratings = (RATINGS["rating"] * factor).mask(RATINGS.index == 700, stray)
    with pytest.raises(CragError, match=f"(line|row) 70[12]: rating '{stray}' is off the scale"):
        count(LOG.assign(rating=ratings))


@pytest.mark.parametrize(("step", "start"), [(0.25, 0), (1, 0), (1.5, 1), (1, -2), (25, 0), (0.5, 1)])
def test_an_unusual_scale_needs_a_threshold(count, step, start):
    frame = LOG.assign(rating=start + step * (RATINGS["rating"] - 1))
    with pytest.raises(CragError, match=r"on no usual scale.*data\.min_rating"):
        count(frame)
    assert count(frame, min_rating=start + 3 * step) == LIKES


def test_users_who_rate_on_two_scales(count):
    assert count(LOG.assign(rating=RATINGS["rating"] * 2)) == LIKES
    with pytest.raises(CragError, match="some users rate out of 5 and others out of 10"):
        count(LOG.assign(rating=RATINGS["rating"] * (1 + (RATINGS["user_id"] > "u050"))))


def test_a_column_that_could_be_the_user_is_not_taken_for_one_person(count):
    for header in ("Kunde", "visitorid", "name"):
        with pytest.raises(CragError, match=f'user_id = "{header}"'):
            count(RATINGS.rename(columns={"user_id": header}))


def test_an_unread_time_is_doubted_where_it_picks_between_two_ratings(count):
    frame = pd.DataFrame({"user": "u", "item": ["b01", "b01", "b02"], "rating": [1, 5, 5]})
    frame["zeit"] = ["2024-02-01", "2024-01-01", "2024-01-01"]
    with pytest.raises(CragError, match='time = "zeit"'):
        count(frame)
    assert count(frame, time="zeit") == 1


@pytest.mark.parametrize("time", [202401011230, 2401011230, 20240101123000, 199912312359, 123456789])
def test_a_date_in_digits_is_not_unix_time(count, time):
    with pytest.raises(CragError, match=f"time '{time}' is not a clear time"):
        count(LOG.assign(time=time))


def test_two_columns_of_ids_that_both_fit(save):
    def titles(ratings, **named):
        books, columns = CASES / "two_ids_books.csv", CatalogColumns(**named)
        items = read_items(books, columns=columns)
        rows = read_likes(ratings, items, catalog=books, catalog_columns=columns).rows
        return rows.merge(items)["title"].tolist()

    ratings = CASES / "two_ids_ratings.csv"
    with pytest.raises(CragError, match="'book_id' fits its 'id', and 'book_id' fits its 'book_id'"):
        titles(ratings)
    assert titles(ratings, item_id="book_id") == ["Beloved", "Dune", "Dune", "Emma"]
    assert titles(ratings, item_id="id") == ["Dune", "Emma", "Emma", "Beloved"]
    with pytest.raises(CragError, match="'item' fits its 'id', and 'item' fits its 'book_id'"):
        titles(save("a.csv", "user,item\nann,1\nann,2\n"))
    with pytest.raises(CragError, match="'item_id' fits its 'id', and 'book_id' fits its 'id'"):
        titles(save("a.csv", "user,item_id,book_id\nann,1,2\nbob,1,2\n"), item_id="id")


def test_other_ids_raise_no_doubt(save):
    books = save("books.csv", "id,title,author_id,isbn\n1,Dune,2,x\n2,Emma,1,y\n3,Persuasion,1,z\n")
    ratings = save("a.csv", "order_id,user,book_id,store_id\n1,ann,2,1\n2,ann,1,1\n3,bob,1,2\n")
    assert read_likes(ratings, read_items(books), catalog=books).rows["item_id"].tolist() == list("211")
    with pytest.raises(CragError, match=r'catalog_columns.item_id = "isbn"'):
        read_likes(save("a.csv", "user,isbn\nann,x\n"), read_items(books), catalog=books)


def test_namesakes_without_ids(save):
    assert read_items(CASES / "same_title.csv")["item_id"].tolist() == [
        "The Outsider by Stephen King",
        "The Outsider by Albert Camus",
        "Beloved",
        "Home by Toni Morrison",
        "Home by Marilynne Robinson",
    ]
    ratings = save("a.csv", "title,author,rating\nHome,Marilynne Robinson,5\n")
    likes = read_likes(ratings, read_items(CASES / "same_title.csv")).rows
    assert likes["item_id"].tolist() == ["Home by Marilynne Robinson"]
    path = save("a.csv", "title,writer\nHome,Morrison\nHome,Robinson\n")
    with pytest.raises(CragError, match="line 3: 'Home' is there twice, with another writer"):
        read_items(path)
    assert len(read_items(path, columns=CatalogColumns(item_id=""))) == 1


def test_each_cell_has_its_own_separator_and_an_items_rows_are_merged(save):
    assert read_items(CASES / "mixed_genres.csv")["genres"].map(len).tolist() == [2, 2, 2]
    items = read_items(save("a.csv", "id,title,genre\n1,Up,Family\n2,It,Horror\n1,Up,Comedy\n"))
    assert items["genres"].map(list).tolist() == [["family", "comedy"], ["horror"]]


@pytest.mark.parametrize(
    ("cell", "people"),
    [
        ("A Name,B Name", 2),
        ("A Name, B Name, Cher", 3),
        ("McG,B Name", 2),
        ("Herbert, Frank; Austen, Jane", 2),
        ("Sammy Davis, Jr., B Name", 2),
        ("Le Guin, Ursula K.", 1),
        ("García Márquez, Gabriel", 1),
    ],
)
def test_commas_among_people(save, cell, people):
    assert len(read_items(save("a.csv", f'title,Directors\nUp,"{cell}"\n'))["people"][0]) == people


def spoken(path, **columns):
    config = DataConfig(dialogue_columns=columns)
    rows = read_dialogues(path, config.dialogue_columns, config.seeker_roles, config.recommender_roles).rows
    return rows[["dialogue_id", "is_seeker", "split"]].values.tolist()


IN_ORDER = [
    [f"d{n}", seeks, split]
    for n, split in enumerate(["train", "validation", "test"])
    for seeks in (True, False)
]
NEWEST_FIRST = (
    CASES / "newest_first.csv"
).read_text() + "d2,assistant,Try Emma,2024-01-03 10:01\nd2,user,Hi,2024-01-03 10:00\n"


def test_dialogues_that_are_saved_newest_first(save):
    assert spoken(save("a.csv", NEWEST_FIRST)) == IN_ORDER
    path = save("a.csv", NEWEST_FIRST.replace("sent_at", "gesendet"))
    with pytest.raises(CragError, match=r'data.dialogue_columns.time = "gesendet"'):
        spoken(path)
    assert spoken(path, time="gesendet") == IN_ORDER
    with pytest.raises(CragError, match="line 2: sent_at is empty"):
        spoken(save("a.csv", NEWEST_FIRST.replace("sent_at\n", "sent_at\nd0,user,Thanks,\n")))


@pytest.mark.parametrize("header", ["msg_no", "Reihenfolge", "message_id", "id"])
def test_an_unread_column_that_orders_utterances_otherwise(save, header):
    def path(*said):
        return save(
            "a.csv",
            f"dialogue_id,role,text,{header}\n" + "".join(f"d{n},{one}\n" for n in range(3) for one in said),
        )

    assert spoken(path("user,Hi,1", "bot,Up,2")) == IN_ORDER
    with pytest.raises(CragError, match=f'position = "{header}"'):
        spoken(path("bot,Up,2", "user,Hi,1"))
    with pytest.raises(CragError, match=f'position = "{header}"'):
        spoken(path("bot,Up,m17", "user,Hi,m3"))
    assert spoken(path("bot,Up,2", "user,Hi,1"), position=header) == IN_ORDER


def test_an_unread_split_is_doubted_and_an_undated_dialogue_trains(save):
    pair = [{"role": "user", "content": "Hi"}, {"role": "bot", "content": "Up"}]
    with pytest.raises(CragError, match='split = "fold"'):
        spoken(save("a.jsonl", [{"messages": pair, "fold": fold} for fold in ("test", "train", "train")]))
    dates = {"d2": "2024-02-01", "d1": "2024-01-01", "d0": None}
    assert (
        spoken(save("a.jsonl", [{"id": name, "messages": pair, "date": day} for name, day in dates.items()]))
        == IN_ORDER
    )


def ranked(path, **columns):
    return "".join(read_outside_rankings(path, RankingColumns(**columns), "mine").rows["item_id"].dropna())


@pytest.mark.parametrize(
    ("header", "values", "setting"),
    [
        ("prediction", (0.1, 0.9), None),
        ("ranking", (2, 1), None),
        ("y_hat", (0.1, 0.9), "score"),
        ("model_score", (0, 1), "score"),
        ("popularity", (3, 80), "score"),
        ("Platz", (2, 1), "rank"),
    ],
)
def test_the_order_of_outside_rankings(save, header, values, setting):
    path = save("a.csv", "turn_id,item_id,year,{}\nt,b,1999,{}\nt,a,2001,{}\n".format(header, *values))
    if setting:
        with pytest.raises(CragError, match=f'outside.mine.columns.{setting} = "{header}"'):
            ranked(path)
        assert ranked(path, **{setting: ""}) == "ba"
    assert ranked(path, **({setting: header} if setting else {})) == "ab"


def test_ids_that_pandas_wrote_as_fractions(save):
    assert ranked(save("a.csv", "turn_id,item_id\nt,1.0\nt,20.0\nu,\n")) == "120"


def test_two_columns_that_make_different_dialogues(save):
    rows = "".join(f"s,d{n},user,Hi\ns,d{n},bot,Up\n" for n in range(3))
    path = save("a.csv", f"session_id,chat_id,role,text\n{rows}")
    with pytest.raises(CragError, match="either 'session_id' or 'chat_id' could be the dialogue_id"):
        spoken(path)
    assert spoken(path, dialogue_id="chat_id") == IN_ORDER


def test_scores_called_ranks_and_mixed_systems_are_refused(save):
    with pytest.raises(CragError, match=r"line 2: rank 0.1 is not a whole number"):
        ranked(save("a.csv", "turn_id,item_id,ranking\nt,b,0.1\nt,a,0.9\n"))
    with pytest.raises(CragError, match="model names several systems"):
        ranked(save("a.csv", "turn_id,item_id,score,model\nt,b,0.1,x\nt,a,0.9,y\n"))


@pytest.mark.parametrize(
    "footer",
    [
        "Total,,",
        "TOTAL:,2,3",
        "Grand Total",
        ",Average,1.5",
        "Sum,,3\nMax,,2",
        "(2 rows)",
        "Total (2 turns),,",
    ],
)
def test_totals_under_a_table_are_left_out(save, footer):
    output = read_outside_rankings(save("a.csv", f"turn_id,item_id,rank\nt,b,2\nt,a,1\n{footer}\n"))
    assert output.rows[["turn_id", "item_id"]].values.tolist() == [["t", "a"], ["t", "b"]]
    assert read_items(save("a.csv", f"id,title,votes\n1,Up,2\n{footer}\n".replace(":,2,", ":,,")))[
        "title"
    ].tolist() == ["Up"]


def test_a_last_row_that_only_sounds_like_a_total_is_kept(save):
    for text in ("id,title\n1,Up\n2,Total\n", "title,year\nUp,2009\nTotal,2005\n", "title\nUp\nTotal\n"):
        assert read_items(save("a.csv", text))["title"].tolist() == ["Up", "Total"]
    assert read_items(save("a.csv", "title,year\nUp,2009\nMax,\n"))["title"].tolist() == ["Up", "Max"]
    assert len(read_likes(save("a.csv", "user,item\nann,b01\nmax,b01\n"), BOOKS).rows) == 2


@pytest.mark.parametrize("header", ["amount", "rank", "status", "class", "item_value"])
def test_under_a_vague_header_the_values_decide(count, header):
    for values in (RATINGS["rating"], RATINGS["rating"] * 2, (RATINGS["rating"] > 3).astype(int)):
        with pytest.raises(CragError, match=f'rating = "{header}"'):
            count(LOG.assign(**{header: values}))
        assert count(LOG.assign(**{header: values}), rating=header) == LIKES
    quantities = [(1, 1, 2, 1, 3, 1, 2, 5)[row % 8] for row in LOG.index]
    for values in (quantities, RATINGS["rating"] + 0.99, RATINGS["rating"] * 101, "paid"):
        assert count(LOG.assign(**{header: values})) == len(LOG)


def test_percentages_under_an_unknown_header_are_doubted(count):
    with pytest.raises(CragError, match='rating = "pct"'):
        count(LOG.assign(pct=LOG.index % 100))


@pytest.mark.parametrize(
    "write",
    [
        lambda stars: f"{stars}/5",
        lambda stars: f"{2 * stars} / 10",
        lambda stars: f"{stars}.0 out of 5 stars",
        lambda stars: f"{stars} stars",
        lambda stars: "Like" if stars > 3 else "Dislike",
        lambda stars: "thumbs_up" if stars > 3 else "thumbs_down",
    ],
)
def test_a_doubted_rating_in_words_is_read_once_it_is_named(count, write):
    assert count(LOG.assign(x=RATINGS["rating"].map(write)), rating="x") == LIKES


def test_ratings_that_state_two_scales_are_refused(count):
    with pytest.raises(CragError, match="is not a plain number"):
        count(LOG.assign(rating=["4/5", "4/10"] * (len(LOG) // 2)))


@pytest.mark.parametrize(
    ("catalog", "ratings"),
    [
        ("app_id,title", "app_id,user_id,is_recommended\n1,u,true\n2,u,false"),
        ("appid,name", "appid,steamid,voted_up\n1,u,True\n2,u,False"),
        ("MAL_ID,Name", "anime_id,user_id,rating\n1,u,9\n2,u,-1\n2,v,6"),
        ("business_id,name", "business_id,user_id,stars\n1,u,5\n2,u,1"),
        ("parent_asin,title", "asin,parent_asin,user_id,rating\n8,1,u,5\n9,2,u,1"),
        ("id,title", "Movie_Id,Cust_Id,Rating\n1,u,5\n2,u,1"),
        ("ISBN/UID,Title", "Title,ISBN/UID,Star Rating,Owned?\nUp,1,4.25,No\nIt,2,2.5,No"),
    ],
)
def test_well_known_data_sets_need_no_setting(save, catalog, ratings):
    path = save("items.csv", f"{catalog}\n1,Up\n2,It\n")
    items = read_items(path)
    likes = read_likes(save("a.csv", ratings), items, catalog=path).rows
    assert likes.merge(items)["title"].tolist() == ["Up"]


def three_dialogues(save, header, *said, days=(1, 2, 3)):
    rows = "".join(f"d{day - 1},{one.format(f'2024-01-0{day}')}\n" for day in days for one in said)
    return save("a.csv", f"dialogue_id,role,text,{header}\n{rows}")


@pytest.mark.parametrize("days", [(1, 2, 3), (3, 2, 1)])
def test_newest_first_with_one_time_to_a_dialogue(save, days):
    path = three_dialogues(save, "time", "bot,Up,{}", "user,A film?,{}", days=days)
    with pytest.raises(CragError, match=r"data.dialogue_columns.newest_first = true"):
        spoken(path)
    assert spoken(path, newest_first=True) == IN_ORDER
    assert [seeks for _, seeks, _ in spoken(path, newest_first=False)] == [False, True] * 3
    assert spoken(three_dialogues(save, "time", "user,A film?,{}", "bot,Up,{}", days=days)) == IN_ORDER
    greeted = three_dialogues(save, "time", "bot,Hello!,{}", "user,A film?,{}", days=days)
    assert [seeks for _, seeks, _ in spoken(greeted)] == [False, True] * 3


def test_a_dialogue_with_one_time_runs_as_the_others_do(save):
    assert spoken(save("a.csv", NEWEST_FIRST.replace("03 10:01", "03 10:00"))) == IN_ORDER


def test_a_doubted_position_or_split_is_read_once_it_is_named(save):
    assert spoken(three_dialogues(save, "id", "bot,Up,m17", "user,Hi,m3"), position="id") == IN_ORDER
    rows = "".join(f"d{n},{one},{n == 0}\n" for n in range(3) for one in ("user,Hi", "bot,Up"))
    for header, first in (("is_test", "test"), ("is_train", "train")):
        path = save("a.csv", f"dialogue_id,role,text,{header}\n{rows}d3,user,Hi,True\n")
        assert spoken(path, split=header)[0] == ["d0", True, first]


@pytest.mark.parametrize(
    "footer", ["Recall@5,,0.9", "Total,all,0.9", "Moyenne,,0.9", "NDCG@10,0.4,\nMRR,test,0.2", "Recall@5,0.9"]
)
@pytest.mark.parametrize("order", ["score", "rank"])
def test_figures_under_rankings_are_no_turn(save, footer, order):
    rows = read_outside_rankings(save("a.csv", f"turn_id,item_id,{order}\nt,a,1\nmap:3,7,1\n{footer}\n")).rows
    assert rows["turn_id"].tolist() == ["t", "map:3"]


def test_the_lowest_distance_is_the_best(save):
    path = save("a.csv", "turn_id,item_id,distance\nt,b,0.9\nt,c,0.9\nt,a,0.1\n")
    with pytest.raises(CragError, match='rank = "distance"'):
        ranked(path)
    assert ranked(path, rank="distance") == "abc"


@pytest.mark.parametrize("text", ["turn_id,book_id\nt,1\nt,2\n", "turn_id,item_ids\nt,1|2\n"])
def test_rankings_that_fit_a_second_column_of_ids(save, text):
    path, books = save("a.csv", text), CASES / "two_ids_books.csv"
    with pytest.raises(CragError, match=r"fits its 'book_id'.*outside.mine.columns.item_id"):
        read_outside_rankings(path, None, "mine", books)
    rows = read_outside_rankings(path, None, "mine", books, CatalogColumns(item_id="book_id")).rows
    assert rows["item_id"].tolist() == ["1", "2"]
