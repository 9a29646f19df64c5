"""A small catalogue with the awkward kinds of title, and its linker."""

import pandas as pd
import pytest

from crag_assets.linking.config import LinkerConfig
from crag_assets.linking.linker import fit_linker

FILMS = [
    ("matrix", "The Matrix", 1999, 2000),
    ("inception", "Inception", 2010, 2500),
    ("alien", "Alien", 1979, 950),
    ("heat", "Heat", 1995, 700),
    ("heat86", "Heat", 1986, 4),
    ("thing", "The Thing", 1982, 480),
    ("thing11", "The Thing", 2011, 150),
    ("amelie", "Amélie", 2001, 800),
    ("godfather", "The Godfather", 1972, 2000),
    ("godfather2", "The Godfather Part II", 1974, 1400),
    ("rocky", "Rocky", 1976, 600),
    ("rocky4", "Rocky IV", 1985, 220),
    ("toy", "Toy Story", 1995, 1000),
    ("toy2", "Toy Story 2", 1999, 600),
    ("t2", "Terminator 2: Judgment Day", 1991, 1200),
    ("empire", "Star Wars: Episode V - The Empire Strikes Back", 1980, 1400),
    ("hope", "Star Wars: Episode IV - A New Hope", 1977, 1450),
    ("fellowship", "The Lord of the Rings: The Fellowship of the Ring", 2001, 2000),
    ("azkaban", "Harry Potter and the Prisoner of Azkaban", 2004, 700),
    ("goblet", "Harry Potter and the Goblet of Fire", 2005, 690),
    ("thelma", "Thelma & Louise", 1991, 170),
    ("monkeys", "12 Monkeys", 1995, 650),
    ("seven", "Se7en", 1995, 1800),
    ("spider", "Spider-Man", 2002, 880),
    ("runner", "Blade Runner", 1982, 820),
    ("runner49", "Blade Runner 2049", 2017, 680),
    ("1917", "1917", 2019, 690),
    ("odyssey", "2001: A Space Odyssey", 1968, 720),
    ("it", "It", 2017, 620),
    ("her", "Her", 2013, 680),
    ("up", "Up", 2009, 1100),
    ("out", "Get Out", 2017, 700),
    ("paris", "Paris, Texas", 1984, 120),
    ("spirited", "Spirited Away", 2001, 850),
    ("shawshank", "The Shawshank Redemption", 1994, 2900),
    ("sunshine", "Eternal Sunshine of the Spotless Mind", 2004, 1100),
    ("bread", "Breaking Bread", 2020, 1),
    ("thanks", "Thank You", 2011, 7),
    ("et", "E.T. the Extra-Terrestrial", 1982, 440),
    ("dogs", "Isle of Dogs", 2018, 190),
]


@pytest.fixture(scope="session")
def items():
    films = pd.DataFrame(FILMS, columns=["item_id", "title", "year", "popularity"])
    films["imdb_id"] = films["item_id"].map({"matrix": "tt0133093", "thing11": "tt0905372"})
    films["aliases"] = [
        ["Sen to Chihiro no kamikakushi"] if name == "spirited" else [] for name in films["item_id"]
    ]
    return films


@pytest.fixture(scope="session")
def linker(items):
    return fit_linker(items, LinkerConfig())
