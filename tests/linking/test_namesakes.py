"""One rule picks among namesakes, whoever wrote the title and wherever it is read."""

import json
from datetime import UTC, datetime

import pandas as pd
import pytest

from crag_assets.crag.catalog import Catalog
from crag_assets.crag.context import extract_mentions, read_context
from crag_assets.crag.extract import ExtractionConfig
from crag_assets.crag.outside import import_rankings
from crag_assets.crag.prompting import Prompt
from crag_assets.crag.recommend import recommend
from crag_assets.crag.seed import guess_seeds
from crag_assets.dialogue.lists import Entry, Listing
from crag_assets.dialogue.query import Query, Utterance, queries_frame
from crag_assets.linking.config import LinkerConfig
from crag_assets.linking.linker import fit_linker
from crag_assets.linking.mentions import find_mentions
from crag_assets.linking.namesakes import Clues
from crag_assets.llm.messages import Ask, Reply
from crag_assets.retrievers.catalog import catalog_of
from crag_assets.sources.redial import read_redial_items
from crag_assets.store.tables.sources import ITEMS, TURNS

FILMS = [
    # id, title, year, popularity, likes
    ("hangover", "The Hangover", 2009, 800, 157),
    ("duplicate", "The Hangover", None, 900, 2),
    ("guilty18", "The Guilty", 2018, 690, 3),
    ("guilty21", "The Guilty", 2021, 1730, 5),
    ("heights39", "Wuthering Heights", 1939, 200, 1),
    ("heights26", "Wuthering Heights", 2026, 900, 1),
    ("nomad", "Tom Hanks: The Nomad", 2023, 300, 1),
    ("barbarian", "Barbarian", 2022, 900, 1),
    ("alive", "Alive", 1993, 680, 9),
    ("#alive", "#Alive", 2020, 540, 1),
    ("hard", "Die Hard", 1988, 10000, 1),
    ("commitments", "The Commitments", 1991, 420, 1),
    ("element", "The Fifth Element", 1997, 5400, 1),
    ("ripley", "The Talented Mr. Ripley", 1999, 2700, 1),
    ("dragon", "Drachenzähmen leicht gemacht", 2010, 10, 1),
    ("sign", "$", 1971, 10, 1),
]
THEN = datetime(2020, 9, 15, tzinfo=UTC)
IN_2020 = {
    "The Guilty": "guilty18",
    "The Guilty (2021)": "guilty21",
    "Wuthering Heights": "heights39",
    "Tom Hanks": None,
    "Barbarian": None,
    "Barbarian (2022)": "barbarian",
    "#Alive": "#alive",
    "Alive": "alive",
    "The Hangover (2009)": "hangover",
    "Die Hard (2013)": None,
}
ITEM_ROWS = ITEMS.frame(
    dict(zip(("item_id", "title", "year", "popularity"), film, strict=False)) for film in FILMS
)
CATALOG = catalog_of(
    ITEM_ROWS,
    ITEM_ROWS,
    pd.DataFrame({"item_id": [film[0] for film in FILMS for _ in range(film[-1])]}),
)
WORDING = Prompt(instruction="List films.", max_chars=1000)


@pytest.fixture(scope="module")
def linker():
    return fit_linker(ITEM_ROWS, LinkerConfig())


def saying(*lines):
    return Ask("scripted", lambda requests: [Reply("ok", "\n".join(lines)) for _ in requests])


def asked(text="Any ideas?", when=None):
    return [Query("t", [Utterance("s", True, text)], created_at=when)]


def listed(linker, titles, when=None, retrieved=()):
    rows = {"t": Listing([*map(Entry, retrieved)])}
    ask = saying(*(f"{number}. {title}" for number, title in enumerate(titles, 1)))
    found = recommend(asked(when=when), Catalog.of(CATALOG, linker), ask, WORDING, len(titles), rows)
    return [entry.item_id for entry in found["t"].entries]


def linked(mentions):
    return next(iter(mentions["item_id"].dropna()), None)


@pytest.mark.parametrize(("title", "item_id"), IN_2020.items())
def test_every_reader_takes_a_title_of_2020_alike(linker, tmp_path, title, item_id):
    turns = TURNS.frame([{"turn_id": "t", "text": title, "created_at": THEN}])
    extractor = saying(f"{title}####1")
    path = tmp_path / "ranked.csv"
    path.write_text(f"turn_id,rank,title\nt,1,{title}\n")
    assert linker.link([title], [Clues(THEN)]) == [item_id]
    assert linked(find_mentions(turns, linker)) == item_id
    assert linked(extract_mentions(turns, linker, extractor, ExtractionConfig())) == item_id
    assert (
        linked(read_context(queries_frame(asked(title, THEN)), linker, extractor, ExtractionConfig()).rows)
        == item_id
    )
    assert listed(linker, [title], THEN) == [item_id]
    assert import_rankings(path, ITEM_ROWS, turns, CATALOG, linker, turns, None).rows[
        "item_id"
    ].to_pylist() == [item_id]


@pytest.mark.parametrize("when", [None, datetime.fromtimestamp(17, UTC)])
def test_with_no_real_time_the_better_known_wins(linker, when):
    assert linker.link(["The Guilty"], [Clues(when)]) == ["guilty21"]


def test_outside_likes_stand_in_for_a_missing_popularity():
    outside = pd.DataFrame({"item_id": ["heights26", "guilty18", "guilty18"]})
    titles = ["Wuthering Heights", "The Guilty"]
    assert fit_linker(ITEM_ROWS.assign(popularity=None), LinkerConfig(), outside).link(titles) == [
        "heights26",
        "guilty18",
    ]
    assert fit_linker(ITEM_ROWS, LinkerConfig(), outside).link(titles) == ["heights26", "guilty21"]


def test_the_more_liked_wins_over_a_duplicate_with_no_year(linker):
    assert listed(linker, ["The Hangover", "Hangover", "The Hangovr", "$"]) == [*["hangover"] * 3, "sign"]
    guesses = saying(
        *(f"{n}. {title}" for n, title in enumerate(["The Hangover", "The Guilty", "Alive"] * 4, 1))
    )
    seeded = guess_seeds(asked(when=THEN), Catalog.of(CATALOG, linker), guesses, WORDING)
    assert seeded[0].seeds == ["hangover", "guilty18", "alive"]


def test_a_copied_title_is_the_item_that_was_retrieved(linker):
    retrieved = ["duplicate", "guilty18"]
    assert listed(linker, ["The Hangover", "The Guilty"], retrieved=retrieved) == retrieved
    both = ["hangover", "duplicate"]
    assert listed(linker, ["The Hangover (2009)", "The Hangover"], retrieved=both) == both
    assert listed(linker, ["The Hangover", "Alive", "The Hangover", "Alive"], retrieved=both[::-1]) == [
        "duplicate",
        "alive",
        "hangover",
    ]
    assert listed(linker, ["The Hangover (2009)"], retrieved=retrieved) == ["hangover"]


@pytest.mark.parametrize(
    ("text", "item_id"),
    [
        ("For an action film you can't go wrong with die hard or the first one.", "hard"),
        ("Both are hilarious. The commitments is very good.", "commitments"),
        ("Call me, 5th Element and Frida", "element"),
        ("I watched Mr Ripley based on your suggestion", "ripley"),
        ("Just seen #alive too, need more zombies!", "#alive"),
        ("I loved Drachenzaehmen leicht gemacht", "dragon"),
        ("Die Hard (1998)", "hard"),
        ("My work commitments leave me little time.", None),
    ],
)
def test_titles_are_found_as_people_write_them(linker, text, item_id):
    assert [one.item_id for one in linker.find([text])[0]] == [item_id] * bool(item_id)


def test_a_person_is_not_the_documentary_about_them():
    others = [{"item_id": str(n), "title": f"Film {n}", "popularity": 100} for n in range(2001)]
    film = {"item_id": "doc", "title": "Orson Welles: The One-Man Band", "genres": ["documentary"]}
    linker = fit_linker(ITEMS.frame([*others, film]), LinkerConfig())
    found = linker.find(["Anything from Orson Welles, really", "Try Orson Welles: The One-Man Band"])
    assert [[one.item_id for one in row] for row in found] == [[], ["doc"]]


@pytest.mark.parametrize(
    ("title", "item_id"), [("Die Hard 2", None), ("Die Hard: Year One", None), ("Talented Ripley", "ripley")]
)
def test_two_searches_that_agree_on_a_neighbour_link_nothing(linker, title, item_id):
    turns = TURNS.frame([{"turn_id": "t", "text": f"Try {title}"}])
    assert linked(extract_mentions(turns, linker, saying(f"{title}####1"), ExtractionConfig())) == item_id


def test_real_titles_without_years_are_the_films_that_people_meant(data):
    items = read_redial_items(
        data / "redial/movies_with_mentions.csv", data / "redial/train_data.jsonl", 1000
    )
    likes = dict(zip(items["item_id"], items["popularity"], strict=True))
    catalog = Catalog(
        dict(zip(items["item_id"], items["title"], strict=True)), fit_linker(items, LinkerConfig()), likes
    )
    lines = (data / "large_model/redial_lists.jsonl").read_text().splitlines()
    titles = sorted({title for line in lines for title in json.loads(line)["titles"]} & set(items["title"]))
    most_liked = items.groupby("title")["popularity"].max()
    chosen = catalog.link({"t": titles})["t"]
    assert [one.title for one in chosen if likes[one.item_id] < most_liked[one.title]] == []
    assert chosen[titles.index("The Hangover")].item_id == "135571"
