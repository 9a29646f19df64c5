import json
import random
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rank_bm25 import BM25Okapi
from rapidfuzz.distance import OSA

from crag_assets.errors import CragError
from crag_assets.linking.bm25 import SparseBm25
from crag_assets.linking.config import LinkerConfig
from crag_assets.linking.linker import LINKERS, Linker, fit_linker
from crag_assets.linking.namesakes import Clues
from crag_assets.sources.spelling import words_of

LINKS = {
    "the matrix": "matrix",
    "Matrix": "matrix",
    "Matrix, The (1999)": "matrix",
    "The Inception": "inception",
    "Incepton": "inception",
    "Incpetion (2010)": "inception",
    "incepton 2010": "inception",
    "Shawshank Redemtion": "shawshank",
    "Shawshank": "shawshank",
    "Eternal Sunshine": "sunshine",
    "AMELIE": "amelie",
    "Ame\u0301lie": "amelie",
    "Thelma and Louise": "thelma",
    "Godfather 2": "godfather2",
    "The Godfather: Part Two": "godfather2",
    "The Godfather Part 1": "godfather",
    "Rocky 4": "rocky4",
    "Toy Story II": "toy2",
    "Twelve Monkeys": "monkeys",
    "Seven": "seven",
    "spiderman": "spider",
    "Terminator 2": "t2",
    "T2": "t2",
    "LOTR": "fellowship",
    "Empire Strikes Back": "empire",
    "Star Wars": "hope",
    "Star Wars (1980)": "empire",
    "Star Wars: A New Hope": "hope",
    "Prisoner of Azkaban": "azkaban",
    "Sen to Chihiro no Kamikakushi": "spirited",
    "Heat": "heat",
    "Heat (1986)": "heat86",
    "Heat (1987)": "heat86",
    "heat 1986": "heat86",
    "The Thing [2011]": "thing11",
    "The Thing (2011 film)": "thing11",
    "Heat (Michael Mann)": "heat",
    "Blade Runner 2049": "runner49",
    "Blade Runner 1982": "runner",
    "1917": "1917",
    "1917 (2019)": "1917",
    "2001": "odyssey",
    "E.T.": "et",
    '"It"': "it",
}
ABSENT = [
    "Aliens",
    "Alien 3",
    "Alien: Romulus",
    "Toy Story 3",
    "Rocky II",
    "Rocky V",
    "The Godfather Part III",
    "The Matrix Reloaded",
    "Harry Potter and the Chamber of Secrets",
    "Heat (2013)",
    "Breaking Bad",
    "Us",
    "1918",
    "",
    " ?! ",
    "x" * 100_000,
]


@pytest.mark.parametrize(("title", "item_id"), LINKS.items())
def test_titles_link_however_they_are_written(linker, title, item_id):
    assert linker.link([title]) == [item_id]


@pytest.mark.parametrize("title", ABSENT, ids=lambda title: title[:40])
def test_a_title_outside_the_catalogue_gets_no_match(linker, title):
    assert linker.link([title]) == [None]


def test_every_displayed_title_links_back(linker, items):
    ids = items["item_id"].tolist()
    assert linker.display("heat86") == "Heat (1986)"
    assert linker.link([linker.display(item_id) for item_id in ids]) == ids


def test_a_preferred_item_wins_a_shared_title_but_not_against_a_year(linker):
    assert linker.link(["Heat", "Heat (1995)", "Rocky"], [Clues(likes={"heat86": 0, "rocky4": 9})] * 3) == [
        "heat86",
        "heat",
        "rocky",
    ]


def test_a_catalogue_needs_only_ids_and_titles():
    titles = ["Emma", "Emma", "Война и мир", "千と千尋の神隠し", "Dune: A Novel", "NA", "$"]
    books = fit_linker(pd.DataFrame({"item_id": list("abcdefg"), "title": titles}), LinkerConfig())
    asked = ["emma (1815)", "война и мир", "千と千尋の神隠し", "Dune", "NA"]
    assert books.link(asked) == list("acdef")
    assert books.display("a") == "Emma"
    assert [one.item_id for one in books.find(["I liked Dune, and Emma too"])[0]] == ["e", "a"]


def test_an_empty_catalogue_is_refused():
    with pytest.raises(CragError, match="no titles"):
        fit_linker(pd.DataFrame({"item_id": [], "title": []}), LinkerConfig())


def test_the_typo_search_misses_nothing_that_a_full_scan_finds(linker):
    index, dice = linker.index, random.Random(0)
    names = [index.keys[number] for number in index.lookup(["inception", "thegodfather", "spiritedaway"])]
    for name in names * 40:
        at = dice.randrange(len(name) - 1)
        pair, letter = name[at : at + 2], dice.choice("aeinotz")
        key = name[:at] + dice.choice([pair[1], letter + pair, letter + pair[1], pair[::-1]]) + name[at + 2 :]
        assert {index.keys[number]: edits for number, edits in index.near([key], 3)[0]}[name] == OSA.distance(
            key, name
        )


def test_a_title_that_only_looks_numbered_may_be_misspelt():
    titles = ["The Matrix", "Phoenix", "Blue Hawaii", "Rocky II"]
    linker = fit_linker(pd.DataFrame({"item_id": titles, "title": titles}), LinkerConfig())
    written = ["the matrx", "Phoenx", "Blue Hawai", "Rocky III", "Rocky IV"]
    assert linker.link(written) == [*titles[:3], None, None]


def test_word_scores_agree_with_rank_bm25(items):
    documents = [*map(words_of, items["title"]), *(["the", "the", str(n)] for n in range(40))]
    queries = [["the", "thing"], ["star", "wars", "star"], ["unheard"], [], ["of", "the", "rings", "2"]]
    expected = [BM25Okapi(documents).get_scores(query) for query in queries]
    np.testing.assert_allclose(SparseBm25(documents).scores(queries).toarray(), expected, atol=1e-12)


def test_nearest_always_answers_by_characters_and_by_any_shared_word(linker):
    titles = ["Heat (1986)", "Incepton", "Breaking Bad", "Dogs Dogs", ""]
    assert linker.nearest(titles)[:3] == [("heat86", "heat86"), ("inception", None), ("bread", "bread")]
    assert linker.nearest(titles)[3].word_item_id == "dogs"
    assert linker.nearest(titles)[4] == (None, None)


def test_articles_and_repeated_words_do_not_set_the_two_matches_at_odds():
    titles = ["The Void", "Mama", "Void", "Mama Mama", "Heat", "Up", "Her"]
    linker = fit_linker(pd.DataFrame({"item_id": titles, "title": titles}), LinkerConfig())
    assert linker.nearest(titles) == [(title, title) for title in titles]


def test_a_saved_linker_answers_alike_and_loads_without_pandas(linker, tmp_path):
    rows = LINKERS.frame(linker.save(tmp_path).rows)
    assert not rows.duplicated(list(LINKERS.key)).any()
    assert rows.set_index("name").loc["lotr"].tolist() == ["fellowship", "initials"]
    assert Linker.load(tmp_path).link(list(LINKS)) == list(LINKS.values())
    script = (
        "import sys, pathlib; from crag_assets.linking.linker import Linker;"
        "from crag_assets.linking.mentions import match_mentions;"
        "linker = Linker.load(pathlib.Path(sys.argv[1])); linker.link(['Incepton']);"
        "print(match_mentions(['I hated Heat'], linker)[0][0].attitude,"
        "{'pandas', 'scipy', 'wordfreq'} & set(sys.modules))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, tmp_path], capture_output=True, text=True, check=True
    )
    assert done.stdout == "-2 set()\n"


def test_a_newer_format_is_refused(linker, tmp_path):
    linker.save(tmp_path)
    (tmp_path / "names.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(CragError, match="newer"):
        Linker.load(tmp_path)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.text(max_size=40) | st.sampled_from([*LINKS, "ﷺ" * 150]), max_size=4))
def test_any_text_can_be_linked_and_batches_change_nothing(linker, titles):
    assert linker.link(titles) == [linker.link([title])[0] for title in titles]
    assert len(linker.nearest(titles)) == len(titles)


def test_a_catalogue_of_articles_alone_has_no_match_by_words():
    linker = fit_linker(pd.DataFrame({"item_id": ["a"], "title": ["The"]}), LinkerConfig())
    assert linker.nearest(["The"]) == [("a", None)]
